from __future__ import annotations


def notify(data: dict[str, list[str]]) -> list[str]:
    return [f"Sent a test through the {' and the '.join(data['sent'])}."]
