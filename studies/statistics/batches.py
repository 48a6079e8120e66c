"""Intervals and tests on contiguous batches of rows, which hold up when neighbours correlate."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

INTERVAL_BATCHES = 10
TEST_BATCHES = 12  # 4,096 sign patterns, so all are tried and nothing is random.
ALPHA = 0.025  # One-sided.


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def sums(values: np.ndarray, units: np.ndarray, batches: int) -> np.ndarray:
    """Totals over runs of whole units. `units` numbers each row's time or group, in order."""
    rank = np.unique(units, return_inverse=True)[1]
    count = int(rank.max()) + 1
    return np.bincount(rank * min(batches, count) // count, weights=values)


def interval(values: np.ndarray, units: np.ndarray) -> Interval:
    """The mean, with a 95% t interval."""
    mean = float(values.mean())
    residuals = sums(values - mean, units, INTERVAL_BATCHES)
    batches = len(residuals)
    error = np.sqrt((residuals**2).sum() * batches / (batches - 1)) / len(values)
    margin = float(stdtrit(batches - 1, 0.975) * error)
    return Interval(mean, mean - margin, mean + margin)


def corrected_p(gains: np.ndarray, chosen: int) -> float:
    """How often the best of all these trials would look as good as `chosen`, if none had a gain.

    `gains` has a row of batch totals for each trial. This is max-t over sign flips. A flip leaves
    each row's sum of squares alone, so the normalised sum orders trials just as t does.
    """
    norms = np.sqrt((gains**2).sum(axis=1, keepdims=True))
    scaled = np.divide(gains, norms, out=np.zeros_like(gains), where=norms > 0)
    batches = gains.shape[1]
    signs = 1 - 2 * ((np.arange(1 << batches)[:, None] >> np.arange(batches)) & 1)
    best = (signs @ scaled.T).max(axis=1)
    return float((best >= scaled[chosen].sum() - 1e-12).mean())
