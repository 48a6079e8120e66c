"""Each metric as one loss for each row, so that one kind of interval and test serves them all.

A metric that is no plain mean (R², balanced accuracy, F1, AUC) is linearised: a row's loss is the
metric's own plus that row's influence on it. So the mean is exact, and has the metric's spread.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

_PROBABILITY_MIN = 1e-15


class Guess(NamedTuple):
    """Predictions. Classes are numbered from 0."""

    point: np.ndarray
    spread: np.ndarray | None = None  # A column for each quantile, or for each class.


class Truth(NamedTuple):
    y: np.ndarray
    scale: np.ndarray  # Of each row's series, for MASE.
    quantiles: np.ndarray


def _r2(truth: Truth, guess: Guess) -> np.ndarray:
    errors, spread = (truth.y - guess.point) ** 2, (truth.y - truth.y.mean()) ** 2
    if not spread.any():
        return np.full(len(errors), float(errors.any()))
    share = errors.mean() / spread.mean()
    return np.asarray(share + (errors - share * spread) / spread.mean())


def _pinballs(truth: Truth, guess: Guess) -> np.ndarray:
    assert guess.spread is not None
    over = truth.y[:, None] - guess.spread
    return np.asarray(np.maximum(truth.quantiles * over, (truth.quantiles - 1) * over))


def _crps(truth: Truth, guess: Guess) -> np.ndarray:
    """Twice the integral of the pinball loss, each quantile standing for the levels nearest it."""
    levels = truth.quantiles
    widths = np.diff([0, *(levels[1:] + levels[:-1]) / 2, 1])
    return np.asarray(2 * _pinballs(truth, guess) @ widths)


def _balanced_error(truth: Truth, guess: Guess) -> np.ndarray:
    y, wrong = np.unique(truth.y, return_inverse=True)[1], truth.y != guess.point
    sizes = np.bincount(y)
    rates = np.bincount(y, weights=wrong) / sizes
    return np.asarray(rates.mean() + (wrong - rates[y]) * len(y) / (len(sizes) * sizes[y]))


def _f1(truth: Truth, guess: Guess) -> np.ndarray:
    """Averaged over the classes that are there or were predicted."""
    both = np.unique(np.concatenate([truth.y, guess.point]), return_inverse=True)[1]
    (y, said), sizes = np.split(both, 2), np.bincount(both)
    right = y == said
    scores = 2 * np.bincount(y, weights=right, minlength=len(sizes)) / sizes
    influence = (2 * right - scores[y]) / sizes[y] - scores[said] / sizes[said]
    return np.asarray(1 - scores.mean() - influence * len(y) / len(sizes))


def _chance_of_truth(truth: Truth, guess: Guess) -> np.ndarray:
    assert guess.spread is not None
    return np.asarray(guess.spread[np.arange(len(truth.y)), truth.y])


def _brier(truth: Truth, guess: Guess) -> np.ndarray:
    """Halved, so that for two classes it is the usual squared error of one probability."""
    assert guess.spread is not None
    return np.asarray(((guess.spread**2).sum(axis=1) + 1) / 2 - _chance_of_truth(truth, guess))


def _auc(truth: Truth, guess: Guess) -> np.ndarray:
    """Each class against the rest, averaged. A row's influence is DeLong's placement."""
    assert guess.spread is not None
    classes, total = np.unique(truth.y), np.zeros(len(truth.y))
    if len(classes) < 2:
        return total + 0.5
    for each in classes:
        chance, is_in = pd.Series(guess.spread[:, each]), truth.y == each
        own = np.where(is_in, is_in.sum(), (~is_in).sum())
        beaten = (chance.rank() - chance.groupby(is_in).rank()).to_numpy() / (len(own) - own)
        placement = np.where(is_in, beaten, 1 - beaten)
        auc = placement[is_in].mean()
        total += auc + (placement - auc) * len(own) / own
    return 1 - total / len(classes)


LOSSES: dict[str, Callable[[Truth, Guess], np.ndarray]] = {
    "mae": lambda truth, guess: abs(truth.y - guess.point),
    "rmse": lambda truth, guess: (truth.y - guess.point) ** 2,
    "r2": _r2,
    "mase": lambda truth, guess: abs(truth.y - guess.point) / truth.scale,
    "pinball": lambda truth, guess: _pinballs(truth, guess).mean(axis=1),
    "crps": _crps,
    "accuracy": lambda truth, guess: (truth.y != guess.point).astype(float),
    "balanced_accuracy": _balanced_error,
    "f1": _f1,
    "log_loss": lambda truth, guess: -np.log(_chance_of_truth(truth, guess).clip(_PROBABILITY_MIN)),
    "brier": _brier,
    "auc": _auc,
    "loss": lambda truth, guess: guess.point,  # An evaluator has already made it a value a row.
    "score": lambda truth, guess: -guess.point,
}
