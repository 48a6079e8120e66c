"""Talks to the person on the controlling terminal, which no pipe or flag can stand in for."""

from __future__ import annotations

import getpass
from collections.abc import Iterable

from openlab.cli.render.text import harmless
from openlab.operations.client import person_required


def require(what: str) -> None:
    try:
        open("/dev/tty", "rb").close()
    except OSError:
        raise person_required(what, "there is no terminal to ask on") from None


def show(lines: Iterable[str]) -> None:
    """One line each: a line break in a proposal's text must not forge a line of Openlab's."""
    with open("/dev/tty", "w", errors="replace") as terminal:
        terminal.writelines(f"{harmless(line)}\n" for line in lines)


def agrees(lines: Iterable[str], question: str) -> bool:
    """With no terminal, nobody does."""
    try:
        show(lines)
        with open("/dev/tty", "r+b", buffering=0) as terminal:
            terminal.write(f"{question} [y/N] ".encode())
            return terminal.readline().strip().lower() in (b"y", b"yes")
    except OSError:
        return False


def passphrase(prompt: str) -> str:
    try:
        return getpass.getpass(f"{harmless(prompt)}: ")
    except EOFError:
        raise person_required("signing", "no passphrase was typed") from None
