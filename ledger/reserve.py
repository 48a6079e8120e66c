"""Space that is set aside while agents work, so that the ledger can record why they stop."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

BYTES = 8 << 20
_STEP_BYTES = 256 << 10  # A little at a time: whatever filled the disk may take it too.


def _file(state: Path) -> Path:
    return state / "reserve"


def is_whole(state: Path) -> bool:
    with suppress(OSError):
        return _file(state).stat().st_size >= BYTES
    return False


def fill(state: Path) -> bool:
    """Whether there was room, which only a write can tell under a quota. It blocks."""
    with suppress(OSError), open(_file(state), "ab", buffering=0) as file:
        while os.fstat(file.fileno()).st_size < BYTES:
            file.write(os.urandom(_STEP_BYTES))  # A file system may compress anything else.
        os.fsync(file.fileno())
        return True
    return False


def draw(state: Path) -> bool:
    """Free some of it. Returns whether any was left."""
    with suppress(OSError):
        size = _file(state).stat().st_size
        os.truncate(_file(state), max(size - _STEP_BYTES, 0))
        return size > 0
    return False


def draw_if_full(state: Path) -> None:
    if shutil.disk_usage(state).free < _STEP_BYTES:
        draw(state)


def give_up(state: Path) -> None:
    with suppress(OSError):
        _file(state).unlink()
