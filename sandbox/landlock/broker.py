"""Answers the system calls that the filter stops. It runs outside the sandbox."""

from __future__ import annotations

import errno
import os
import stat
import threading
from collections.abc import Callable
from functools import partial

from openlab.sandbox.landlock import files, peers, sizes, syscalls
from openlab.sandbox.landlock.request import Request, refusal

_SHARED = "/dev/shm/"


class Broker:
    """A handler returns the call's result, or None to let the kernel go on with it."""

    def __init__(self, listener: int, rights: dict[str, int], port: int) -> None:
        self._listener, self._rights, self._port = listener, rights, port
        # The machine's /dev/shm would join sandboxes to each other, so each has this in its place.
        self._shared: dict[str, int] = {}
        self._names = {number: name for name, number in syscalls.numbers().items()}
        self._handlers: dict[str, Callable[[Request], int | None]] = {
            **dict.fromkeys((*syscalls.SIGNALS, *syscalls.STEERING), _aim),
            **sizes.handlers(rights),
            "kill": _kill,
            "setpriority": _set_priority,
            "ioctl": _open_terminal,
            "socket": _socket,
            "connect": self._connect,
            "chmod": lambda it: self._chmod(it.located(it.text(0)), it.integer(1)),
            "fchmod": lambda it: self._chmod(it.opened(it.integer(0)), it.integer(1)),
            "fchmodat": lambda it: self._chmod(
                it.located(it.text(1), it.integer(0)), it.integer(2)
            ),
            "openat": self._open,
            "link": lambda it: self._link(it.text(0), it.text(1)),
            "linkat": lambda it: self._link(it.text(1), it.text(3)),
            "unlink": lambda it: self._unlink(it.text(0)),
            "unlinkat": lambda it: self._unlink(it.text(1)),
        }

    def answer_one(self) -> None:
        try:
            request = Request(self._listener)
        except (FileNotFoundError, InterruptedError):  # Its caller was interrupted, or we were.
            return
        name = self._names[request.number]
        answer = partial(_answer, self._handlers[name], request)
        if name == "connect":
            threading.Thread(target=answer, daemon=True).start()
        else:
            answer()

    def _connect(self, request: Request) -> int:
        from openlab.sandbox.landlock import sockets

        return sockets.connect(request, self._rights, self._port)

    def _chmod(self, path: str, mode: int) -> int:
        found = os.open(path, os.O_PATH)
        try:
            pinned = (
                f"/proc/self/fd/{found}"  # So that a link cannot be turned elsewhere meanwhile.
            )
            place, status = os.readlink(pinned), os.fstat(found)
            is_given = files.rights_at(self._rights, place) == files.WRITE
            is_device = stat.S_ISCHR(status.st_mode)
            if is_device or not (is_given or place.startswith("/memfd:")):
                raise refusal(errno.EPERM)
            os.chmod(pinned, stat.S_IMODE(mode & 0xFFFF))
        finally:
            os.close(found)
        return 0

    def _open(self, request: Request) -> int | None:
        path, flags = request.text(1), request.integer(2)
        if path.startswith("/proc/") and "/task/" in path and path.endswith("/comm"):
            return _give(request, os.devnull, os.O_RDWR, flags)  # CUDA fails if this does.
        if not path.startswith(_SHARED):
            return None
        if path not in self._shared and flags & os.O_CREAT:
            self._shared[path] = os.memfd_create("shm")
        elif path not in self._shared or flags & os.O_EXCL:
            raise refusal(errno.EEXIST if path in self._shared else errno.ENOENT)
        how = flags & (os.O_ACCMODE | os.O_TRUNC)
        return _give(request, f"/proc/self/fd/{self._shared[path]}", how, flags)

    def _link(self, old: str, new: str) -> int | None:
        if old not in self._shared or not new.startswith(_SHARED):
            return None
        if new in self._shared:
            raise refusal(errno.EEXIST)
        self._shared[new] = os.dup(self._shared[old])
        return 0

    def _unlink(self, path: str) -> int | None:
        if path not in self._shared:
            return None
        os.close(self._shared.pop(path))
        return 0


def _answer(handler: Callable[[Request], int | None], request: Request) -> None:
    try:
        request.answer(handler(request))
    except OSError as error:
        request.answer(0, error.errno or errno.EINVAL)
    except (ValueError, KeyError):  # Arguments that make no sense.
        request.answer(0, errno.EINVAL)


def _give(request: Request, path: str, how: int, flags: int) -> int:
    opened = os.open(path, how | os.O_NOCTTY)
    try:
        return request.give(opened, flags)
    finally:
        os.close(opened)


def _socket(request: Request) -> int:
    from openlab.sandbox.landlock import sockets

    return sockets.make(request)


def _open_terminal(request: Request) -> int:
    """All of /dev/pts cannot be allowed: the person's own terminals are in it."""
    index = int(request.about(request.integer(0))["tty-index"])
    return _give(request, f"/dev/pts/{index}", os.O_RDWR, request.integer(2))


def _require(is_own: bool) -> None:
    if not is_own:
        raise refusal(errno.ESRCH)  # As if there were a namespace.


def _aim(request: Request) -> None:
    _require(peers.is_inside(request.integer(0)))


def _kill(request: Request) -> None:
    if (target := request.integer(0)) > 0:
        _require(peers.is_inside(target))
    else:
        _require(target != -1 and peers.is_own_group(-target or os.getpgid(request.thread)))


def _set_priority(request: Request) -> None:
    is_a_process = request.integer(0) == os.PRIO_PROCESS
    _require(is_a_process and peers.is_inside(request.integer(1) or request.thread))
