"""Owns a command and all that it starts. It runs as a script, on the standard library alone.

    warden.py --lifeline FD COMMAND...   until the command ends, or the other end of FD closes
    warden.py --job FOLDER               the steps of FOLDER/job.json, under its limits

A job's warden is detached: it leaves FOLDER/exit.json for whichever supervisor is there by then.
"""

from __future__ import annotations

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

_POLL_S = 0.1
_GRACE_S = 3
_PR_SET_CHILD_SUBREAPER = 36


def _processes() -> dict[int, tuple[int, int]]:
    """The parent and the resident bytes of each live process."""
    table = {}
    if sys.platform == "linux":
        page = os.sysconf("SC_PAGE_SIZE")
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
                if fields[0] != b"Z":
                    table[int(name)] = (int(fields[1]), int(fields[21]) * page)
    else:
        command = ["/bin/ps", "-A", "-o", "pid=,ppid=,rss=,stat="]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as ps:
            for pid, parent, kilobytes, state in map(bytes.split, ps.communicate()[0].splitlines()):
                if int(pid) != ps.pid and not state.startswith(b"Z"):
                    table[int(pid)] = (int(parent), int(kilobytes) << 10)
    return table


def _descendants(root: int) -> dict[int, int]:
    """The resident bytes of each process below `root`."""
    table, found, parents = _processes(), {}, {root}
    while parents:
        children = {pid: size for pid, (parent, size) in table.items() if parent in parents}
        found.update(children)
        parents = set(children)
    return found


def _kill_all() -> None:
    while below := _descendants(os.getpid()):
        for pid in below:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.005)


def _watch_signals() -> int:
    """Adopt orphans, and return a pipe that yields the number of each signal."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in (signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    return reader


def _is_told_to_end(signals: int, others: list[int], timeout_s: float | None) -> bool:
    ready = select.select([signals, *others], [], [], timeout_s)[0]
    return ready != [] and (ready != [signals] or signal.SIGTERM in os.read(signals, 4096))


def keep(lifeline: int, command: list[str]) -> int:
    signals = _watch_signals()
    child = subprocess.Popen(command)
    while child.poll() is None and not _is_told_to_end(signals, [lifeline], None):
        pass
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE_S)
    _kill_all()
    status = child.wait()
    return status if status >= 0 else 128 - status


def _run_steps(job: dict[str, Any], signals: int, log: int) -> dict[str, Any]:
    waiting = list(job["steps"])
    running: dict[str, subprocess.Popen[bytes]] = {}
    deadline = time.monotonic() + job["seconds"]
    while waiting or running:
        while waiting and len(running) < job["parallel"]:
            step = waiting.pop(0)
            running[step["name"]] = subprocess.Popen(
                step["argv"], cwd=step["cwd"], env=step["env"], stdout=log, stderr=log
            )
        if _is_told_to_end(signals, [], _POLL_S):
            return {"reason": "cancelled"}
        for name, process in list(running.items()):
            if status := process.poll():
                return {"reason": "failed", "step": name, "status": status}
            if status == 0:
                del running[name]
            elif sum(_descendants(process.pid).values()) > job["memory_bytes"]:
                return {"reason": "memory", "step": name}
        if os.fstat(log).st_size > job["log_bytes"]:
            return {"reason": "output"}
        if (waiting or running) and time.monotonic() > deadline:
            return {"reason": "time"}
    return {"reason": "ok"}


def run_job(folder: str) -> int:
    """Detach, and print the warden's pid once it is ready to be told to end."""
    if os.fork():
        return 0
    os.setsid()
    signals = _watch_signals()
    print(os.getpid(), flush=True)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("900")  # When memory runs out, a trial goes before the supervisor does.
    os.chdir(folder)
    with open("job.json") as file:
        job = json.load(file)
    started = time.monotonic()
    log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        outcome = _run_steps(job, signals, log)
    finally:
        _kill_all()
    with open("exit.part", "w") as file:
        json.dump({**outcome, "seconds": round(time.monotonic() - started, 3)}, file)
    os.replace("exit.part", "exit.json")
    return 0


if __name__ == "__main__":
    mode, subject, *rest = sys.argv[1:]
    sys.exit(run_job(subject) if mode == "--job" else keep(int(subject), rest))
