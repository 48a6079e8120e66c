"""Markdown as HTML, in which what its author wrote as HTML stays text."""

from __future__ import annotations

from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.token import Token

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def as_html(text: str, vet: Callable[[Token], None]) -> str:
    """`vet` is given each link and picture, and changes or removes its address."""
    tokens = _MARKDOWN.parse(text)
    for token in (each for block in tokens for each in (block, *(block.children or ()))):
        if alignment := token.attrs.pop("style", None):  # A page's policy allows no inline style.
            token.attrs["class"] = str(alignment).removeprefix("text-align:")
        if token.type in ("link_open", "image"):
            vet(token)
    return str(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))
