"""A paired test on rows and seeds that played no part in the search. Pure arithmetic.

A gain must stand out from two kinds of noise at once: other rows, and other seeds. Both are
measured from one table of losses, with a row for each seed and a column for each batch of units.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from openlab.studies.nodes import Evidence
from openlab.studies.statistics import batches, power
from openlab.studies.statistics.batches import Interval


def of_rows(
    mine: np.ndarray, theirs: np.ndarray, units: np.ndarray, in_time: bool, has_code: bool = True
) -> Evidence | None:
    """From each seed's row of losses. None if the rows are too few."""
    gains = theirs.mean(axis=0) - mine.mean(axis=0)
    if batches.are_too_few(gains, units, in_time):
        return None

    def totals(losses: np.ndarray) -> np.ndarray:
        return np.array([batches.sums(each, units, power.batches(in_time)) for each in losses])

    # Units show a rare large loss better than batches do. Only batches show a bad spell of times.
    centred = gains - gains.mean()
    counts = [len(units), *[power.batches(in_time)] * in_time]
    skew = min(_skew(batches.sums(centred, units, count)) for count in counts)
    sizes = totals(np.ones((1, len(units))))[0]
    return of(totals(mine), totals(theirs), sizes, has_code, skew)


def of(
    mine: np.ndarray,
    theirs: np.ndarray,
    sizes: np.ndarray,
    has_code: bool = True,
    skew: float | None = None,
) -> Evidence:
    """From both sides' totals, by seed and batch. A side that no seed changes has one row.

    Code that ignores its seed, beside code that does not, may be one lucky seed written into it. So
    it counts as one draw from the other side's spread, unless it is a baseline without code.
    """
    gains, size = theirs - mine, sizes.sum()
    seeds, count = gains.shape
    gain, by_seed = float(gains.mean(axis=0).sum() / size), gains.sum(axis=1) / size
    by_batch = gains.mean(axis=0) - gain * sizes
    of_units = float((by_batch**2).sum() * count / max(count - 1, 1) / size**2)
    of_seeds = shared = 0.0
    if seeds > 1:
        of_seeds = float(by_seed.var(ddof=1) / seeds)
        if count > 1:  # What differs by both seed and batch is in each of the two variances.
            rest = gains - gains.mean(axis=0) - np.outer(by_seed - gain, sizes)
            shared = float((rest**2).sum() / (seeds - 1) / (count - 1) * count / seeds / size**2)
        if len(mine) != len(theirs) and (has_code or len(mine) == 1):
            of_seeds *= seeds + 1
    variance = of_units + max(of_seeds - shared, 0)
    # Satterthwaite's degrees of freedom. They are too many just when a few seeds happen to agree,
    # so the seeds' share counts double.
    spread = of_units**2 / max(count - 1, 1) + (2 * of_seeds) ** 2 / max(seeds - 1, 1)
    freedom = max(variance**2 / spread, seeds - 1, 1) if spread else 1
    skew = (_skew(by_batch) if skew is None else skew) * (of_units / (variance or 1)) ** 1.5
    return {"gain": gain, "error": math.sqrt(variance), "freedom": freedom, "skew": skew}


def _skew(parts: np.ndarray) -> float:
    """Of the sum of these independent parts, whose mean is zero."""
    return float(((parts / (np.hypot.reduce(parts, initial=0.0) or 1)) ** 3).sum())


def interval(evidence: Evidence, margin: float = 0) -> Interval:
    """The gain beyond the margin, with its 95% interval."""
    gain = evidence["gain"] - margin
    half = float(stdtrit(evidence["freedom"], 0.975)) * evidence["error"]
    return Interval(gain, gain - half, gain + half)


def p_of(evidence: Evidence, margin: float = 0, seen: int = 0) -> float:
    """One-sided, for a gain beyond the margin, after `seen` other results' scores on these rows."""
    gain, error, skew = evidence["gain"] - margin, evidence["error"], 2 * evidence["skew"]
    if error <= 1e-12 * abs(gain) or not gain:
        return float(gain <= 0)
    t = gain / error
    # A few large losses among many small gains make t too large. Hall's transformation undoes that.
    # Where it would make t larger instead, it is not used. The skew is too small just when the rows
    # happen to lack the largest losses, so it counts double.
    t = min(t, t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6)
    p = float(stdtr(evidence["freedom"], -t))
    return power.after_seeing(-float(ndtri(max(p, 1e-300))), seen) if seen and t > 0 else p
