"""Runs a job on this machine, detached, so that it outlives the supervisor."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from openlab import files
from openlab.errors import Refusal
from openlab.ledger.objects import Objects
from openlab.sandbox import gpus, installs, snapshots, warden
from openlab.sandbox.bubblewrap import Box, Bubblewrap
from openlab.sandbox.compute.job import Job, Outcome, Step, answers_of, output_of

_LOG_BYTES_MAX = 256 << 20
_INSIDE = Path("/openlab")


@dataclass(frozen=True)
class Local:
    objects: Objects
    bubblewrap: Bubblewrap | None
    shell: Mapping[str, str] = field(default_factory=dict)  # The person's variables.

    def gpus_for(self, wanted: int) -> list[str]:
        """The GPUs among which a job that wants so many may be given them. It blocks."""
        found = gpus.visible(self.shell) if wanted else []
        if len(found) < wanted:
            raise Refusal(
                "no-gpu",
                f"the plan asks for {wanted} GPU{'s' * (wanted > 1)}, and nvidia-smi shows "
                f"{len(found) or 'none'} that may be used",
                "A trial never falls back to the CPU. Nothing ran, and no trial was spent.",
                "Check nvidia-smi and $CUDA_VISIBLE_DEVICES, or lower gpus under [run].",
            )
        return found

    def submit(self, job: Job, granted: Sequence[str] = ()) -> None:
        """Start the job on the GPUs `granted`. It blocks while it lays out the snapshot."""
        snapshots.lay_out(snapshots.contents(self.objects, job.snapshot), job.folder / "code")
        order = {
            "steps": [self._prepare(job, step, granted) for step in job.steps],
            "parallel": 1 if job.environment else os.cpu_count() or 1,
            "seconds": job.seconds,
            "memory_bytes": job.memory_mb << 20,
            "log_bytes": _LOG_BYTES_MAX,
        }
        (job.folder / "job.json").write_text(json.dumps(order))
        command = [sys.executable, "-I", "-S", warden.__file__, "--job", str(job.folder)]
        pid = int(subprocess.check_output(command, stdin=subprocess.DEVNULL))
        handle = {"pid": pid, "started": 0.0, "gpus": granted}
        with suppress(psutil.NoSuchProcess):  # It may already be over.
            handle["started"] = _started(psutil.Process(pid))
        files.write(job.folder / "handle.json", json.dumps(handle).encode())

    def _prepare(self, job: Job, step: Step, granted: Sequence[str]) -> dict[str, Any]:
        out, code = output_of(job.folder, step.name), job.folder / "code"
        scratch, inputs = out.with_name("tmp"), out.with_name("in")
        for folder in (out, scratch, inputs):
            folder.mkdir(parents=True)
        if self.bubblewrap:
            inputs, home = _INSIDE / "in", Path("/tmp")
        else:
            home = scratch
            for name, source in step.inputs.items():
                (inputs / name).symlink_to(source)
        theirs = job.environment
        python = theirs.interpreter if theirs else sys.executable
        argv = [word.replace("{python}", python).replace("{in}", str(inputs)) for word in step.argv]
        if self.bubblewrap:
            box = Box(
                cwd=code,
                scratch=scratch,
                read=[*self._readable(job), code],
                write=[out],
                hide=[*job.hide, installs.SAMPLES, *(theirs.secrets(self.shell) if theirs else ())],
                mounts={inputs / name: source for name, source in step.inputs.items()},
                devices=gpus.devices() if granted else (),
            )
            argv = self.bubblewrap.wrap(box, argv)
        env = {
            "PATH": f"{os.path.dirname(sys.executable)}:{installs.SYSTEM_PATH}",
            "HOME": str(home),
            "TMPDIR": str(home),
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            "PYTHONHASHSEED": "0",
            "OPENLAB_IN": str(inputs),
            "OPENLAB_OUT": str(out),
            **self._variables(job, granted),
            **step.env,
        }
        return {
            "name": step.name,
            "argv": argv,
            "cwd": str(code),
            "env": env,
            "feed": str(step.feed) if step.feed else None,
            "answers": str(answers_of(job.folder, step.name)),
            "answer_bytes": step.answer_bytes,
            "patience": step.patience,
        }

    def _readable(self, job: Job) -> Sequence[Path]:
        if job.environment is None:
            return installs.python_paths()
        return [*job.environment.readable(self.shell), *([Path("/sys")] if job.gpus else [])]

    def _variables(self, job: Job, granted: Sequence[str]) -> dict[str, str]:
        if job.environment is None:
            return installs.python_env()
        threads = {f"{name}_NUM_THREADS": str(job.cores) for name in ("OMP", "MKL", "OPENBLAS")}
        theirs = job.environment.env(self.shell, job.folder / "code")
        return {**threads, **theirs, "CUDA_VISIBLE_DEVICES": ",".join(granted)}


def gpus_of(folder: Path) -> list[str]:
    """Those that a submitted job was granted."""
    return list(json.loads((folder / "handle.json").read_bytes()).get("gpus", ()))


def was_submitted(folder: Path) -> bool:
    return (folder / "handle.json").exists()


def warden_of(folder: Path) -> psutil.Process | None:
    """The job's live warden. A process that has since been given its pid is not it."""
    with suppress(OSError, ValueError, psutil.Error):
        handle = json.loads((folder / "handle.json").read_bytes())
        process = psutil.Process(handle["pid"])
        if _started(process) == handle["started"] and process.status() != "zombie":
            return process
    return None


def _started(process: psutil.Process) -> float:
    """On Linux from the boot, for the date of a start moves when the machine's clock is set."""
    return round(process.create_time() - (psutil.boot_time() if psutil.LINUX else 0), 2)


def cancel(folder: Path) -> None:
    if process := warden_of(folder):
        with suppress(psutil.NoSuchProcess):
            process.terminate()


def outcome(folder: Path) -> Outcome:
    """How the job ended, once its warden has."""
    try:
        return Outcome(**json.loads((folder / "exit.json").read_bytes()))
    except (OSError, ValueError):
        return Outcome("lost")


def clean_up(folder: Path) -> None:
    """Leave only the log."""
    for name in ("code", "steps", "feeds"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for inner in folder.glob("*/job.json"):  # Further runs for the same result.
        clean_up(inner.parent)
