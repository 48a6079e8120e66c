"""How often simulated nights are `supported`, beside what is promised."""

from bench.measure import Comparison
from tests.support import searches

_NIGHTS = 1000


def run():
    for world in searches.WORLDS:
        for searcher in (*searches.SEARCHERS, "claiming"):
            for trials in (20, 100, 1000):
                share = searches.false_share(world, searcher, trials, _NIGHTS)
                what = f"{world}, {searcher}, {trials} trials: noise supported / promised"
                yield Comparison(what, 100 * share, 5, "%", at_most=1)
        for metric in ("rmse", "mae"):
            share = searches.found_share(world, metric, _NIGHTS)
            what = f"{world}, {metric}: the detectable gain found / promised"
            yield Comparison(what, 100 * share, 80, "%", at_least=0.9, at_most=1.15)
    for gains in searches.AWKWARD:
        share = searches.awkward_share(gains, 10 * _NIGHTS)
        yield Comparison(f"{gains}: noise supported / promised", 100 * share, 5, "%", at_most=1)
