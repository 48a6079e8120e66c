from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from openlab.cli.render.text import count


def page(data: dict[str, Any]) -> Iterator[str]:
    yield f"Wrote {data['file']}, from {count(data['nodes'], 'node')}. It opens with no network."
