from __future__ import annotations

from typing import Any

from openlab.cli.render.init import changes


def remove(data: dict[str, Any]) -> list[str]:
    kept = "The record stays in .openlab/, with openlab.toml and your studies."
    return [*changes(data), *([kept] if data["record_kept"] else [])]
