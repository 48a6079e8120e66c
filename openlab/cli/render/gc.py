from __future__ import annotations

from openlab.cli.render import text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]


def listed(data: Json) -> list[str]:
    rows = [[text.size(c["bytes"]), f"the copy of {c['agent']}"] for c in data["copies"]]
    rows += [[text.size(c["bytes"]), f"{c['path']} of {c['result']}"] for c in data["checkpoints"]]
    return [f"This will free {text.size(data['bytes'])}:", *text.table(rows, "  ")]


def gc(data: Json) -> list[str]:
    later = ["A trial is running, so checkpoints are left for later."] * data["trials_running"]
    if data["freed"]:
        return [f"Freed {text.size(data['bytes'])}. Every trial's code and scores stay.", *later]
    if data["copies"] or data["checkpoints"]:
        return [*listed(data), "Nothing was freed yet.", *later]
    return ["There is nothing to free.", *later]
