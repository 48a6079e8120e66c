"""Chooses the files that make up a study's code."""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from openlab.errors import Refusal
from openlab.ledger.objects import Objects
from openlab.sandbox import snapshots
from openlab.sandbox.listing import Listing
from openlab.studies.data.withheld import Withheld
from openlab.studies.plans import plan as plans
from openlab.studies.script import code as script_code

# Notes and plans are left out, so that writing one up does not turn a rerun into a new trial.
_NOT_CODE = re.compile(r"(.*/)?(study\.toml|proposal(\.draft)?\.toml|paper/.*|[^/]*\.(md|log))")
_IMPORT = re.compile(rb"^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([^\n#;]+))", re.MULTILINE)


class Taken(NamedTuple):
    snapshot: str
    left_out: dict[str, str]  # What its author might expect in it, with the reason.


def take(objects: Objects, withheld: Withheld, root: Path, study: str, is_script: bool) -> Taken:
    listing = withheld.listing(root)
    left_out = {**listing.left_out, **dict.fromkeys(listing.ignored, "ignored by git")}
    if is_script:
        chosen = set(script_code.chosen(listing, plans.names(root)))
    else:
        chosen = _of_model(listing, study)
        left_out = {path: why for path, why in left_out.items() if path.startswith(f"{study}/")}
    return Taken(snapshots.take(objects, listing, chosen), dict(sorted(left_out.items())))


def own(withheld: Withheld, root: Path, study: str, is_script: bool) -> list[str]:
    """The files that are this study's code and nothing else's, even if they could not run."""
    listing = withheld.listing(root)
    if is_script:
        return script_code.chosen(listing, plans.names(root))
    return _in_folder(listing, study)


def _in_folder(listing: Listing, study: str) -> list[str]:
    return [
        p for p in listing.executable if p.startswith(f"{study}/") and not _NOT_CODE.fullmatch(p)
    ]


def _of_model(listing: Listing, study: str) -> set[str]:
    """The study's folder, with the modules that it imports from the top of the project."""
    if f"{study}/model.py" not in listing.executable:
        raise Refusal(
            "study-code-failed",
            f"{study}/model.py is missing, ignored by git, or a link",
            "Nothing ran, and no trial was spent.",
            "Write it as a plain file, with features(view, params) and model(params).",
        )
    chosen = set(_in_folder(listing, study))
    unread = set(chosen)
    while unread:
        found = _modules(listing, _imports(listing, unread.pop())) - chosen
        chosen |= found
        unread |= found
    return chosen


def _imports(listing: Listing, path: str) -> set[str]:
    if not path.endswith(".py"):
        return set()
    clauses = (one or other for one, other in _IMPORT.findall(listing.read(path)))
    return {name.decode() for clause in clauses for name in re.findall(rb"(?:^|,)\s*(\w+)", clause)}


def _modules(listing: Listing, names: set[str]) -> set[str]:
    sources = (path for path in listing.executable if path.endswith(".py"))
    return {path for path in sources if PurePosixPath(path).parts[0].removesuffix(".py") in names}
