"""Runs the person's set-up lines and container, and finds out what the set-up lines did."""

from __future__ import annotations

import base64
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

SET_UP_FAILED = "openlab: this set-up line failed: "
_BEFORE = "OPENLAB_BEFORE"
_THE_SHELLS = ("_", "PWD", "OLDPWD", "SHLVL", "HOME", "TMPDIR", "LANG", "LC_CTYPE", _BEFORE)


def script(setup: Sequence[str], words: Sequence[str]) -> str:
    """One compound command, so that bash has read all of it before any of it runs."""
    lines = [f"export {_BEFORE}=$(env -0 | base64)"] if setup else []
    for line in setup:
        failed = f"printf '%s\\n' {shlex.quote(SET_UP_FAILED + line)} >&2; exit 1"
        lines.append(f"eval {shlex.quote(line)} </dev/null >&2 || {{ {failed}; }}")
    return "\n".join(["{", *lines, f"exec {' '.join(map(_word, words))}", "}", ""])


def _word(word: str) -> str:
    return f"~/{shlex.quote(word[2:])}" if word.startswith("~/") else shlex.quote(word)


def bash(setup: Sequence[str]) -> list[str]:
    """`module` is a function that only a login shell has."""
    return ["bash", "-l"] if setup else ["bash"]


def before() -> dict[str, str]:
    """The variables as they were before the set-up lines."""
    if _BEFORE not in os.environ:
        return dict(os.environ)
    pairs = os.fsdecode(base64.b64decode(os.environ[_BEFORE])).split("\0")
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs) if name}


def changed() -> dict[str, str]:
    old = before()
    names = (name for name in os.environ if name.isidentifier() and name not in _THE_SHELLS)
    return {name: os.environ[name] for name in names if os.environ[name] != old.get(name)}


def installs(variables: Mapping[str, str]) -> list[Path]:
    """What the set-up lines put on a search path, such as a module's folder."""
    old, home, found = before(), Path.home(), []
    for name in (name for name in variables if name.endswith("PATH")):
        added = set(variables[name].split(":")) - set(old.get(name, "").split(":"))
        for path in (Path(entry) for entry in sorted(added) if os.path.isabs(entry)):
            is_part = path.name in ("bin", "lib", "lib64") and path.parent != home / ".local"
            found.append(path.parent if is_part and not home.is_relative_to(path.parent) else path)
    return [path for path in found if not home.is_relative_to(path)]
