"""Turns a job into its warden's order, on whichever machine runs it."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from openlab.sandbox import conda, gpus, installs
from openlab.sandbox.box import Box, Sandbox
from openlab.sandbox.compute import broker
from openlab.sandbox.compute.job import PACKAGES, Job, Step, answers_of, output_of

_LOG_BYTES_MAX = 256 << 20
_INSIDE = Path("/openlab")
PYTHON_ENV = {"LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1", "PYTHONHASHSEED": "0"}


@dataclass(frozen=True)
class Orders:
    sandbox: Sandbox | None
    shell: Mapping[str, str]  # The person's variables.

    def write(self, job: Job, cores: int) -> None:
        """The snapshot is laid out in `code` already. Steps may run side by side on `cores`."""
        if job.granted:
            gpus.load_driver(self.shell)
        steps = [self._prepare(job, step) for step in job.steps if not step.is_callee]
        for callee in (step for step in job.steps if step.is_callee):
            template = self._prepare(job, replace(callee, name=broker.MARK))
            template["folder"] = str(output_of(job.folder, broker.MARK).parent)
            steps = [_through_a_broker(job, step, template) for step in steps]
        order = {
            "steps": steps,
            "pinned": list(job.pinned),
            "parallel": job.steps_at_once(cores),
            "seconds": job.seconds,
            "memory_bytes": job.memory_mb << 20,
            "log_bytes": _LOG_BYTES_MAX,
        }
        (job.folder / "job.json").write_text(json.dumps(order))

    def _prepare(self, job: Job, step: Step) -> dict[str, Any]:
        out, code = output_of(job.folder, step.name), job.folder / "code"
        scratch, inputs = out.with_name("tmp"), out.with_name("in")
        for folder in (out, scratch, inputs):
            folder.mkdir(parents=True)
        if self.sandbox and self.sandbox.has_namespaces:
            inputs, home = _INSIDE / "in", Path("/tmp")
        else:
            home = scratch
            for name, source in step.inputs.items():
                (inputs / name).symlink_to(source)
        theirs = job.environment
        python = theirs.interpreter if theirs else sys.executable
        argv = [word.replace("{python}", python).replace("{in}", str(inputs)) for word in step.argv]
        env = {
            "PATH": f"{os.path.dirname(sys.executable)}:{installs.SYSTEM_PATH}",
            "HOME": str(home),
            "TMPDIR": str(home),
            **PYTHON_ENV,
            "OPENLAB_IN": str(inputs),
            "OPENLAB_OUT": str(out),
            **self._variables(job),
            **step.env,
        }
        if PACKAGES in step.inputs:
            env |= installs.with_packages(env, inputs / PACKAGES)
        if "CONDA_PREFIX" in env:
            conda.write_stand_ins(scratch / ".conda-bin")
            env["PATH"] = f"{home / '.conda-bin'}:{env['PATH']}"
        env, command = installs.kept_inside(env, argv)
        argv = command
        if self.sandbox:
            is_bare = not self.sandbox.has_namespaces
            above = installs.settings_above(theirs.project, code) if theirs and is_bare else []
            box = Box(
                cwd=code,
                scratch=scratch,
                read=[*self._readable(job), *above, code, out.with_name("in")],
                write=[out],
                hide=[*job.hide, installs.SAMPLES, *(theirs.secrets(self.shell) if theirs else ())],
                hides_sizes=job.hides_sizes,
                mounts={inputs / name: source for name, source in step.inputs.items()},
                devices=gpus.devices() if job.granted else (),
            )
            argv = self.sandbox.wrap(box, argv)
        return {
            "name": step.name,
            "argv": argv,
            "command": command,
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

    def _variables(self, job: Job) -> dict[str, str]:
        if job.environment is None:
            return installs.python_env()
        threads = installs.threads(job.cores)
        theirs = job.environment.env(self.shell, job.folder / "code")
        return {**threads, **theirs, "CUDA_VISIBLE_DEVICES": ",".join(job.granted)}


def _through_a_broker(job: Job, step: dict[str, Any], callee: dict[str, Any]) -> dict[str, Any]:
    folder = output_of(job.folder, step["name"]).parent
    order = {"argv": step["argv"], "calls": str(folder / "tmp" / "calls"), "callee": callee}
    (folder / "broker.json").write_text(json.dumps(order))
    argv = [sys.executable, "-I", "-S", broker.__file__, str(folder / "broker.json")]
    env = {**step["env"], "OPENLAB_CALLS": os.path.join(step["env"]["TMPDIR"], "calls")}
    return {**step, "argv": argv, "env": env}
