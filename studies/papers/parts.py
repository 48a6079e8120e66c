"""One file of a paper, with what it prints told apart from what only instructs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

# In prose, these stand where the source has a binding, a citation, or what is not printed.
BOUND, CITED, SILENT = "\ufffc", "\ufffb", "\x1f"
_ABBREVIATIONS = "".join(rf"(?<!\b{word})" for word in ("al", r"e\.g", r"i\.e", "vs", "cf", "Fig"))
_SENTENCE_END = re.compile(
    rf"""{_ABBREVIATIONS}[.!?]["'\u201d)*_}}]*\s+(?![\sa-z(\[{CITED}])
    | \n[ \t]*\n | \n(?=[ \t]*(?:[-*+|]\s|\#|\d+\.\s)) | (?m:^\#.*\n)""",
    re.VERBOSE,
)


class Span(NamedTuple):
    start: int
    end: int
    text: str = ""  # The binding, the key or the path that stands there.


class Problem(NamedTuple):
    file: str
    line: int
    code: str
    message: str
    fix: str


@dataclass
class Part:
    path: str  # From the paper's folder.
    source: str
    prose: str  # As long as the source, with every line where it is there.
    place: tuple[int, ...] = ()  # Of the commands that include it, for the document's order.
    uses: list[Span] = field(default_factory=list)
    citations: list[Span] = field(default_factory=list)
    includes: list[Span] = field(default_factory=list)
    images: list[Span] = field(default_factory=list)
    quotations: list[Span] = field(default_factory=list)
    comments: list[Span] = field(default_factory=list)
    formulas: list[Span] = field(default_factory=list)
    assets: list[Span] = field(default_factory=list)  # Style and bibliography files, if local.

    def cover(self, start: int, end: int, mark: str = SILENT) -> None:
        covered = re.sub("[^\n]", mark, self.prose[start:end])
        self.prose = self.prose[:start] + covered + self.prose[end:]

    def take(self, pattern: str, mark: str = SILENT) -> list[Span]:
        """Cover each match in the prose. A span's text is the first group that matched."""
        spans = []

        def covered(match: re.Match[str]) -> str:
            spans.append(Span(*match.span(), next(filter(None, match.groups()), "").strip()))
            return re.sub("[^\n]", mark, match[0])

        self.prose = re.sub(pattern, covered, self.prose)
        return spans

    def find(self, pattern: str) -> list[Span]:
        """Where each match has its last group, or else all of it."""
        found = re.finditer(pattern, self.prose)
        return [Span(*m.span(m.lastindex or 0), m[m.lastindex or 0]) for m in found]

    def sentences(self) -> Iterator[Span]:
        start = 0
        for end in (*(m.end() for m in _SENTENCE_END.finditer(self.prose)), len(self.prose)):
            yield Span(start, end, self.prose[start:end])
            start = end

    def problem(self, at: int, code: str, message: str, fix: str) -> Problem:
        return Problem(self.path, self.source.count("\n", 0, at) + 1, code, message, fix)

    def replaced(self, changes: list[Span]) -> str:
        """The source, with each span's text in its place."""
        pieces, at = [], 0
        for span in sorted(changes):
            pieces += [self.source[at : span.start], span.text]
            at = span.end
        return "".join([*pieces, self.source[at:]])
