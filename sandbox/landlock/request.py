"""One system call that the filter has stopped, and the ways to answer it."""

from __future__ import annotations

import errno
import fcntl
import os
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")
_RECEIVE, _SEND, _IS_VALID, _ADD_FD = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_NOTICE = struct.Struct("QIIiIQ6Q")
_CONTINUE, _AT_THAT_NUMBER = 1, 1
_PATH_BYTES_MAX = 4096
# What each process finds to be its own, and where that is under its folder of /proc.
_OWN = {"/proc/self/": "", "/proc/thread-self/": "", "/dev/fd/": "fd/"}
_STREAMS = {"/dev/stdin": "/dev/fd/0", "/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}


def refusal(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class Request:
    """The caller's other threads run on, and may change its memory and its descriptors.

    So a request is let through only if its registers show it harmless, or if Landlock still
    stands in its way. Anything else the broker does itself, with its own copy of the arguments.
    """

    def __init__(self, listener: int) -> None:
        notice = bytearray(_NOTICE.size)
        fcntl.ioctl(listener, _RECEIVE, notice)
        self._listener = listener
        self._id, self.thread, _, self.number, _, _, *self._arguments = _NOTICE.unpack(notice)

    def integer(self, index: int) -> int:
        return int(struct.unpack("i", struct.pack("I", self._arguments[index] & 0xFFFFFFFF))[0])

    def is_null(self, index: int) -> bool:
        return not self._arguments[index]

    def memory(self, index: int, size: int) -> bytes:
        return self._in_memory(os.O_RDONLY, lambda it: os.pread(it, size, self._arguments[index]))

    def fill(self, index: int, content: bytes) -> None:
        self._in_memory(os.O_WRONLY, lambda it: os.pwrite(it, content, self._arguments[index]))

    def _in_memory(self, how: int, work: Callable[[int], T]) -> T:
        descriptor = os.open(f"/proc/{self.thread}/mem", how)
        try:
            fcntl.ioctl(self._listener, _IS_VALID, struct.pack("Q", self._id))  # Still that thread.
            return work(descriptor)
        except (OverflowError, OSError):
            raise refusal(errno.EFAULT) from None
        finally:
            os.close(descriptor)

    def text(self, index: int) -> str:
        return os.fsdecode(self.memory(index, _PATH_BYTES_MAX).partition(b"\0")[0])

    def opened(self, descriptor: int) -> str:
        """A path to what the caller has open."""
        return f"/proc/{self.thread}/fd/{descriptor}"

    def about(self, descriptor: int) -> dict[str, str]:
        with open(f"/proc/{self.thread}/fdinfo/{descriptor}") as file:
            return {key: value.strip() for key, _, value in (line.partition(":") for line in file)}

    def located(self, path: str, folder: int = -1) -> str:
        """The caller's `path` as another process must spell it."""
        path = _STREAMS.get(path, path)
        for own, inside in _OWN.items():
            if path.startswith(own):
                return f"/proc/{self.thread}/{inside}{path.removeprefix(own)}"
        return os.path.join(
            self.opened(folder) if folder >= 0 else f"/proc/{self.thread}/cwd", path
        )

    def give(self, descriptor: int, flags: int, number: int | None = None) -> int:
        """Put a copy among the caller's descriptors. Of `flags`, only O_CLOEXEC counts."""
        how = 0 if number is None else _AT_THAT_NUMBER
        order = struct.pack("QIIII", self._id, how, descriptor, number or 0, flags & os.O_CLOEXEC)
        return int(fcntl.ioctl(self._listener, _ADD_FD, bytearray(order)))

    def answer(self, value: int | None, error: int = 0) -> None:
        """With no value, the kernel goes on with the call."""
        reply = struct.pack("QqiI", self._id, value or 0, -error, _CONTINUE * (value is None))
        with suppress(FileNotFoundError):  # The caller has been killed.
            fcntl.ioctl(self._listener, _SEND, bytearray(reply))
