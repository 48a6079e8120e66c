"""Whole nights in simulation. `./dev bench verdicts` runs many more, and longer ones."""

import numpy as np
import pytest
from scipy import stats

from openlab.studies.statistics import evidence, power
from tests.support import searches


@pytest.mark.parametrize("searcher", [*searches.SEARCHERS, "claiming"])
def test_noise_is_supported_at_most_one_night_in_twenty(searcher):
    nights = {20: 100, 100: 40, 1000: 5}
    found = [
        searches.false_share(world, searcher, trials, count) * count
        for world in searches.WORLDS
        for trials, count in nights.items()
    ]
    assert sum(found) <= 0.05 * len(searches.WORLDS) * sum(nights.values())


@pytest.mark.parametrize("gains", searches.AWKWARD)
def test_rare_large_losses_and_smooth_series_do_not_pass_for_gains(gains):
    assert searches.awkward_share(gains, 1000) < 0.04


def test_the_blend_would_get_through_if_seen_scores_were_not_paid_for(monkeypatch):
    monkeypatch.setattr(power, "after_seeing", lambda z, seen: stats.norm.sf(z))
    assert searches.false_share("rows", "claiming", 20, 200) > 0.1


@pytest.mark.parametrize("world", searches.WORLDS)
@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_the_detectable_gain_is_found_about_four_times_in_five(world, metric):
    assert 0.7 < searches.found_share(world, metric, 200) < 0.95


def test_the_levels_add_up_to_under_five_percent_and_can_be_reached():
    assert sum(map(power.level, range(1, 10_000))) < 0.05
    gains = 1 + np.random.default_rng(0).normal(0, 0.1, (1, 12))
    found = evidence.of(np.zeros((1, 12)), gains, np.ones(12))
    assert evidence.p_of(found, seen=99) > power.level(100) > evidence.p_of(found)


def test_seen_scores_are_paid_for_by_the_chi_squared_law():
    for z, seen in ((2.0, 1), (3.0, 2), (4.5, 7), (6.0, 30)):
        wanted = (stats.chi2.sf(z * z, seen) + stats.chi2.sf(z * z, seen + 1)) / 2
        assert power.after_seeing(z, seen) == pytest.approx(wanted)


def test_code_that_ignores_its_seed_counts_as_one_draw_from_the_other_side():
    """Its author may have written a lucky seed into it."""
    rng, supported = np.random.default_rng(0), 0
    for _ in range(1000):
        fixed, varying = rng.normal(size=(1, 1)), rng.normal(size=(5, 1))
        supported += evidence.p_of(evidence.of(fixed, varying, np.ones(1))) <= 0.025
    assert 10 < supported < 40
