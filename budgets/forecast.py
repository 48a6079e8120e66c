"""The likely cost of an agent's next model request."""

from __future__ import annotations

from dataclasses import dataclass, field

from openlab.budgets.accounts import Amount
from openlab.budgets.prices import Price, Tokens

FIRST_OUTPUT_TOKENS = 500
CACHE_LIFE_S = 300


def floor(price: Price, input_tokens: int) -> Amount:
    """What is reserved for a first request, which fills the prompt cache."""
    return price.cost(Tokens(output=FIRST_OUTPUT_TOKENS, cache_write=input_tokens))


def larger(one: Amount, other: Amount) -> Amount:
    return Amount(*map(max, one, other))


@dataclass(frozen=True)
class _Request:
    cost: Amount
    growth: Amount
    uncached: Amount  # What it would have cost with nothing in the prompt cache.
    at_s: float


@dataclass
class Forecast:
    """The costliest request so far plus the last growth, where a thread is one conversation.

    Until a second request shows the growth, it is taken to be as large as the first request.
    """

    first: Amount  # An estimate, until the first request is seen.
    _costliest: Amount = field(default_factory=Amount)
    _latest: _Request | None = None
    _threads: dict[str, _Request] = field(default_factory=dict)

    def observe(self, thread: str, tokens: Tokens, price: Price, now_s: float) -> None:
        cost = price.cost(tokens)
        before = self._threads.get(thread, self._latest)
        if before is None:
            self.first = growth = cost
        else:
            growth = Amount(*(max(a - b, 0) for a, b in zip(cost, before.cost, strict=True)))
        missed = tokens._replace(cache_read=0, cache_write=tokens.cache_write + tokens.cache_read)
        self._latest = self._threads[thread] = _Request(cost, growth, price.cost(missed), now_s)
        self._costliest = larger(self._costliest, cost)

    def forget(self, thread: str) -> None:
        self._threads.pop(thread, None)

    def next(self, thread: str, now_s: float) -> Amount:
        last = self._threads.get(thread, self._latest)
        if last is None:
            return self.first
        cold = now_s - last.at_s > CACHE_LIFE_S  # A lead that slept pays for its history again.
        return larger(self._costliest, last.uncached if cold else last.cost).plus(last.growth)
