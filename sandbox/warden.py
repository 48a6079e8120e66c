"""Owns a command and all that it starts. It runs as a script, on the standard library alone.

    warden.py --lifeline FD COMMAND...   until the command ends, or the other end of FD closes
    warden.py --job FOLDER               the steps of FOLDER/job.json, under its limits

A job's warden is detached: it leaves FOLDER/exit.json for whichever supervisor is there by then.

A step with a feed is run in lock-step. A feed is a file of messages, each after its length in 8
bytes. The step is sent one on standard input, and the next only once it has answered with a line
on standard output, which the warden keeps where the step cannot change it.
"""

from __future__ import annotations

import errno
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

TYPE_CHECKING = False  # Every run starts this file, and `typing` is slow to import.
if TYPE_CHECKING:
    from typing import Any

    # Given a step and the log, it returns what starts that step and gives a kind of `Popen`.
    Prepare = Callable[[dict[str, Any], int], Callable[[], Any]]

_POLL_S = 0.1
_GRACE_S = 3
_CHUNK_BYTES = 1 << 20
_PR_SET_CHILD_SUBREAPER = 36
_EXIT_BYTES = 1024
_FULL_BYTES = 1 << 20  # With less free than this, the disk is full.


def _processes() -> dict[int, tuple[int, int]]:
    """The parent and the resident bytes of each live process."""
    return _from_proc() if sys.platform == "linux" else _from_ps()


def _from_proc() -> dict[int, tuple[int, int]]:
    table, page = {}, os.sysconf("SC_PAGE_SIZE")
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            if fields[0] != b"Z":
                table[int(name)] = (int(fields[1]), int(fields[21]) * page)
    return table


def _from_ps() -> dict[int, tuple[int, int]]:
    """Only Linux hands orphans to the warden. Here, those of its process group count as its own."""
    command = ["/bin/ps", "-A", "-o", "pid=,ppid=,pgid=,rss=,stat="]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as ps:
        lines = [line.split() for line in ps.communicate()[0].splitlines()]
    rows = [tuple(map(int, line[:4])) for line in lines if not line[4].startswith(b"Z")]
    own = os.getpid()
    group = {pid for pid, _, leader, _ in rows if leader == own}
    return {
        pid: (own if pid in group and parent not in group else parent, kilobytes << 10)
        for pid, parent, _, kilobytes in rows
        if pid not in (own, ps.pid)
    }


def _descendants(root: int, itself: bool = False) -> dict[int, int]:
    """The resident bytes of each process below `root`."""
    table, parents = _processes(), {root}
    found = {root: table[root][1]} if itself and root in table else {}
    while parents:
        children = {pid: size for pid, (parent, size) in table.items() if parent in parents}
        found.update(children)
        parents = set(children)
    return found


def _read(path: str) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        return file.read()
    return b""


def _tmpfs(pid: int | str) -> dict[int, bytes]:
    """Where the process has each file system that lives in memory, by its device."""
    rows = (line.split() for line in _read(f"/proc/{pid}/mountinfo").splitlines())
    return {
        os.makedev(*map(int, row[2].split(b":"))): row[4].decode("unicode_escape").encode("latin-1")
        for row in reversed(list(rows))  # What is bound from one comes after it.
        if row[row.index(b"-") + 1] == b"tmpfs"
    }


def _used_bytes(path: bytes, device: int) -> int:
    """The path is followed once. While a sandbox is set up, it may lead to the disk next."""
    top = os.open(path, os.O_PATH)
    try:
        if os.fstat(top).st_dev != device:
            raise FileNotFoundError(path)
        return shutil.disk_usage(top).used
    finally:
        os.close(top)


