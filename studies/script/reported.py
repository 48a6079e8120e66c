"""The number that a script reports of itself. Nothing checks it, so its result is marked."""

from __future__ import annotations

import csv
import io
import json
import math
import statistics
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from openlab import files
from openlab.sandbox.compute.job import output_of
from openlab.studies.plans.plan import Plan
from openlab.studies.script.faults import Unusable

_BYTES_MAX = 32 << 20
_YAML_BYTES_MAX = 1 << 20


def read(plan: Plan, folder: Path, steps: int) -> float:
    """Raises `Unusable`."""
    pattern, _, key = str(plan.evaluation.metrics_from).rpartition("#")
    values = []
    for step in map(str, range(steps)):
        output = output_of(folder, step)
        try:
            name = min(path.name for path in (output / "reported").iterdir())
            text = files.decode(files.read_inside(output, f"reported/{name}", _BYTES_MAX))
        except (OSError, ValueError):
            fix = "Have it write that file below the project's top, or correct metrics_from."
            raise Unusable(f"wrote no plain file that matches {pattern}", fix) from None
        values.append(value(name, text, key))
    return statistics.fmean(values)


def value(name: str, text: str, key: str) -> float:
    """The last value of `key` in JSON, JSON lines, YAML or CSV. Dots reach into tables."""
    records = _records(name, text)
    found = [each for record in records if (each := _at(record, key)) not in (None, "", [])]
    if not found:
        keys = list(records[-1]) if records and isinstance(records[-1], dict) else []
        has = f" It has: {', '.join(map(str, keys[:20]))}." if keys else ""
        raise Unusable(f"wrote {name} with no {key}", f"Correct the key in metrics_from.{has}")
    last = found[-1][-1] if isinstance(found[-1], list) else found[-1]
    with suppress(TypeError, ValueError, OverflowError):
        number = float(last.replace(",", ".") if isinstance(last, str) else last)
        if math.isfinite(number) and not isinstance(last, bool):
            return number
    shown = repr(last)[:40] if isinstance(last, str | int | float) else "no number"
    raise Unusable(f"reported {shown} for {key}", "Have it report one finite number.")


def _records(name: str, text: str) -> list[Any]:
    if name.lower().endswith((".csv", ".tsv")):
        separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
        with suppress(csv.Error):
            lines = io.StringIO(text.lstrip())
            return list(csv.DictReader(lines, delimiter=separator, skipinitialspace=True))
    readers: list[Callable[[str], Any]] = [json.loads, _json_lines]
    for reader in readers + ([yaml.safe_load] if len(text) < _YAML_BYTES_MAX else []):
        with suppress(ValueError, RecursionError, yaml.YAMLError):
            whole = reader(text)
            return whole if isinstance(whole, list) else [whole]
    return []


def _json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.splitlines() if line.strip()]


def _at(record: Any, key: str) -> Any:
    if not isinstance(record, dict):
        return None
    first, _, rest = key.partition(".")
    return record[key] if key in record else _at(record.get(first), rest)
