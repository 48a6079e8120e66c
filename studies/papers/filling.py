"""What both formats do alike when they fill a paper in."""

from __future__ import annotations

from openlab.studies.papers import pieces
from openlab.studies.papers.checking import Paper
from openlab.studies.papers.pieces import Number, Words


def admissions(paper: Paper) -> dict[tuple[str, int], str]:
    """What to add at each result's first score, by file and place: how it was got."""

    def order(path: str, at: int) -> tuple[bool, tuple[int, ...]]:
        part = paper.manuscript.parts[path]
        return at < part.source.find("\\begin{document}"), (*part.place, at)  # Macros come last.

    uses = ((path, use) for path, each in paper.uses.items() for use in each)
    first: dict[str, tuple[tuple[str, int], str]] = {}
    for path, use in sorted(uses, key=lambda each: order(each[0], each[1].span.start)):
        piece, result = use.piece, use.binding.result
        if result and piece.picked_from and isinstance(piece, Number | Words):
            told = "as its code reported it" if result.data.get("reported") else ""
            if said := ", ".join(filter(None, (told, pieces.selection(piece)))):
                first.setdefault(result.id, ((path, use.span.start), f" ({said})"))
    return dict(first.values())
