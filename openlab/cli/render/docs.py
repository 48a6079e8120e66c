from __future__ import annotations


def docs(data: dict[str, str]) -> list[str]:
    return data["text"].splitlines()
