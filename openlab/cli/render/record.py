from __future__ import annotations

from typing import Any

from openlab.cli.render import text


def accept(data: dict[str, Any]) -> list[str]:
    return [f"Recorded {data['rewind']}. Work can go on.", *text.trust_warnings(data)]
