"""`--set KEY=VALUE`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from openlab.errors import usage
from openlab.studies.plans.plan import as_json


def parse(words: Iterable[str]) -> dict[str, Any]:
    """Each value is TOML, or else text: a shell will have eaten its quotes."""
    params = {}
    for word in words:
        key, equals, text = (part.strip() for part in word.partition("="))
        if not key or not equals:
            raise usage(f"--set {word} is not KEY=VALUE", "Write it as in --set alpha=0.5.")
        try:
            params[key] = as_json(tomlkit.value(text).unwrap())
        except (TOMLKitError, ValueError, RecursionError):
            params[key] = text
    return params


def word(key: str, value: Any) -> str:
    """The inverse of `parse`, for one parameter."""
    holder = tomlkit.array()  # Inside an array, a table is written on one line.
    holder.append(value)
    return f"{key}={holder.as_string()[1:-1]}"
