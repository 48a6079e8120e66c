"""Shell completion. The shell asks `openlab --complete WORD...` each time, so it is never stale."""

from __future__ import annotations

import os
import re
from glob import glob

from openlab import wire
from openlab.operations.client import Client
from openlab.operations.schema import Argument, Operation
from openlab.operations.table import PUBLIC

_BASH = """\
_openlab() {
  local IFS=$'\\n'
  COMPREPLY=($(openlab --complete "${COMP_WORDS[@]:1:$COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _openlab openlab"""
_ZSH = """\
_openlab() {
  local -a found=(${(f)"$(openlab --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -U compinit && compinit }
compdef _openlab openlab"""
_FISH = """\
function __openlab_has_words
  set -l last (commandline -ct)
  set -g __openlab_words (openlab --complete (commandline -opc)[2..] "$last" 2>/dev/null)
  set -q __openlab_words[1]
end
complete -c openlab -n __openlab_has_words -f -a '$__openlab_words'"""


def script(_: Client, shell: str) -> dict[str, str]:
    return {"shell": shell, "script": {"bash": _BASH, "zsh": _ZSH, "fish": _FISH}[shell]}


def candidates(words: list[str]) -> list[str]:
    """What the last word may become. With none, the shell offers files."""
    # Bash makes three words of KEY=VALUE, and of an id.
    *before, last = re.sub(r"\0([=:])(?:\0|$)", r"\1", "\0".join(words)).split("\0")
    start = os.getcwd()
    if "--root" in before:  # It may stand anywhere, even before the command.
        at = before.index("--root")
        if at == len(before) - 1:
            return []
        start = os.path.expanduser(before[at + 1])
        del before[at : at + 2]
    before = [word for word in before if word != "--json"]
    commands = [name.split() for name in PUBLIC]
    found = {c[len(before)] for c in commands if c[: len(before)] == before and c != before}
    for length in (2, 1):
        if len(before) >= length and (operation := PUBLIC.get(" ".join(before[:length]))):
            found |= set(_arguments(operation, before[length:], last, start))
            break
    return sorted(word for word in found if word.startswith(last))


def _arguments(operation: Operation, given: list[str], last: str, start: str) -> list[str]:
    flags = {argument.flag: argument for argument in operation.arguments if argument.flag}
    if last.startswith("-"):
        return [*flags, "--root", "--json", "--help"]
    taking = {flag for flag, argument in flags.items() if argument.kind != "flag"}
    if given and given[-1] in taking:
        return _values(operation, flags[given[-1]], start)
    pairs = zip(["", *given], given, strict=False)
    filled = sum(not word.startswith("-") and before not in taking for before, word in pairs)
    wanted = [argument for argument in operation.arguments if not argument.flag][filled:]
    return _values(operation, wanted[0], start) if wanted else []


def _values(operation: Operation, argument: Argument, start: str) -> list[str]:
    root = wire.find_root(start)
    if argument.choices or root is None or argument.name not in ("name", "study"):
        return list(argument.choices)
    is_proposal = operation.name.startswith("propose") and argument.name == "name"
    plans = glob("*/proposal.toml" if is_proposal else "*/study.toml", root_dir=root)
    return [os.path.dirname(plan) for plan in plans]