class _Memory:
    """What one step holds: its processes' pages, and its files that are in memory."""

    def __init__(self, root: int) -> None:
        self._root, self._shared = root, set(_tmpfs("self"))
        self._named: set[str] = set()  # In the machine's own /dev/shm, which others use too.
        self._shares: dict[int, int] = {}

    def is_over(self, limit: int) -> bool:
        """Processes are read one by one. If some end or begin another program meanwhile, a page
        that they shared is counted twice. So in their sum, each counts for the lesser of two
        looks in a row. One that is too large alone needs no sum.
        """
        before, self._shares = self._shares, {}
        sizes = _descendants(self._root, itself=True)
        stored = self._stored(list(sizes))
        room = limit - sum(stored.values())
        if sum(sizes.values()) <= room:
            return False
        if any(_anonymous_bytes(pid) > room for pid in sizes):
            return True
        self._shares = {pid: _own_bytes(pid, size, stored) for pid, size in sizes.items()}
        return sum(min(size, before.get(pid, 0)) for pid, size in self._shares.items()) > room

    def _stored(self, pids: list[int]) -> dict[tuple[int, int], int]:
        """Bytes by device and inode. Inode 0 is all of a sandbox's own tmpfs, such as its /dev."""
        found, files, namespaces = {}, set(), {}
        for pid in pids:
            with suppress(OSError):
                namespaces[os.readlink(f"/proc/{pid}/ns/mnt")] = pid
                for link in (f"/proc/{pid}/fd/{fd}" for fd in os.listdir(f"/proc/{pid}/fd")):
                    with suppress(OSError):
                        if (path := os.readlink(link)).startswith(("/memfd:", "/dev/shm/")):
                            files.add(link)
                            self._named.add(path)
        for pid in namespaces.values():
            for device, place in _tmpfs(pid).items():
                if device not in self._shared:
                    with suppress(OSError):
                        found[device, 0] = _used_bytes(b"/proc/%d/root%s" % (pid, place), device)
        self._named = set() if found else set(filter(os.path.exists, self._named))
        for path in files | self._named:
            with suppress(OSError):
                if ((status := os.stat(path)).st_dev, 0) not in found:
                    found[status.st_dev, status.st_ino] = status.st_blocks * 512
        return found


def _anonymous_bytes(pid: int) -> int:
    """What it holds that is no file's, whoever shares it."""
    pages = [int(word) for word in _read(f"/proc/{pid}/statm").split()]
    return (pages[1] - pages[2]) * os.sysconf("SC_PAGE_SIZE") if pages else 0


def _own_bytes(pid: int, resident: int, stored: dict[tuple[int, int], int]) -> int:
    """Its share of pages that forked workers have in common, and none that is counted as a file."""
    lines = _read(f"/proc/{pid}/smaps{'' if any(stored.values()) else '_rollup'}").splitlines()
    total, is_stored = 0, False
    for words in map(bytes.split, lines):
        if not words[0].endswith(b":"):  # The first line of a mapping.
            device = os.makedev(*(int(part, 16) for part in words[3].split(b":")))
            is_stored = (device, 0) in stored or (device, int(words[4])) in stored
        elif (words[0], is_stored) in ((b"Pss:", False), (b"Anonymous:", True)):
            total += int(words[1]) << 10
    return total if lines else resident


def _is_disk_full() -> bool:
    """Only a write can tell, under a quota or when inodes have run out."""
    try:
        with open("probe", "wb") as file:
            os.unlink("probe")
            file.write(os.urandom(_EXIT_BYTES << 6))
        return shutil.disk_usage(".").free < _FULL_BYTES
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)


def kill_all(spared: int = 0) -> None:
    """It reaps all but `spared`, since a sandbox cannot end while a process of it is not reaped."""
    while below := _descendants(os.getpid()):
        for pid in below:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.005)
        with suppress(ChildProcessError):
            _reap_orphans(spared)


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


def _reap_orphans(spared: int) -> None:
    """Or each would keep its pid for as long as the agent lives."""
    if sys.platform == "linux":
        ended = os.WEXITED | os.WNOHANG | os.WNOWAIT
        while (orphan := os.waitid(os.P_ALL, 0, ended)) and orphan.si_pid != spared:
            os.waitpid(orphan.si_pid, 0)


def keep(lifeline: int, command: list[str]) -> int:
    signals = _watch_signals()
    lifeline = os.dup(lifeline)  # In a large tree, its number is beyond what `select` takes.
    child = subprocess.Popen(command)
    while child.poll() is None and not _is_told_to_end(signals, [lifeline], None):
        _reap_orphans(child.pid)
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE_S)
    kill_all(child.pid)
    status = child.wait()
    return status if status >= 0 else 128 - status


def _feed(step: dict[str, Any], process: subprocess.Popen[bytes]) -> None:
    """Stops at the first answer that is missing or too long. Who reads the answers sees that."""
    assert process.stdin and process.stdout
    room = step["answer_bytes"]
    with (
        suppress(BrokenPipeError),
        process.stdout,
        process.stdin,
        open(step["feed"], "rb") as feed,
        open(step["answers"], "wb", buffering=0) as answers,
    ):
        while head := feed.read(8):
            process.stdin.write(head)
            left = int.from_bytes(head, "big")
            while chunk := feed.read(min(left, _CHUNK_BYTES)):
                left -= process.stdin.write(chunk)
            process.stdin.flush()
            line = b""
            while not line.endswith(b"\n"):
                if not (line := process.stdout.readline(min(room, _CHUNK_BYTES))):
                    return
                room -= answers.write(line)


