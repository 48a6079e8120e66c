"""Finds a trial that has changed a seed which is written into its code or its parameters.

Fresh seeds cannot show that such a gain is luck, since the code goes on using its own.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from openlab import files
from openlab.json_types import Params
from openlab.ledger.objects import Objects
from openlab.studies.plans.seal import Code
from openlab.studies.trials import changes

_SEED = re.compile(r"seed(?!s)|random[_-]?state", re.IGNORECASE)
_GENERATORS = ("default_rng", "PRNGKey", "random.key", "Random", "srand")
_NOT_OF_A_SEED = {
    *("n", "nseed", "num", "per", "min", "max", "use"),
    *("count", "size", "length", "points"),
}
# As in `seed = 1`, `seed: int = 1`, `"seed": 1`, `seed(1)`, `["seed"] = 1`, `get("seed", 1)`,
# `seed <- 1`, `seeds = [1]`, `--seed 1` and `"--seed", type=int, default=1`.
_WRITTEN = re.compile(
    r"""(?<![\w-])(?P<flag>--)?(?P<name>random\.key|\w[\w-]{0,60})
    (?: ["']\]?\ *[:=] | ["'],\s*(?:type=int,\s*)?(?:default\ *=)?
      | \ *(?::[\w\ |\[\].]{1,30}=|[:=(]|<-) | (?(flag)\ |(?!)) )
    \s*(?P<list>\[\s*)?(?P<value>\d+)\b(?!\.\d)""",
    re.VERBOSE,
)
_CALLEE_CHARS = 2000
_NOT_CODE = (".md", ".txt", ".rst", ".log", ".out", ".csv", ".tsv", ".jsonl")
_CODE_BYTES_MAX = 1 << 20  # A larger file was written by a program.
_Place = tuple[str, str]  # The call that it is given to, if any, and its name.


def is_key(key: str) -> bool:
    name = key.rpartition(".")[2]
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return bool(_SEED.search(name)) and _NOT_OF_A_SEED.isdisjoint(map(str.lower, words))


def changed(objects: Objects, old: Code, new: Code) -> str | None:
    """In words. Adding a seed, or taking one away, is no change. It blocks."""
    found = (*_in_params(old.params, new.params), *_in_files(objects, old.snapshot, new.snapshot))
    return f"it changes {found[0]}, and another seed is no improvement" if found else None


def _in_params(old: Params, new: Params) -> Iterator[str]:
    for key in filter(is_key, sorted(old.keys() & new.keys())):
        if type(old[key]) is type(new[key]) is int and old[key] != new[key]:
            yield f"{key} from {old[key]} to {new[key]}"


def _in_files(objects: Objects, old: str, new: str) -> Iterator[str]:
    paths = [each for each in changes.paths(objects, old, new) if not each.endswith(_NOT_CODE)]
    manifests = [objects.manifest(each) for each in (old, new)] if paths else []
    for path in paths:
        if all(path in manifest for manifest in manifests):
            before, after = (_seeds(objects.get(each[path]["content"])) for each in manifests)
            for place in sorted(before.keys() & after.keys()):
                gone, come = before[place] - after[place], after[place] - before[place]
                if gone and come:
                    yield f"{place[1]} from {min(gone)} to {min(come)} in {path}"


def _seeds(content: bytes) -> dict[_Place, set[str]]:
    text = files.escaped(content) if len(content) <= _CODE_BYTES_MAX else ""
    found = dict[_Place, set[str]]()
    for match in _WRITTEN.finditer(text):
        name = match["name"]
        if name in _GENERATORS or is_key(name.rstrip("sS") if match["list"] else name):
            before = text[max(match.start() - _CALLEE_CHARS, 0) : match.start()]
            if not re.search(r"#|(^|;)\s*//", before.rpartition("\n")[2]):
                found.setdefault((_callee(before), name), set()).add(match["value"])
    return found


def _callee(before: str) -> str:
    """The name in front of the last bracket that is still open. Another model has its own seed."""
    depth = 0
    for bracket in reversed(list(re.finditer(r"\b(\w*)\(|[()]", before))):
        depth += 1 if bracket[0] == ")" else -1
        if depth < 0:
            return bracket[1] or ""
    return ""
