"""Settles from a new study's data what its flags left open. It runs in a worker."""

from __future__ import annotations

import os
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from openlab.errors import usage
from openlab.studies.data import columns, folders, numbers, tables
from openlab.studies.data.timeline import Timeline
from openlab.studies.plans.plan import Data, known_encoding
from openlab.studies.plans.scaffold import Order, fill, require_direction, toml
from openlab.studies.statistics import metrics


def with_data(root: Path, name: str, order: Order, toy: str) -> tuple[Order, dict[str, str]]:
    """The order as its data settles it. With no data, also the package `toy`'s recipe."""
    folder, recipes = root / name, {}
    if order.data:
        order = _fit_to_data(order, path := Path(order.data))
        if order.labels:
            order = replace(order, labels=_as_seen_from(folder, root, Path(order.labels)))
        order = replace(order, source=f"file = {toml(_as_seen_from(folder, root, path))}")
    else:
        order = replace(_fit_to_toy(order), source='recipe = "recipes/toy.py"')
        recipes["recipes/toy.py"] = fill(toy, "toy.py", seed=zlib.crc32(name.encode()))
    require_direction(order)
    return order, recipes


def _fit_to_data(order: Order, path: Path) -> Order:
    try:
        known_encoding(order.encoding or "utf-8")
    except ValueError as error:
        fix = f"{str(error).capitalize()}."
        raise usage(f"there is no encoding named {order.encoding!r}", fix) from None
    named = [name for name in (order.target, order.time, order.group, *order.known) if name]
    if path.is_dir():
        labels = Path(order.labels) if order.labels else None
        order = order if labels or order.target else replace(order, target="label")
        table = folders.read(path, labels, order.target, named, order.sheet, order.encoding)[0]
        table.cells.pop(folders.PART, None)
    elif order.labels:
        raise usage("--labels goes with a folder of files", "Give that folder as --data.")
    else:
        table = tables.read(path, named, order.sheet, order.encoding)
    choices = columns.listed(table)
    if order.target is None:
        raise usage("--data needs --target, the column to predict", choices)
    time = order.time
    if order.kind.in_time and time is None:
        time = columns.likely_time(table)
        if time is None:
            raise usage("a temporal study needs --time, the column that orders its rows", choices)
    data = Data(**replace(order, time=time).about_data())
    columns.require(table, columns.named(data))
    target = table.cells[data.target]
    are_folders = path.is_dir() and not order.labels
    is_amount = numbers.are_most(target) and not numbers.is_id(target) and not are_folders
    if is_amount and not order.metric and numbers.may_be_codes(target):
        raise usage(
            f"{data.target} could hold classes or amounts: it writes one number in two ways, as "
            "1.1 and 1.10 do",
            "Say which: --metric accuracy keeps those apart, and --metric mae takes them as equal.",
        )
    metric = order.metric or ("mae" if is_amount else "accuracy")
    in_time, has_classes = order.kind.in_time, metrics.named(metric, None).for_classes
    frame = columns.typed(table, data, in_time, has_classes)
    season = Timeline.of(frame, time, data.group).season if in_time else None
    dates = order.dates or table.implied.get("dates")
    order = replace(order, time=time, metric=metric, season=season, dates=dates)
    return _as_in_the_file(order, table.respelt)


def _as_in_the_file(order: Order, respelt: Mapping[str, str]) -> Order:
    """Code sees the plan's names, and the person's own script knows only the file's."""
    target, time, group = (n and respelt.get(n, n) for n in (order.target, order.time, order.group))
    known = [respelt.get(name, name) for name in order.known]
    return replace(order, target=target, time=time, group=group, known=known)


def _fit_to_toy(order: Order) -> Order:
    if given := order.about_data():
        raise usage(f"--{min(given)} describes a table of yours", "Add --data FILE.")
    time = "date" if order.kind.in_time else None
    return replace(order, target="y", time=time, metric=order.metric or "mae")


def _as_seen_from(folder: Path, root: Path, path: Path) -> str:
    """Relative inside the workspace, so that the workspace can be moved."""
    return os.path.relpath(path, folder) if path.is_relative_to(root) else str(path)
