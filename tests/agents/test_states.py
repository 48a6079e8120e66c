from typing import get_args

import pytest

from openlab.agents.states import ENDED, MOVES, State, check_move
from openlab.errors import Refusal

LIVE = set(get_args(State)) - ENDED


def test_every_state_is_in_the_table_and_can_be_reached():
    reached, fresh = set(), {"starting"}
    while fresh:
        reached |= fresh
        fresh = {new for old in fresh for new in MOVES[old]} - reached
    assert reached == set(MOVES) == set(get_args(State))


def test_a_live_agent_can_always_be_paused_or_cut_short():
    for state in LIVE:
        assert {"paused", "stopped", "exhausted", "failed"} <= MOVES[state] | {state}


@pytest.mark.parametrize("old", sorted(ENDED))
def test_an_ended_agent_never_goes_straight_back_to_work(old):
    for new in {*LIVE, *ENDED} - ({"waiting"} if old in ("exhausted", "done") else set()):
        with pytest.raises(Refusal, match=f"is {old}, and cannot become {new}"):
            check_move("agent:0", old, new)
