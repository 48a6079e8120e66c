"""The report as one HTML file, which runs no script and fetches nothing."""

from __future__ import annotations

import base64
import html
from collections.abc import Sequence

from openlab.cli.render.text import harmless
from openlab.cli.report.blocks import Block, Code, Heading, Plot, Quote, Table, Words

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
:root { color-scheme: light dark; --line: #8885; --tint: #8881 }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: break-word }
h2 { margin-top: 2.2rem; border-bottom: 1px solid var(--line); font-size: 1.2rem }
h3 { font-size: 1rem; margin-bottom: 0 }
.scroll, pre { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .3rem 1.2rem .3rem 0; white-space: nowrap;
  border-bottom: 1px solid var(--line) }
td:last-child { white-space: normal; overflow-wrap: anywhere; min-width: 12rem }
pre { background: var(--tint); padding: .6rem .8rem; border-radius: 4px; font-size: .85rem }
blockquote { margin: .6rem 0; padding: .5rem .9rem; border-left: 4px solid #b58900;
  background: var(--tint); white-space: pre-wrap }
figure { margin: 0 } figcaption { font-size: .85rem; opacity: .75 } img { width: 100% }
.SUPPORTED, .added { color: light-dark(#17692f, #63d183) }
.REFUTED, .removed { color: light-dark(#b3261e, #ff8f87) }
.INCONCLUSIVE { color: light-dark(#805b00, #e3b341) }
"""
_DIFF = {"+": "added", "-": "removed"}


def document(blocks: Sequence[Block], title: str, svg: str) -> str:
    body = "\n".join(_element(block, svg) for block in blocks)
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{_plain(title)}</title>\n<style>{_STYLE}</style>\n<main>\n{body}\n</main>\n</html>\n"
    )


def _element(block: Block, svg: str) -> str:
    match block:
        case Heading(words, level):
            return f"<h{level}>{_plain(words)}</h{level}>"
        case Words(words, label):
            strong = f'<strong class="{_plain(label)}">{_plain(label)}</strong> ' if label else ""
            return f"<p>{strong}{_plain(words)}</p>"
        case Table(rows):
            lines = [_row(row, "td" if index else "th") for index, row in enumerate(rows)]
            return f'<div class="scroll"><table>{"".join(lines)}</table></div>'
        case Quote(words):
            quoted = "\n".join(map(_plain, words.strip().split("\n")))
            return f"<blockquote>{quoted}</blockquote>"
        case Code(code):
            return "<pre>" + "\n".join(_code_line(line) for line in code) + "</pre>"
        case Plot():
            source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
            caption = _plain(block.caption)
            image = f'<img alt="{caption}" src="{source}">'
            return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"


def _row(cells: Sequence[str], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{_plain(cell)}</{tag}>' for cell in cells)}</tr>"


def _code_line(line: str) -> str:
    words, kind = _plain(line.expandtabs(4)), _DIFF.get(line[:1])
    return f'<span class="{kind}">{words}</span>' if kind else words


def _plain(words: str) -> str:
    return html.escape(harmless(words))
