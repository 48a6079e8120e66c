"""Files on a stream: a line that names each, its bytes, then their hash. An empty line ends it."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

CHUNK_BYTES = 1 << 20
_LINE_BYTES = 1 << 14


class Damaged(Exception):
    """What arrived is not what was sent. The stream is of no more use."""


def write(stream: IO[bytes], files: Iterable[tuple[str, IO[bytes]]]) -> None:
    for name, file in files:
        with file:
            left, hasher = file.seek(0, os.SEEK_END), hashlib.sha256()
            file.seek(0)
            stream.write(json.dumps([name, left]).encode() + b"\n")
            while left:
                if not (chunk := file.read(min(left, CHUNK_BYTES))):
                    raise Damaged(f"{name} shrank while it was sent")
                hasher.update(chunk)
                stream.write(chunk)
                left -= len(chunk)
            stream.write(hasher.hexdigest().encode() + b"\n")
    stream.write(b"\n")
    stream.flush()


def read(stream: IO[bytes], place: Callable[[str, str], Path], scratch: Path) -> None:
    """Put each file whole where `place` says, given its name and hash. Raises `EOFError`."""
    scratch.mkdir(parents=True, exist_ok=True)
    while (head := _line(stream)) != b"":
        name, size = json.loads(head)
        draft = scratch / f"{secrets.token_hex(8)}.part"
        try:
            digest = _copy(stream, size, draft)
            if _line(stream).decode() != digest:
                raise Damaged(f"{name} did not arrive as it was sent")
            path = place(name, digest)
            path.parent.mkdir(parents=True, exist_ok=True)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)


def _line(stream: IO[bytes]) -> bytes:
    if not (line := stream.readline(_LINE_BYTES)).endswith(b"\n"):
        raise EOFError
    return line[:-1]


def _copy(stream: IO[bytes], left: int, path: Path) -> str:
    hasher = hashlib.sha256()
    with open(path, "wb") as file:
        while left > 0:
            if not (chunk := stream.read(min(left, CHUNK_BYTES))):
                raise EOFError
            hasher.update(chunk)
            left -= file.write(chunk)
    return hasher.hexdigest()


def hash_of(path: Path) -> str:
    hasher = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            hasher.update(chunk)
    return hasher.hexdigest()
