"""Shell completion. The shell asks `openlab --complete WORD...` each time, so it is never stale."""

from __future__ import annotations

import os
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
function __openlab_words
  set -l last (commandline -ct)
  openlab --complete (commandline -opc)[2..] "$last" 2>/dev/null | string match -r '.+'
  or __fish_complete_path $last
end
complete -c openlab -f -a '(__openlab_words)'"""


def script(_: Client, shell: str) -> dict[str, str]:
    return {"shell": shell, "script": {"bash": _BASH, "zsh": _ZSH, "fish": _FISH}[shell]}


def candidates(words: list[str]) -> list[str]:
    """What the last word may become. With none, the shell offers files."""
    *before, last = words or [""]
    commands = [name.split() for name in PUBLIC]
    found = {c[len(before)] for c in commands if c[: len(before)] == before and c != before}
    for length in (2, 1):
        if len(before) >= length and (operation := PUBLIC.get(" ".join(before[:length]))):
            found |= set(_arguments(operation, before[length:], last))
            break
    return sorted(word for word in found if word.startswith(last))


def _arguments(operation: Operation, given: list[str], last: str) -> list[str]:
    flags = {argument.flag: argument for argument in operation.arguments if argument.flag}
    if last.startswith("-"):
        return [*flags, "--root", "--json", "--help"]
    taking = {flag for flag, argument in flags.items() if argument.kind != "flag"} | {"--root"}
    if given and given[-1] in taking:
        return _values(operation, flags[given[-1]]) if given[-1] in flags else []
    pairs = zip(["", *given], given, strict=False)
    filled = sum(not word.startswith("-") and before not in taking for before, word in pairs)
    wanted = [argument for argument in operation.arguments if not argument.flag][filled:]
    return _values(operation, wanted[0]) if wanted else []


def _values(operation: Operation, argument: Argument) -> list[str]:
    root = wire.find_root(os.getcwd())
    if argument.choices or root is None or argument.name not in ("name", "study"):
        return list(argument.choices)
    is_proposal = operation.name.startswith("propose") and argument.name == "name"
    plans = glob("*/proposal.toml" if is_proposal else "*/study.toml", root_dir=root)
    return [os.path.dirname(plan) for plan in plans]
