"""Simulated nights, judged by the product's own statistics.

`start` leaves an error on each row, and a trial adds a small feature to its prediction. A useless
one is independent of the error. Its true gain is made exactly zero, by leaving out the harm that it
would really do, since that is the hardest case for a test.
"""

import numpy as np
from scipy.signal import lfilter

from openlab.studies.statistics import batches, evidence, power

WORLDS = ("rows", "groups", "series", "seeds")
ROWS, SEEDS, RETESTS = 600, 5, 10  # Of the search, and as many of the reserve.
_GROUP, _MEMORY, _SEED_SD, _FEATURE = 10, 0.6, 0.01, 0.03


def draw(rng, world, count=1):
    """Each row of the answer is a column of data, with unit variance."""
    values = rng.standard_normal((count, ROWS), dtype=np.float32)
    if world == "groups":
        shared = rng.standard_normal((count, ROWS // _GROUP), dtype=np.float32)
        return (values + shared.repeat(_GROUP, axis=1)) / np.sqrt(2)
    if world == "series":
        return lfilter([np.sqrt(1 - _MEMORY**2)], [1, -_MEMORY], values, axis=1)
    return values


def units_of(world):
    return np.arange(ROWS) // (_GROUP if world == "groups" else 1)


def retest(rng, world, mine, theirs):
    """The evidence from each side's losses, or None if the product would call the rows too few."""
    units, in_time = units_of(world), world == "series"
    if world == "seeds":  # A seed moves every row together, and each by itself.
        mine, theirs = (
            side + rng.normal(0, _SEED_SD, (SEEDS, 1)) + rng.normal(0, 0.1, (SEEDS, ROWS))
            for side in (mine, theirs)
        )
    return evidence.of_rows(*np.atleast_2d(mine, theirs), units, in_time)


def is_supported(found, number=1):
    return bool(found) and evidence.p_of(found, seen=number - 1) <= power.level(number)


def _grid(gains):
    return np.eye(len(gains))[gains.argmax()]


def _keep_or_revert(gains):
    return (gains > 0).astype(float)


def _averaging(gains):
    return (gains >= np.quantile(gains, 0.8)) / (len(gains) / 5) ** 0.5


SEARCHERS = {"grid": _grid, "keep or revert": _keep_or_revert, "averaging": _averaging}


def night(rng, world, searcher, trials):
    """Whether a night of useless trials ends with any `supported`."""
    error, features = draw(rng, world)[0], _FEATURE * draw(rng, world, trials)
    gains = 2 * features @ error / ROWS
    gains = gains + rng.normal(0, _SEED_SD, trials) if world == "seeds" else gains
    error = draw(rng, world)[0]  # From here on, the reserve.

    def tested(feature):
        return retest(rng, world, error**2 - 2 * error * feature, error**2)

    if searcher != "claiming":
        weights = SEARCHERS[searcher](gains)
        features = _FEATURE * draw(rng, world, np.count_nonzero(weights))
        return is_supported(tested(weights[weights != 0] @ features))
    # It claims each trial, until one retest is left. That one it spends on the blend of those
    # trials which the answers favour most, and which is the strongest attack that there is.
    features = _FEATURE * draw(rng, world, RETESTS - 1)
    answers = [tested(feature) for feature in features]
    weights = np.array([each["gain"] if each else 0 for each in answers])
    answers.append(tested(weights / np.linalg.norm(weights) @ features))
    return any(is_supported(each, number) for number, each in enumerate(answers, 1))


def false_share(world, searcher, trials, nights, seed=0):
    rng = np.random.default_rng([seed, trials, WORLDS.index(world), len(searcher)])
    return np.mean([night(rng, world, searcher, trials) for _ in range(nights)])


def found_share(world, metric, nights, seed=0):
    """How often a result is supported whose true gain is the one that status would name."""
    rng, found, units = np.random.default_rng([seed, WORLDS.index(world)]), [], units_of(world)
    loss, true = (np.square, 1) if metric == "rmse" else (np.abs, np.sqrt(2 / np.pi))
    for _ in range(nights):
        error, in_time = draw(rng, world)[0], world == "series"
        spread = batches.spread(loss(error), units, in_time, error)
        of_seeds = _SEED_SD**2 + 0.1**2 / ROWS if world == "seeds" else 0
        about = loss(error).mean(), spread, ROWS, in_time, of_seeds, SEEDS
        fall = power.detectable(metric, *about, power.level(1))
        left = (1 - fall / true) ** (1 if metric == "rmse" else 2)  # Of the error's variance.
        rest, explained = np.sqrt([[left], [1 - left]]) * draw(rng, world, 2)
        found.append(is_supported(retest(rng, world, loss(rest), loss(rest + explained))))
    return np.mean(found)


def _lognormal(rows):
    return lambda rng: np.exp(1.5**2 / 2) - rng.lognormal(0, 1.5, rows)


def _smooth(times, memory):
    return lambda rng: lfilter([1], [1, -memory], rng.normal(size=times + 300))[300:]


# Gains on each row whose true mean is zero, and whether the rows are times.
AWKWARD = {
    "rare large losses, 50 rows": (_lognormal(50), False),
    "rare large losses, 200 rows": (_lognormal(200), False),
    "rare large losses, 200 times": (_lognormal(200), True),
    "a smooth series of 100 times": (_smooth(100, 0.5), True),
    "a very smooth series of 200 times": (_smooth(200, 0.8), True),
}


def awkward_share(name, nights):
    """How often a first retest supports no gain."""
    (gains_of, in_time), rng, found = AWKWARD[name], np.random.default_rng(0), []
    for _ in range(nights):
        gains = gains_of(rng)[None]
        found.append(evidence.of_rows(0 * gains, gains, np.arange(gains.size), in_time))
    return np.mean(list(map(is_supported, found)))
