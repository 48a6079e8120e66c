"""Keeps what a script leaves, such as checkpoints and figures, by hash. It blocks."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from openlab import files
from openlab.errors import Refusal
from openlab.ledger.nodes import altered
from openlab.ledger.objects import Objects

_COUNT_MAX = 200
_NOT_KEPT = ("predictions.csv",)


def keep(objects: Objects, output: Path) -> tuple[dict[str, str], list[str]]:
    """Each stored file by its path, and notes on what was left out."""
    kept, left = {}, []
    paths = sorted(_paths(output), key=lambda path: -os.lstat(output / path).st_mtime_ns)
    for path in paths[:_COUNT_MAX]:
        try:
            with files.open_inside(output, path) as file:
                kept[path] = objects.put_file(file)
        except OSError as error:
            if os.path.isfile(output / path) and not os.path.islink(output / path):
                left.append(f"The output {path} was not kept: {error.strerror}.")
            else:
                left.append(f"The output {path} is a link or no plain file, so it was not kept.")
    if len(paths) > _COUNT_MAX:
        left.append(f"Of {len(paths):,} outputs, only the newest {_COUNT_MAX} were kept.")
    return dict(sorted(kept.items())), left[-10:]


def _paths(output: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(output):
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        paths = (os.path.relpath(os.path.join(folder, name), output) for name in (*names, *links))
        yield from (path for path in paths if path.isprintable() and path not in _NOT_KEPT)


def lay_out(objects: Objects, artifacts: Mapping[str, str], folder: Path) -> None:
    """Copy them to `folder`, checking each against its hash first."""
    for path, ref in artifacts.items():
        if (found := objects.rehash(ref)) is None:
            raise Refusal(
                "not-found",
                f"the artifact {path} is no longer stored",
                "`openlab gc` frees the checkpoints of losing trials. Their scores still stand.",
                "Use another result, or train again from `openlab study checkout`.",
            )
        if found != ref:
            raise altered(f"the stored artifact {path} no longer has its hash")
    folder.mkdir(parents=True, exist_ok=True)
    for path, ref in artifacts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(objects.path(ref), folder / path)
