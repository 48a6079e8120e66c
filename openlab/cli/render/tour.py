from __future__ import annotations

from typing import Any


def tour(data: dict[str, Any]) -> list[str]:
    kept = f"Its workspace is {data['dir']}." if data["dir"] else "`--dir DIR` keeps its workspace."
    return [
        "",
        f"That was the main job, in {data['seconds']:.0f} seconds. {kept}",
        "For your own question and data, see docs/research-from-prompt.md.",
    ]
