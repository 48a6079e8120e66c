from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def show(data: dict[str, Any]) -> Iterator[str]:
    yield f"Open {data['url']}"
    yield f"On another machine, first: ssh -L {data['port']}:127.0.0.1:{data['port']} HOST"
    yield "Ctrl-C ends the page, and no agent."
