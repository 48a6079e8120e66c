from __future__ import annotations


def completion(data: dict[str, str]) -> list[str]:
    return data["script"].split("\n")
