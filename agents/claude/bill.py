"""Works out, from Claude Code's running totals, which requests have been billed.

The totals are exact, and are what is charged. They do not say which thread spent what, while the
stream gives each request's input but never its output. Together they tell when a request is over,
and roughly what it cost.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from openlab.agents.events import Metered, Settled
from openlab.budgets.prices import Tokens


def _count(usage: Mapping[str, Any], key: str) -> int:
    count = usage.get(key) or 0
    if type(count) is not int or not 0 <= count < 10**12:
        raise ValueError(f"{key} is no count")
    return count


def total_tokens(usage: Mapping[str, Any]) -> Tokens:
    for_an_hour = _count(usage, "cacheCreationEphemeral1hInputTokens")
    if not {"inputTokens", "outputTokens"} <= usage.keys():
        raise ValueError("the totals have no token counts")
    return Tokens(
        _count(usage, "inputTokens"),
        _count(usage, "outputTokens"),
        _count(usage, "cacheReadInputTokens"),
        max(_count(usage, "cacheCreationInputTokens") - for_an_hour, 0),
        for_an_hour,
    )


def request_tokens(usage: Mapping[str, Any]) -> Tokens:
    """A response's `usage`, as the Messages API and the transcripts give it."""
    for_an_hour = _count(usage.get("cache_creation") or {}, "ephemeral_1h_input_tokens")
    return Tokens(
        _count(usage, "input_tokens"),
        _count(usage, "output_tokens"),
        _count(usage, "cache_read_input_tokens"),
        max(_count(usage, "cache_creation_input_tokens") - for_an_hour, 0),
        for_an_hour,
    )


@dataclass
class Bill:
    _baseline: dict[str, Tokens] | None = None  # What a resumed session had spent before.
    _total: Tokens = field(default_factory=Tokens)
    _settled: Tokens = field(default_factory=Tokens)
    _seen: dict[str, tuple[str, Tokens]] = field(default_factory=dict)  # Answered, not yet settled.
    _last_message: dict[str, str] = field(default_factory=dict)
    _model: str = ""
    _checked: dict[str, tuple[str | None, int]] = field(default_factory=dict)

    def saw(self, thread: str, message: Mapping[str, Any]) -> None:
        """Note a block of a response, which may still be streaming."""
        if message["model"] != "<synthetic>" and self._last_message.get(thread) != message["id"]:
            self._last_message[thread], self._model = message["id"], str(message["model"])
            self._seen[thread] = (self._model, request_tokens(message["usage"])._replace(output=0))

    def is_kept(self, thread: str) -> bool:
        """Whether the totals have grown, if the thread has had a response since the last check."""
        message, total = self._checked.get(thread, (None, 0))
        self._checked[thread] = (self._last_message.get(thread), self._total.all_input)
        return message == self._last_message.get(thread) or total < self._total.all_input

    def is_paid(self, thread: str) -> bool:
        """Whether the thread has had a response since the last check, which the totals hold."""
        message = self._checked.get(thread, (None, 0))[0]
        return message != self._last_message.get(thread) and not self._seen

    def is_streaming(self, thread: str) -> bool:
        return thread in self._seen

    def read(self, by_model: Mapping[str, Any]) -> list[Metered | Settled]:
        totals = {str(model): total_tokens(usage) for model, usage in by_model.items()}
        if self._baseline is None:
            self._baseline = totals
        totals = {m: t.beyond(self._baseline.get(m, Tokens())) for m, t in totals.items()}
        self._total = Tokens(*map(sum, zip(Tokens(), *totals.values(), strict=True)))
        events: list[Metered | Settled] = [Metered(totals)]
        seen_input = sum(tokens.all_input for _, tokens in self._seen.values())
        if self._unsettled().all_input >= max(seen_input, 1):  # Some servers count only at the end.
            events += [self.settle(thread) for thread in list(self._seen)]
        return events

    def settle(self, thread: str, unseen: bool = False) -> Settled:
        """The thread's request is over. With `unseen`, it made one that the stream left out."""
        rest = self._unsettled()
        if thread in self._seen:
            share = -(-rest.output // len(self._seen))
            model, tokens = self._seen.pop(thread)
            tokens = tokens._replace(output=share)
        else:
            for _, others in self._seen.values():
                rest = rest.beyond(others)
            if not (unseen and rest.all_input):
                return Settled(thread)
            model, tokens = self._model, rest
        self._settled = self._settled.plus(tokens)
        return Settled(thread, model, tokens)

    def square(self) -> None:
        """Nothing is in flight, so whatever is unexplained was no thread's request."""
        self._settled = self._total

    def _unsettled(self) -> Tokens:
        return self._total.beyond(self._settled)
