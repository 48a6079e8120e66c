"""The engine of a Slurm cluster, on its login node."""

from __future__ import annotations

import fcntl
import math
import os
import re
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from openlab.sandbox.compute.far import runner, shell
from openlab.sandbox.compute.far.plain import SAID, Declined, Json, Plain, lost
from openlab.sandbox.compute.far.store import load, save
from openlab.sandbox.compute.job import Job

_ANSWER_S = 120
_MARGIN_S, _MARGIN_MB = 120, 64  # So that the warden's limits, the plan's own, are met first.
_SOONEST_S = 1  # Between two calls of squeue, when only Slurm can say why a job ended.
_SETTLE_S = 60  # How long a shared disk may take to show what a node wrote.
_PASSING = re.compile(
    "timed out|Unable to contact|temporarily|Zero Bytes|MaxSubmit|job submit limit.*retry", re.I
)
_ENDINGS = {
    "TIMEOUT": ("time", "Slurm ended it at its time limit"),
    "DEADLINE": ("time", "Slurm ended it at its deadline"),
    "OUT_OF_MEMORY": ("memory", "Slurm ended it for lack of memory"),
    "NODE_FAIL": ("lost", "its node failed"),
    "BOOT_FAIL": ("lost", "its node did not start"),
    "CANCELLED": ("lost", "it was cancelled in Slurm"),
}
_TERMINATED = (-15, 128 + 15)
_OVER = (*_ENDINGS, "COMPLETED", "FAILED", "PREEMPTED", "FORGOTTEN")


class Row(NamedTuple):
    state: str
    reason: str = ""
    name: str = ""


def rows(listed: str) -> dict[str, Row]:
    """By id, from lines of `ID|STATE|REASON|NAME`. sacct writes `CANCELLED by 1000`."""
    lines = (line.strip().split("|", 3) for line in listed.splitlines() if line.count("|") >= 3)
    return {id_: Row(state.partition(" ")[0], *rest) for id_, state, *rest in lines}


def verdict(state: str, warden: Json | None) -> Json | None:
    """Slurm's word goes first: its signals reach the study's code, which then seems to fail."""
    if state in _ENDINGS:
        return dict(zip(("reason", "why"), _ENDINGS[state]))
    if state == "FORGOTTEN" and warden and warden.get("status") in _TERMINATED:
        return {"reason": "lost", "why": "it was told to end, and Slurm no longer knows why"}
    return warden


def request(settings: Mapping[str, object], wants: Json) -> list[str]:
    named = ("partition", "account", "qos", "constraint")
    words = [f"--{key}={settings[key]}" for key in named if settings[key]]
    gres = str(settings["gres"] or "gpu:{gpus}")
    if wants["gpus"] or "{gpus}" not in gres:
        words.append(f"--gres={gres.replace('{gpus}', str(wants['gpus']))}")
    return [
        *("--nodes=1", "--ntasks=1", f"--cpus-per-task={wants['cores']}"),
        f"--mem={wants['memory_mb'] + _MARGIN_MB}M",
        f"--time={math.ceil((wants['seconds'] + _MARGIN_S) / 60)}",
        "--requeue",
        *words,
    ]


