"""Charges what one agent's process spends, and decides whether it can afford its next request."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

import trio

from openlab.agents.events import Gate, Settled
from openlab.budgets import prices
from openlab.budgets.accounts import Amount, Shortfall
from openlab.budgets.forecast import Forecast
from openlab.budgets.prices import Price, Tokens
from openlab.supervisor.charter import Charter
from openlab.supervisor.core import Supervisor
from openlab.supervisor.tree import Agent

_WARN_AT_REQUESTS = 3


class Decision(NamedTuple):
    verdict: Literal["go", "wait", "exhausted"]
    shortfall: Shortfall | None = None
    is_low: bool = False


class Meter:
    def __init__(
        self, supervisor: Supervisor, agent: Agent, charter: Charter, first: Amount
    ) -> None:
        self._supervisor, self._agent, self._charter = supervisor, agent, charter
        self.forecast = Forecast(first)
        self.unpriced: set[str] = set()
        self._charged: dict[str, Tokens] = {}  # Of the present process's totals.

    @property
    def in_flight(self) -> Collection[str]:
        return self._agent.account.holds.keys()

    async def take(self, totals: Mapping[str, Tokens]) -> None:
        for model, total in totals.items():
            charged = self._charged.get(model, Tokens())
            if any(more := total.beyond(charged)):
                self._book(self._agent, model, more, await self._price(model))
                self._charged[model] = charged.plus(more)

    async def settle(self, event: Settled, subagent: Agent | None) -> None:
        if event.tokens:
            price = await self._price(event.model)
            self.forecast.observe(event.thread, event.tokens, price, trio.current_time())
            if subagent:
                self._book(subagent, event.model, event.tokens, price)
        self._agent.account.holds.pop(event.thread, None)

    def decide(self, gate: Gate, stalled: Collection[str]) -> Decision:
        """Hold the request's likely cost if it can be covered. `stalled` threads wait at gates."""
        account = self._agent.account
        likely = self.forecast.next(gate.thread, trio.current_time())
        account.holds.pop(gate.thread, None)
        if (shortfall := account.shortfall(likely)) is None:
            is_low = account.shortfall(Amount(*(_WARN_AT_REQUESTS * n for n in likely))) is not None
            if any(likely):
                account.holds[gate.thread] = likely
            return Decision("go", is_low=is_low)
        part = Amount._fields.index(shortfall.part)
        stuck = sum(hold[part] for thread, hold in account.holds.items() if thread in stalled)
        # A request may cost less than is held for it, and a child may return some of its budget.
        may_free = shortfall.account.held(part) > stuck or self._agent.live_children()
        return Decision("wait" if may_free else "exhausted", shortfall)

    def write_off(self) -> None:
        """Charge requests that were cut off at their estimate, and mark them so."""
        agent = self._agent
        if agent.account.holds:
            estimated = Amount(*agent.charge.get("estimated", ()))
            for hold in agent.account.holds.values():
                estimated = estimated.plus(hold)
            agent.account.holds.clear()
            self._supervisor.note("charge", agent, {**agent.charge, "estimated": estimated[:2]})

    async def _price(self, model: str) -> Price:
        price = await self._charter.price(self._supervisor.workers, model)
        if price is None:
            self.unpriced.add(model)
        return price or prices.UNKNOWN

    def _book(self, agent: Agent, model: str, more: Tokens, price: Price) -> None:
        models = agent.charge.get("models", {})
        entry = {
            "tokens": agent.own_tokens().get(model, Tokens()).plus(more)._asdict(),
            "microusd": models.get(model, {}).get("microusd", 0) + price.cost(more).microusd,
            **({"unpriced": True} if model in self.unpriced else {}),
        }
        self._supervisor.note("charge", agent, {**agent.charge, "models": {**models, model: entry}})
