"""Follows a log that another process appends to. That process may be hostile."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from openlab import files

LINE_BYTES_MAX = 8 << 20
READ_BYTES_MAX = 256 << 20  # In one call, so that a sparse file of terabytes cannot hold a reader.


@dataclass
class Tail:
    base: Path
    relative: PurePath
    _offset: int = 0
    _is_skipping: bool = False  # In a line that is too long.

    def lines(self) -> Iterator[bytes]:
        """The whole lines since the last call. A file that has shrunk is read again."""
        with suppress(OSError), files.open_inside(self.base, self.relative) as file:
            size = os.fstat(file.fileno()).st_size
            if size < self._offset:
                self._offset, self._is_skipping = 0, False
            end = min(size, self._offset + READ_BYTES_MAX)
            file.seek(self._offset)
            while self._offset < end:
                line = file.readline(LINE_BYTES_MAX)
                is_whole = line.endswith(b"\n")
                if not is_whole and len(line) < LINE_BYTES_MAX:
                    return  # It is still being written.
                self._offset += len(line)
                was_skipping, self._is_skipping = self._is_skipping, not is_whole
                if is_whole and not was_skipping:
                    yield line


def names_in(folder: Path, most: int = 10_000) -> list[str]:
    """What a folder holds, or nothing if it is none."""
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(entry.name for _, entry in zip(range(most), entries, strict=False))
    return []
