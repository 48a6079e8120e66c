"""What a hand-started session's hooks refuse.

They judge a call by its words, so they stop a mistake and not a determined model. A person act is
protected by its signature, and a spawned agent's data by the sandbox.
"""

from __future__ import annotations

import fnmatch
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from openlab.agents.sessions.payloads import Heard
from openlab.errors import Refusal

_PATH_KEYS = ("file_path", "notebook_path", "path")
_TALKERS = {"echo", "printf", "git commit", "git add", "git status"}
_OPEN_NOTHING = {*_TALKERS, "openlab", "ls", "stat", "du", "wc", "test", "["}
_SEARCHERS = {"grep", "rg", "git grep", "git log"}
_PUNCTUATION = ";&|()<>\n"
_IN_A_WORD = re.compile(r"[^\s'\"`=,:;()<>|&]+")
_COMMON_FLAGS = r"(?:(?:--json|--root[ =]\S+)\W+)*"


@dataclass(frozen=True)
class Rules:
    person_commands: Collection[str]
    protected: Mapping[Path, str]  # Files and folders, each with what it is.
    allowed: Collection[Path]  # Folders that are open, although they lie in one of those.

    def refusal(self, heard: Heard) -> Refusal | None:
        folder, given = Path(heard.text("cwd") or "/"), heard.tool_input
        if heard.text("tool_name") == "Bash":
            return next(self._in_a_shell(str(given.get("command", "")), folder), None)
        paths = [*heard.patched(), *(str(given[key]) for key in _PATH_KEYS if key in given)]
        return next(filter(None, (self._touches(folder, path) for path in paths)), None)

    def _in_a_shell(self, line: str, folder: Path) -> Iterator[Refusal]:
        for words in _commands(line):
            text = " ".join(words)
            names = {os.path.basename(words[0]), " ".join(words[:2])}
            if re.search(r"\$\(|`", text):
                names = set()  # Anything may run in there.
            if not names & (_TALKERS | _SEARCHERS):
                yield from self._person_acts(text)
            if words[0] == "cd" and len(words) > 1 and words[1].isprintable():
                folder /= os.path.expanduser(words[1])
            elif not names & _OPEN_NOTHING:
                inside = (part for part in _IN_A_WORD.findall(text) if part.strip("*"))
                for word in dict.fromkeys([*words, *inside]):
                    if refusal := self._touches(folder, word):
                        yield refusal

    def _person_acts(self, text: str) -> Iterator[Refusal]:
        for name in self.person_commands:
            verbs = r"\W+".join(map(re.escape, name.split()))
            pattern = rf"\bopenlab['\",\[ ]+{_COMMON_FLAGS}{verbs}(?![\w-])(?! (?:--help|-h)\b)"
            if re.search(pattern, text):
                yield Refusal(
                    "person-required",
                    f"`openlab {name}` is for the person alone",
                    "It needs their passphrase, so Openlab's hook did not let it run.",
                    "Give the person the command and your reason, to run in their own terminal.",
                )

    def _touches(self, folder: Path, word: str) -> Refusal | None:
        if len(word) > 1000 or not word.isprintable():
            return None
        word = os.path.expanduser(re.sub(r"^\$\{?HOME\}?", "~", re.sub(r"^\$\{?PWD\}?", ".", word)))
        path = Path(os.path.realpath(folder / word))
        if any(map(path.is_relative_to, self.allowed)):
            return None
        for secret, what in self.protected.items():
            if _is_within(path, secret):
                return Refusal(
                    "not-allowed",
                    f"{word} is protected: it is {what}",
                    "Openlab's hook did not let this call run.",
                    "Read the exploration rows that `openlab study data NAME` names, and the "
                    "record through Openlab's commands.",
                )
        return None


def _is_within(path: Path, secret: Path) -> bool:
    """`path` may be a shell's pattern, in which `*` matches no leading dot."""
    if path.is_relative_to(secret):
        return True
    deeper = len(path.parts) - len(secret.parts)
    return (deeper == 0 or (deeper > 0 and secret.is_dir())) and all(
        part == name or (fnmatch.fnmatchcase(name, part) and (name[0] != "." or part[0] == "."))
        for part, name in zip(path.parts, secret.parts, strict=False)
    )


def _commands(line: str) -> Iterator[list[str]]:
    """The simple commands of a shell line. A redirection's file counts as one of its own."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=_PUNCTUATION)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        words = list(lexer)
    except ValueError:  # An open quote, as in the prose of a here-document.
        words = re.findall(r"[;&|()<>\n]|[^\s;&|()<>'\"]+", line)
    command: list[str] = []
    for word in (*words, ";"):
        if word.strip(_PUNCTUATION):
            command.append(word)
        elif word and command:
            yield command
            command = []
