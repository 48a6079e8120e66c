from __future__ import annotations

from typing import Any

from openlab.cli.watch import screen


def watch(frame: dict[str, Any]) -> list[str]:
    return [line.plain.rstrip() for line in screen.whole(frame)]
