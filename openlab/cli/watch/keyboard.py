"""Reads single keys from the terminal."""

from __future__ import annotations

import codecs
import os
import re
import select
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager

_KEY = re.compile(r"\x1b\[200~(.*?)\x1b\[201~|\x1b(?:\[[0-9;]*[ -~]|O.)|.", re.DOTALL)
_NAMES = {
    "\r": "enter",
    "\n": "enter",
    "\x7f": "backspace",
    "\b": "backspace",
    "\x1b": "escape",
    "\x15": "erase",
    "\x1b[5~": "page up",
    "\x1b[6~": "page down",
    "\x1b[1~": "home",
    "\x1b[4~": "end",
    **{
        f"\x1b{start}{letter}": name
        for letter, name in {"A": "up", "B": "down", "H": "home", "F": "end"}.items()
        for start in "[O"
    },
}
PASTED = "pasted:"  # Then the text, which can be typed into a line but is never a command.


class Keyboard:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._pending = ""

    @contextmanager
    def taken(self) -> Iterator[None]:
        """Keys come at once and are not echoed. Ctrl-C still interrupts."""
        before = termios.tcgetattr(0)
        try:
            tty.setcbreak(0)
            os.write(1, b"\x1b[?2004h")
            yield
        finally:
            os.write(1, b"\x1b[?2004l")
            termios.tcsetattr(0, termios.TCSAFLUSH, before)

    def keys(self, timeout_s: float) -> list[str]:
        """Each is a character, a key's name, or `PASTED` and a text."""
        if not select.select([0], [], [], timeout_s)[0]:
            return []
        if not (data := os.read(0, 1 << 16)):
            raise KeyboardInterrupt  # The terminal has gone.
        self._pending += self._decoder.decode(data)
        if self._pending.count("\x1b[200~") > self._pending.count("\x1b[201~"):
            return []
        typed, self._pending = self._pending, ""
        return [
            _NAMES.get(key[0], key[0]) if key[1] is None else PASTED + key[1]
            for key in _KEY.finditer(typed)
        ]