def _as_a_command(step: dict[str, Any], log: int) -> Callable[[], Any]:
    stdin, stdout = (subprocess.PIPE, subprocess.PIPE) if step["feed"] else (None, log)
    where = {"cwd": step["cwd"], "env": step["env"]}
    return partial(subprocess.Popen, step["argv"], stdin=stdin, stdout=stdout, stderr=log, **where)


@contextmanager
def _on_cores(cores: list[int] | None) -> Iterator[None]:
    """What is started inside keeps to these cores. Afterwards the warden keeps off them."""
    if sys.platform != "linux" or not cores:
        yield
        return
    others = os.sched_getaffinity(0) - set(cores)
    os.sched_setaffinity(0, cores)
    yield
    os.sched_setaffinity(0, others or cores)


def _run_steps(
    job: dict[str, Any], signals: int, log: int, feeders: list[threading.Thread], prepare: Prepare
) -> dict[str, Any]:
    waiting = [(step, prepare(step, log)) for step in job["steps"]]
    running: dict[str, subprocess.Popen[bytes]] = {}
    memories: dict[str, _Memory] = {}
    deadlines = {s["name"]: time.monotonic() + job["seconds"] * s["patience"] for s, _ in waiting}
    while waiting or running:
        while waiting and len(running) < job["parallel"]:
            step, start = waiting.pop(0)
            with _on_cores(job.get("pinned")):
                running[step["name"]] = process = start()
            memories[step["name"]] = _Memory(process.pid)
            if step["feed"]:
                feeders.append(threading.Thread(target=_feed, args=(step, process), daemon=True))
                feeders[-1].start()
        if _is_told_to_end(signals, [], _POLL_S):
            return {"reason": "cancelled"}
        for name, process in list(running.items()):
            if status := process.poll():
                return {"reason": "failed", "step": name, "status": status}
            if status == 0:
                del running[name]
            elif memories[name].is_over(job["memory_bytes"]):
                return {"reason": "memory", "step": name}
            elif time.monotonic() > deadlines[name]:
                return {"reason": "time", "step": name}
        if os.fstat(log).st_size > job["log_bytes"]:
            return {"reason": "output"}
    return {"reason": "ok"}


def run_job(folder: str, prepare: Prepare = _as_a_command) -> int:
    """Detach, and print the warden's pid once it is ready to be told to end."""
    if os.fork():
        return 0
    os.setsid()
    signals = _watch_signals()
    try:
        os.write(1, f"{os.getpid()}\n".encode())
    except BrokenPipeError:  # The supervisor has died, and the next will not know of this job.
        return 1
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    return attend(folder, signals, prepare=prepare)


def attend(
    folder: str,
    signals: int | None = None,
    overrule: Callable[[], dict[str, Any]] = dict,
    prepare: Prepare = _as_a_command,
) -> int:
    """Run the job in this process. Once it has ended, `overrule` may give it another outcome."""
    signals = signals or _watch_signals()
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("900")  # When memory runs out, a trial goes before the supervisor does.
    os.chdir(folder)
    with open("job.json") as file:
        job = json.load(file)
    started = time.monotonic()
    log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    feeders: list[threading.Thread] = []
    with suppress(OSError), open("exit.part", "w") as file:
        file.write(" " * _EXIT_BYTES)  # Now, for the job may leave no room.
    try:
        outcome = _run_steps(job, signals, log, feeders, prepare)
        seconds = round(time.monotonic() - started, 3)
        # Before its processes let go of their files. Even one that ended well may have lost some.
        if outcome["reason"] != "cancelled" and _is_disk_full():
            outcome = {"reason": "disk"}
    finally:
        kill_all()
    for feeder in feeders:
        feeder.join(_GRACE_S)
    if outcome["reason"] == "disk":
        for written in ("steps", "code"):  # The ledger needs room to say so.
            shutil.rmtree(written, ignore_errors=True)
    elif outcome["reason"] != "cancelled":
        outcome = overrule() or outcome
    with suppress(OSError):  # A look that was cut off has no folder.
        with open(os.open("exit.part", os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            json.dump({**outcome, "seconds": seconds}, file)
        os.replace("exit.part", "exit.json")
    return 0


if __name__ == "__main__":
    mode, subject, *rest = sys.argv[1:]
    os._exit(run_job(subject) if mode == "--job" else keep(int(subject), rest))  # Sooner.
