"""The report as Markdown, in which nobody's text is markup, a link or a formula."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from openlab.cli.render.text import harmless
from openlab.cli.report.blocks import Block, Code, Heading, Plot, Quote, Table, Words

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$#@]|:(?=//)|(?<=www)\.|^[-+=]")


def document(blocks: Sequence[Block], plot_file: str) -> str:
    return "\n\n".join("\n".join(_lines(block, plot_file)) for block in blocks) + "\n"


def _lines(block: Block, plot_file: str) -> Iterator[str]:
    match block:
        case Heading(words, level):
            yield f"{'#' * level} {_plain(words)}"
        case Words(words, label):
            yield f"**{label}** {_plain(words)}" if label else _plain(words)
        case Table(rows):
            head, *rest = ([_plain(cell) for cell in row] for row in rows)
            yield from (f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rest))
        case Quote(words):
            yield from (f"> {_plain(line)}  " for line in words.strip().split("\n"))
        case Code(lines, language):
            longest = max(map(len, re.findall("`+", "\n".join(lines))), default=0)
            fence = "`" * max(longest + 1, 3)
            yield from (fence + language, *(harmless(line.expandtabs(4)) for line in lines), fence)
        case Plot():
            yield f"![{_plain(block.caption)}]({quote(plot_file)})"


def _plain(words: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", harmless(words).strip())
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)
