"""A harness whose conversation is a saved session, which can be forked or handed to the person."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from openlab.agents import events as ev
from openlab.agents.dialogue import Dialogue
from openlab.agents.harness import Brief, Harness, Launch
from openlab.agents.sessions.usage import Usage


class Saved(NamedTuple):
    """A session's transcript. Whatever is below `base` may have been written by an agent."""

    base: Path
    relative: PurePath


class Cli(Harness):
    @abstractmethod
    def saved(self, home: Path, session: str) -> Saved | None:
        """Where the agent with that home has its session, once there is one."""

    @abstractmethod
    def remembered(self, saved: Saved, mark: str) -> str | None:
        """What a process that resumed it would know. See `agents/sessions/saved.py`."""

    @abstractmethod
    def place_for(self, name: str) -> PurePath:
        """Where in a fork's home the copy of a transcript with that file name goes."""

    @abstractmethod
    def usage(self, copy: Saved) -> Usage:
        """What reads the responses in such a copy."""

    @abstractmethod
    def fork(self, brief: Brief, copy: Saved) -> Launch:
        """A process with a `Fork` as its dialogue."""

    @abstractmethod
    def attach(self, brief: Brief) -> Launch:
        """The CLI's own interface on `brief.session`, with a `Terminal` as its dialogue."""


class Fork(Dialogue):
    """Answers one prompt with one request, and runs no tool: `Gate`, `Metered`, `Rested`."""

    question = ""

    def prompt(self, message: str, text: str) -> None:
        self.question = text


class Terminal(Dialogue):
    """The person does the talking. Openlab hears only hooks, and reads the CLI's files."""

    @abstractmethod
    def read_files(self) -> None:
        """It blocks, so it is for a thread. Call it about ten times a second, and at the end."""

    @abstractmethod
    def news(self) -> list[ev.Event]:
        """What follows from the last reading."""

    def prompt(self, message: str, text: str) -> None:
        raise AssertionError("messages wait for the agent's next headless process")

    def _read(self, message: dict[str, Any]) -> Iterator[ev.Event]:
        yield from ()
