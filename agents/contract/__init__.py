"""What an agent is told about working in a workspace. `openlab docs` prints it."""

from __future__ import annotations

from pathlib import Path


def start() -> str:
    return Path(__file__).with_name("start.md").read_text(encoding="utf-8")


def whole() -> str:
    return f"{start()}\n{Path(__file__).with_name('rest.md').read_text(encoding='utf-8')}"
