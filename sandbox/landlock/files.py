"""Holds this process to some files, with Landlock.

Landlock only allows, and what it allows of a folder holds for all below it. So a folder with
something narrower inside is allowed entry by entry, and nothing new can be made directly in it.
"""

from __future__ import annotations

import os
import stat
import struct

from openlab.sandbox.landlock import kernel

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_MAKE_DEVICES = 1 << 6 | 1 << 11
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_ALL = (1 << 15) - 1
_SCOPES = 0b11  # Abstract sockets and signals.

# The ABIs that first cover moving a file, truncating one, and signals.
REFER_ABI, TRUNCATE_ABI, SCOPE_ABI = 2, 3, 6

# What may be done under a path. Each is part of the next, so the lesser of two is their `min`.
NOTHING = 0
LIST = _READ_DIR
READ = LIST | _READ_FILE | _EXECUTE
WRITE = _ALL & ~_MAKE_DEVICES


def abi() -> int:
    """The version of Landlock in this kernel. Raises `OSError` if it has none."""
    return kernel.syscall(_CREATE_RULESET, None, 0, 1)


def _is_below(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip("/") + "/")


def rights_at(rights: dict[str, int], path: str) -> int:
    """The narrowest rule wins. `path` has no links in it."""
    while path not in rights and path.strip("/"):
        path = path.rpartition("/")[0] or "/"
    return rights.get(path, NOTHING)


def restrict(rights: dict[str, int], version: int) -> None:
    known = _ALL >> ((version < REFER_ABI) + (version < TRUNCATE_ABI))
    handled = struct.pack("QQQ", known, 0, _SCOPES if version >= SCOPE_ABI else 0)
    ruleset = kernel.syscall(_CREATE_RULESET, handled, len(handled), 0)

    def allow(descriptor: int, allowed: int) -> None:
        is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
        if allowed := allowed & (known if is_folder else known & _OF_A_FILE):
            kernel.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0)

    def grant(path: str, allowed: int) -> None:
        whole = min([allowed, *(rights[each] for each in rights if _is_below(each, path))])
        try:
            # On a link itself a rule allows nothing, so one cannot lead into what is hidden.
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            names = os.listdir(path) if whole != allowed else []
        except (FileNotFoundError, PermissionError):
            return
        allow(descriptor, whole)
        os.close(descriptor)
        for inner in (os.path.join(path, name) for name in names):
            if inner not in rights:
                grant(inner, allowed)

    for path, allowed in rights.items():
        if allowed > LIST:
            grant(path, allowed)
    for output in (1, 2):  # Writing to /dev/stderr opens the log again.
        if stat.S_ISREG(os.fstat(output).st_mode) and os.fstat(output).st_nlink:
            allow(output, _WRITE_FILE | _TRUNCATE)
    kernel.syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
