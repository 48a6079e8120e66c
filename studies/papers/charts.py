"""Draws a chart."""

from __future__ import annotations

import io
from typing import Any

from openlab.studies.papers.pieces import Chart

_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "pdf.fonttype": 42,
    "svg.hashsalt": "openlab",
}


def drawn(chart: Chart, form: str) -> bytes:
    """As `svg` or `pdf`. The same chart gives the same bytes."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        figure = Figure((4.6, min(0.8 + 0.26 * len(chart.scores), 7.5)), layout="constrained")
        axes = figure.subplots()
        for row, (_, score) in enumerate(chart.scores):
            colour = "#6b7280" if score.baseline else "#1d4ed8"
            if score.ends:
                axes.plot(score.ends, (row, row), color=colour, linewidth=1.2)
            axes.plot(score.value, row, "o", color=colour, markersize=4)
        axes.set_yticks(range(len(chart.scores)), [name[:30] for name, _ in chart.scores])
        axes.set(xlabel=chart.axis, ylim=(len(chart.scores) - 0.4, -0.6))
        axes.spines[["top", "right"]].set_visible(False)
        file = io.BytesIO()
        figure.savefig(
            file, format=form, metadata={"Date" if form == "svg" else "CreationDate": None}
        )
    return file.getvalue()
