"""The plot, as SVG."""

from __future__ import annotations

import io
import itertools
import warnings

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from openlab.cli.render.text import harmless
from openlab.cli.report.blocks import Plot

_STYLE = {"text.parse_math": False, "text.usetex": False, "svg.hashsalt": "openlab", "font.size": 9}


def svg(plot: Plot) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.simplefilter("ignore")  # Of a letter that its font lacks.
        drawn = io.StringIO()
        _draw(plot).savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
    return drawn.getvalue()


def _draw(plot: Plot) -> Figure:
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes, (low, high) = figure.subplots(), plot.span()
    margin = (high - low) * 0.15
    floor, ceiling = low - margin, high + margin
    for index, branch in enumerate(plot.branches):
        colour = f"C{index % 10}"
        axes.plot([], [], "o", color=colour, label=harmless(branch))
        for trial, _, value, least, most in (p for p in plot.points if p.branch == branch):
            if value is None or not low <= value <= high:
                is_up = not plot.higher_is_better if value is None else value > high
                mark = "x" if value is None else "^" if is_up else "v"
                axes.plot(trial, ceiling if is_up else floor, mark, color=colour, clip_on=False)
                continue
            axes.plot(trial, value, "o", color=colour, zorder=3)
            if least is not None and most is not None:
                axes.vlines(trial, least, most, color=colour, alpha=0.35)
    trials = [point.trial for point in plot.points if point.value is not None]
    so_far = list(itertools.accumulate(plot.scores, max if plot.higher_is_better else min))
    axes.step(trials, so_far, where="post", color="black", linewidth=0.8, label="best so far")
    for (name, value), dashes in zip(plot.baselines.items(), itertools.cycle(("--", ":", "-."))):
        if low <= value <= high:
            axes.axhline(value, color="grey", linestyle=dashes, linewidth=1, label=name)
    if len(plot.scores) < len(plot.points):
        axes.plot([], [], "x", color="grey", label="failed")
    if any(not low <= score <= high for score in plot.scores):
        axes.plot(
            [], [], "v" if plot.higher_is_better else "^", color="grey", label="off the scale"
        )
    axes.set(xlabel="trial", ylabel=plot.metric, ylim=(floor, ceiling))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
