"""Tells open pages that something has changed. It watches files, so it needs no supervisor."""

from __future__ import annotations

from pathlib import Path

import trio
import trio.lowlevel

from openlab.show.source import Source

_LOOK_S = 0.04
_TICK_S = 5  # For what changes with no file of ours: ages, and the user's own files.


class Pulse:
    """Server-sent events. Not a generator, which Trio could not close when its page has gone."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._seen: object = None

    def __aiter__(self) -> Pulse:
        return self

    async def __anext__(self) -> bytes:
        with trio.move_on_after(_TICK_S):
            while (now := self._look()) == self._seen:
                await trio.sleep(_LOOK_S)
            self._seen = now
            await trio.lowlevel.checkpoint()
        return b"retry: 1000\ndata: changed\n\n"

    def _look(self) -> object:
        return self._source.head(), [_size(path) for path in self._source.logs]


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None
