import random

import pytest

from openlab.budgets import prices
from openlab.budgets.accounts import Account, Amount, Cap, microusd, usd
from openlab.budgets.forecast import CACHE_LIFE_S, Forecast
from openlab.budgets.prices import Price, Tokens

A_MICRODOLLAR_A_TOKEN = Price({0: Tokens(1_000_000, 1_000_000, 100_000, 1_000_000, 1_000_000)})


def close(account):
    for child in account.children:
        close(child)
    account.close()


@pytest.mark.parametrize("seed", range(100))
def test_money_is_conserved_and_no_cap_is_passed(seed):
    rng, paid = random.Random(seed), Amount()
    root = Account("root", Cap(10_000, 10_000, 30))
    accounts = [root]
    for step in range(300):
        account = rng.choice([each for each in accounts if each.is_open])
        move = rng.random()
        if move < 0.15:
            cap = Cap(*(rng.choice([None, rng.randrange(top // 3)]) for top in root.cap))
            if account.shortfall(cap) is None:
                accounts.append(Account(str(step), cap, account))
        elif move < 0.55:
            likely = Amount(rng.randrange(400), rng.randrange(400), rng.randrange(2))
            if account.shortfall(likely) is None:
                account.holds[str(step)] = likely
        elif move < 0.95 and account.holds:
            held = account.holds.pop(rng.choice(list(account.holds)))
            cost = Amount(*(rng.randint(0, most) for most in held))
            account.charge(cost)
            paid = paid.plus(cost)
        elif move >= 0.95 and account is not root:
            close(account)
        assert root.spent == paid
        for each in accounts:
            below = [child.spent for child in each.children]
            assert each.spent == tuple(map(sum, zip(each.own, *below, strict=True)))
            for part, cap in enumerate(each.cap):
                assert cap is None or each.spent[part] <= each.committed(part) <= cap
    for child in root.children:
        close(child)
    root.holds.clear()
    assert sum(paid) > 0
    assert [root.left(part)[0] + paid[part] for part in range(3)] == list(root.cap)


def test_a_reservation_is_the_childs_alone_until_it_ends():
    lead = Account("lead", Cap(100))
    child = Account("child", Cap(70), lead)
    assert lead.shortfall(Amount(31)).left == 30 and child.shortfall(Amount(70)) is None
    child.charge(Amount(20))
    child.close()
    assert lead.shortfall(Amount(80)) is None and lead.shortfall(Amount(81))


def test_one_childs_overrun_is_not_added_to_by_its_sibling():
    lead = Account("lead", Cap(100))
    one, other = Account("one", Cap(50), lead), Account("other", Cap(50), lead)
    one.charge(Amount(80))
    assert other.shortfall(Amount(20)) is None
    assert other.shortfall(Amount(21)).account is lead


@pytest.mark.parametrize("growth", [0, 1, 40, 100])
def test_the_forecast_covers_every_request_of_a_steady_series(growth):
    forecast = Forecast(Amount(100, 100))
    for step in range(20):
        cost = 100 + growth * step
        likely = forecast.next("main", 0).microusd
        assert likely >= cost and (step < 2 or likely == cost)
        forecast.observe("main", Tokens(input=cost), A_MICRODOLLAR_A_TOKEN, 0)


def test_the_forecast_expects_a_cold_cache_after_a_long_wait():
    forecast = Forecast(Amount())
    for _ in range(2):
        forecast.observe("main", Tokens(cache_read=1000), A_MICRODOLLAR_A_TOKEN, 0)
    assert forecast.next("main", 1).microusd == 100
    assert forecast.next("main", CACHE_LIFE_S + 1).microusd == 1000


def test_prices_come_from_the_library_with_their_tiers_and_are_never_a_silent_zero():
    sonnet = prices.from_library("claude-sonnet-4-5")
    assert sonnet.cost(Tokens(input=1000, output=100, cache_read=1000)) == Amount(4800, 2100)
    assert sonnet.cost(Tokens(input=300_000)).microusd == 1_800_000
    assert prices.from_library("nobodys-model") is None
    assert prices.at_hand("claude-haiku-5-5[1m]", {}).cost(Tokens(cache_read=1)).microusd == 1


def test_dollars_are_exact():
    assert microusd(0.1) + microusd(0.2) == microusd(0.3)
    assert [usd(0), usd(1_500_000), usd(42)] == ["$0.00", "$1.50", "$0.000042"]