@dataclass
class Slurm(Plain):
    _rows: dict[str, Row] = field(default_factory=dict)
    _asked_at: float = -math.inf
    _over_at: dict[str, float] = field(default_factory=dict)

    is_scheduled = True

    def check(self, wants: Json) -> str:
        self._sbatch(wants, ["--test-only"], "true", self.store.top)
        return "Slurm"

    def submit(self, job: Json) -> None:
        folder = self.prepare(job)
        with open(folder / "submitting", "a+") as lock:
            with suppress(OSError):  # Some cluster file systems have no locks.
                fcntl.flock(lock, fcntl.LOCK_EX)
            if load(folder / "id.json"):
                return
            # An sbatch whose answer was never noted may have queued the job, or even run it.
            if lock.tell() and self._recovers(folder):
                return
            print("sbatch", file=lock, flush=True)
            self._queue(folder)

    def _recovers(self, folder: Path) -> bool:
        ids = [id_ for id_, row in self._squeue().items() if row.name == folder.name]
        if ids or (folder / SAID).exists():
            save(folder / "id.json", ids[-1] if ids else "0")
        return (folder / "id.json").exists()

    def _queue(self, folder: Path) -> None:
        job = Job.from_json(load(folder / "told.json")["job"])
        at_once = 1 if job.environment else min(job.cores, len(job.steps))
        wants = {"cores": job.cores, "gpus": job.gpus, "seconds": job.seconds_max}
        wants["memory_mb"] = job.memory_mb * at_once
        said = shlex.quote(str(folder / SAID))  # Not by --output, which would expand a % in it.
        line = f"exec {shlex.join(self.command('run', job.name))} >>{said} 2>&1"
        own = ["--parsable", f"--job-name={job.name}", "--output=/dev/null"]
        answer = self._sbatch(wants, own, line, folder)
        save(folder / "id.json", answer.strip().splitlines()[-1].partition(";")[0])

    def _sbatch(self, wants: Json, own: Sequence[str], line: str, folder: Path) -> str:
        words = ["sbatch", *request(self.settings, wants), *self.settings["sbatch"], *own]
        return _call(words, f"#!/bin/sh\n{line}\n", folder)

    def _squeue(self) -> dict[str, Row]:
        words = ["--noheader", "--all", "--states=all", f"--user={os.getuid()}"]
        return rows(_call(["squeue", *words, "--format=%i|%T|%r|%j"]))

    def _refresh(self, ids: Sequence[str]) -> None:
        self._rows, self._asked_at = self._squeue(), time.monotonic()
        if gone := [id_ for id_ in ids if id_ not in self._rows]:
            self._rows.update(dict.fromkeys(gone, Row("FORGOTTEN")))
            words = ["sacct", "-nPX", "--format=JobIDRaw,State,Reason,JobName", "-j"]
            with suppress(Declined):  # The cluster keeps no accounts.
                kept = rows(_call([*words, ",".join(gone)]))
                self._rows.update({id_: row for id_, row in kept.items() if row.state in _OVER})

    def poll(self, names: Sequence[str]) -> list[Json]:
        folders = [self.store.job(name) for name in names]
        seen = [{**runner.progress(f), "id": load(f / "id.json") or "0"} for f in folders]
        open_ = [each for each in seen if (each["outcome"] or {}).get("reason") != "ok"]
        is_urgent = any(each["outcome"] and self._row(each).state != "PENDING" for each in open_)
        pause_s = self.settings["poll_seconds"]
        pause_s = min(pause_s, _SOONEST_S) if is_urgent else pause_s
        if open_ and time.monotonic() - self._asked_at >= pause_s:
            self._refresh([each["id"] for each in open_])
        return [
            self._judged(folder, each) if each in open_ else each
            for folder, each in zip(folders, seen)
        ]

    def _row(self, seen: Json) -> Row:
        return self._rows.get(seen["id"], Row("NEW"))

    def _judged(self, folder: Path, seen: Json) -> Json:
        row = self._row(seen)
        if row.state not in _OVER:
            is_running = seen["starts"] and not seen["outcome"]
            why = f" ({row.reason})" if row.state == "PENDING" and row.reason != "None" else ""
            is_queued = not is_running and row.state not in ("RUNNING", "COMPLETING")
            return {**seen, "outcome": None, "queued": f"Slurm{why}" if is_queued else None}
        seen = {**seen, **runner.progress(folder)}  # It may have ended since that was read.
        if (seen["outcome"] or {}).get("reason") == "ok":
            return seen
        if row.state == "PREEMPTED" and not (folder / "cancelled").exists():
            return {**seen, **self._queued_again(folder)}
        outcome = verdict(row.state, seen["outcome"])
        over_s = time.monotonic() - self._over_at.setdefault(seen["id"], time.monotonic())
        if outcome is None and (row.state != "COMPLETED" or over_s > _SETTLE_S):
            outcome = lost(folder, f"it left no result in {folder}, which every node must share")
        return {**seen, "outcome": outcome}

    def _queued_again(self, folder: Path) -> Json:
        """Some clusters cancel what they pre-empt, where others requeue it."""
        try:
            twins = [i for i, row in self._rows.items() if row.name == folder.name]
            if live := [id_ for id_ in twins if self._rows[id_].state not in _OVER]:
                save(folder / "id.json", live[0])  # An earlier try got through.
            else:
                self._queue(folder)
        except Declined as declined:
            self._rows.pop(load(folder / "id.json"), None)  # Ask squeue before the next try.
            said, is_passing = declined.args
            if not is_passing:
                return {"outcome": {"reason": "lost", "why": f"it was pre-empted, then {said}"}}
        return {"outcome": None, "queued": "Slurm (pre-empted)"}

    def cancel(self, name: str) -> None:
        if (folder := self.store.job(name)).exists():
            (folder / "cancelled").touch()
            _call(["scancel", f"--user={os.getuid()}", f"--name={name}"])
            self._asked_at = -math.inf


def _call(words: Sequence[str], given: str = "", folder: Path | None = None) -> str:
    """Variables such as $SQUEUE_PARTITION would hide jobs."""
    env = {k: v for k, v in shell.before().items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    env |= {name: os.environ[name] for name in ("PATH", "SLURM_CONF") if name in os.environ}
    try:
        done = subprocess.run(
            words, input=given.encode(), capture_output=True, cwd=folder, env=env, timeout=_ANSWER_S
        )
    except FileNotFoundError:
        raise Declined(f"{words[0]} is not on the PATH", False) from None
    except subprocess.TimeoutExpired:
        raise Declined(f"{words[0]} did not answer", True) from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise Declined(said, bool(_PASSING.search(said)))
    return done.stdout.decode(errors="replace")
