"""Answers `stat` and its kin, so that a hidden file has no size.

Landlock lets a process ask about any path. A data file's path may tell its label, and its size
would then say which of the copies, whose names tell nothing, has that label.
"""

from __future__ import annotations

import ctypes
import errno
import os
import stat
import struct
from collections.abc import Callable
from functools import partial

from openlab.sandbox.landlock import files, kernel, syscalls
from openlab.sandbox.landlock.request import Request, refusal

_HERE, _NO_FOLLOW, _EMPTY_PATH = -100, 0x100, 0x1000
_NUMBERS = syscalls.numbers()
_STAT_BYTES, _STATX_BYTES = 144 if os.uname().machine == "x86_64" else 128, 256
_IN_STAT, _IN_STATX = (48, 64), (40, 48)  # Where each has the size, and the count of blocks.


def handlers(rights: dict[str, int]) -> dict[str, Callable[[Request], int]]:
    answer = partial(_answer, rights)

    def at(it: Request, flags: int, into: int, mask: int | None = None) -> int:
        path = "" if flags & _EMPTY_PATH and it.is_null(1) else it.text(1)
        return answer(it, it.integer(0), path, flags, into, mask)

    return {
        "stat": lambda it: answer(it, _HERE, it.text(0), 0, 1),
        "lstat": lambda it: answer(it, _HERE, it.text(0), _NO_FOLLOW, 1),
        "fstat": lambda it: answer(it, max(it.integer(0), -1), "", _EMPTY_PATH, 1),
        "newfstatat": lambda it: at(it, it.integer(3), 2),
        "statx": lambda it: at(it, it.integer(2), 4, it.integer(3)),
    }


def _answer(
    rights: dict[str, int],
    request: Request,
    folder: int,
    path: str,
    flags: int,
    into: int,
    mask: int | None = None,
) -> int:
    """The argument `into` is the caller's buffer. Only `statx` has a `mask`."""
    said = ctypes.create_string_buffer(_STAT_BYTES if mask is None else _STATX_BYTES)
    found = _pinned(request, folder, path, flags)
    try:
        if mask is None:
            kernel.syscall(_NUMBERS["fstat"], found, said)
        else:
            kernel.syscall(_NUMBERS["statx"], found, b"", _EMPTY_PATH, mask, said)
        if stat.S_ISREG(os.fstat(found).st_mode) and _is_hidden(rights, found):
            for start in _IN_STAT if mask is None else _IN_STATX:
                struct.pack_into("Q", said, start, 0)
    finally:
        os.close(found)
    request.fill(into, said.raw)
    return 0


def _pinned(request: Request, folder: int, path: str, flags: int) -> int:
    """So that the file which is judged is the one which is described."""
    if path:
        how = os.O_NOFOLLOW if flags & _NO_FOLLOW else 0
        return os.open(request.located(path, folder), os.O_PATH | how)
    if not flags & _EMPTY_PATH:
        raise refusal(errno.ENOENT)
    try:
        place = request.located(".") if folder == _HERE else request.opened(folder)
        return os.open(place, os.O_PATH)
    except FileNotFoundError:
        raise refusal(errno.EBADF) from None


def _is_hidden(rights: dict[str, int], descriptor: int) -> bool:
    place = os.readlink(f"/proc/self/fd/{descriptor}")
    return not place.startswith("/memfd:") and files.rights_at(rights, place) < files.READ
