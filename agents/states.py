"""An agent's states, and the moves between them."""

from __future__ import annotations

from typing import Final, Literal

from openlab.errors import Refusal

State = Literal[
    "starting", "running", "idle", "paused", "waiting", "done", "stopped", "exhausted", "failed"
]
Ending = Literal["done", "stopped", "exhausted", "failed"]

ENDED: Final[frozenset[State]] = frozenset({"done", "stopped", "exhausted", "failed"})
_CUT_SHORT: Final = ENDED - {"done"}

MOVES: Final[dict[State, frozenset[State]]] = {
    "starting": _CUT_SHORT | {"starting", "running", "waiting", "paused"},
    "running": ENDED | {"idle", "waiting", "paused"},
    "idle": ENDED | {"starting", "running", "waiting", "paused"},
    "waiting": ENDED | {"starting", "running", "idle", "paused"},
    "paused": ENDED | {"starting", "running", "idle", "waiting"},
    "exhausted": frozenset({"waiting"}),  # Its budget is raised.
    "done": frozenset({"waiting"}),  # That of an agent below it is.
    "stopped": frozenset(),
    "failed": frozenset(),
}


def check_move(agent: str, old: State, new: State) -> None:
    if new not in MOVES[old]:
        raise Refusal(
            "not-allowed",
            f"{agent} is {old}, and cannot become {new}",
            "Its state is unchanged.",
            "See where it stands with `openlab agent list`.",
        )
