"""Finds the metric that a competition's description names."""

from __future__ import annotations

import re

from openlab.errors import usage
from openlab.studies.statistics.metrics import METRICS

_SPELLINGS = {
    "auc": r"(roc )?auc|auroc|area under (the )?(roc|receiver operating characteristic)",
    "log_loss": r"log(arithmic)? ?loss|cross entropy",
    "brier": r"brier",
    "balanced_accuracy": r"balanced accuracy",
    "accuracy": r"accuracy",
    "f1": r"macro (averaged )?f1?|f1 (score )?macro",
    "rmse": r"r?mse|(root )?mean squared? error",
    "mae": r"mae|mean absolute error",
    "r2": r"r ?\^?2|r²|r squared|coefficient of determination",
    # Openlab has none of these, and must not take a passing mention of another for the metric.
    "": r"rmsle|(root )?mean squared? log(arithmic)? error|log of the mean absolute error"
    r"|(rmse|(root )?mean squared? error( \(rmse\))?) between the log(arithm)?s?"
    r"|(pr|weighted|partial) auc|weighted accuracy"
    r"|weighted (\w+ ){0,3}log(arithmic)? ?loss|top \d+ accuracy|f[12]|f (score|beta)|kappa"
    r"|average precision|map ?@ ?\d+|s?mape|spearman|pearson|matthews|gini|jaccard|dice",
}
# From a heading, in any of Markdown's styles, to the next one.
_SECTION = re.compile(
    r"^[#* ]*(?:evaluation|metric)[\w ]{0,12}[*: ]*\n(.*?\w.*?)(?=^#|\Z)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)


def metric_of(description: str) -> str:
    """The first that its section on evaluation names. With no such section, the only one."""
    section = _SECTION.search(description)
    named = _named(section[1]) if section else _named(description)
    if named and named[0][0] and (section or len({metric for metric, _ in named}) == 1):
        return named[0][0]
    if not named:
        what = "names no metric that Openlab knows"
    elif named[0][0]:
        what = "names several metrics"
    else:
        what = f"names a metric that Openlab does not have ({named[0][1]!r})"
    raise usage(
        f"description.md {what}",
        f"Give the nearest as --metric: {', '.join(m for m in METRICS if m in _SPELLINGS)}.",
    )


def _named(text: str) -> list[tuple[str, str]]:
    """Each metric with its words, in order. Of those that overlap, the longest."""
    text = re.sub(r"\]\([^)]*\)", "", text.lower())  # The addresses of links.
    text = re.sub(r"[\s*_\[-]+", " ", text)
    found = [
        (match.start(), -match.end(), metric, match[0])
        for metric, spelling in _SPELLINGS.items()
        for match in re.finditer(rf"\b(?:{spelling})\b", text)
    ]
    named, reached = [], 0
    for start, minus_end, metric, words in sorted(found):
        if start >= reached:
            named.append((metric, words))
            reached = -minus_end
    return named
