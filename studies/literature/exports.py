"""A review's evidence table, screening flow and bibliography, as files."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from openlab.studies.literature import references
from openlab.studies.literature.library import Library


def _inert(cell: object) -> object:
    """A spreadsheet would run a text that starts like a formula."""
    is_risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_risky else cell


def _csv(header: str, rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([header.split(), *([_inert(c) for c in row] for row in rows)])
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel garbles accents.


def _evidence(library: Library) -> Iterator[Sequence[object]]:
    for source in (each for each in library.sources if each.state != "excluded"):
        work = source.work
        for node in source.extractions:
            copy = library.record.get(node.data["source"])
            file = library.record.get(copy.data["pdf"]).data["file"]
            for name, value in (node.data["fields"] or {"": ""}).items():
                yield (
                    *(source.key, work.title, work.year, work.doi or work.arxiv, source.state),
                    *(name, value, node.data["page"], node.data["quote"]),
                    *(node.id, node.actor, file, copy.data["pdf_from"]),
                )


def _decisions(library: Library) -> Iterator[Sequence[object]]:
    for node in library.record.nodes("screening", library.name):
        source = library.source(node.data["source"])
        told = [node.data[key] for key in ("decision", "criterion", "reason")]
        yield source.id, source.work.title, *told, node.actor, node == source.decision


def _steps(library: Library) -> Iterator[Sequence[object]]:
    for step, count in library.flow().items():
        for detail, n in count.items() if isinstance(count, dict) else [("", count)]:
            yield step, detail, n


def files(library: Library) -> dict[str, bytes]:
    cited = {
        s.key: s.work
        for s in library.sources
        if s.state != "excluded" and (s.decision or s.extractions)
    }
    about = "key title year id state field value page quote extraction extracted_by pdf pdf_from"
    return {
        "evidence.csv": _csv(about, _evidence(library)),
        "screening.csv": _csv(
            "source title decision criterion reason by stands", _decisions(library)
        ),
        "flow.csv": _csv("step detail sources", _steps(library)),
        "references.bib": references.to_bibtex(cited).encode(),
    }
