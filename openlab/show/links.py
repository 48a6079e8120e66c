"""Addresses of views. Templates make none themselves."""

from __future__ import annotations

from functools import lru_cache
from urllib.parse import quote, urlencode


class Links:
    is_shared = False  # Whether the page is for others than the person.

    def __init__(self, token: str) -> None:
        self._token = token

    def __call__(self, *parts: str, anchor: str = "", **query: object) -> str | None:
        """None where the view is not to be had."""
        given = tuple((key, str(value)) for key, value in query.items() if value not in (None, ""))
        return _address(parts, (*given, ("token", self._token)), anchor)

    def node(self, id_: str | None) -> str | None:
        return self("nodes", id_) if id_ else None

    def fit_to_show(self, text: str) -> str:
        return text


@lru_cache(4096)  # A large tree has hundreds, and is drawn again at every event.
def _address(parts: tuple[str, ...], query: tuple[tuple[str, str], ...], anchor: str) -> str:
    path = quote("/".join(parts), safe="/:", errors="replace")
    return f"/{path}?{urlencode(query)}{anchor and f'#{anchor}'}"
