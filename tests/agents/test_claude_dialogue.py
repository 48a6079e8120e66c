"""Orders of events that the real CLI gives only now and then."""

import json

import pytest

from openlab.agents import events as ev
from openlab.agents.claude.dialogue import ClaudeDialogue

RESULT = {"type": "result", "result": "Done."}
IDLE = {"type": "system", "subtype": "session_state_changed", "state": "idle"}


def feed(dialogue, *messages):
    return dialogue.feed("".join(f"{json.dumps(each)}\n" for each in messages).encode())


def answer_all(dialogue):
    """Answer each control request that waits, with totals of nothing."""
    success = {"subtype": "success", "response": {"session": {"model_usage": {}}}}
    asked = [json.loads(line)["request_id"] for line in dialogue.take_outgoing().splitlines()]
    answers = ({**success, "request_id": id_} for id_ in asked)
    return feed(dialogue, *({"type": "control_response", "response": each} for each in answers))


@pytest.fixture
def dialogue():
    answer_all(dialogue := ClaudeDialogue())
    return dialogue


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_failed_turn_frees_its_hold_unless_openlab_cut_it_off(dialogue, is_interrupted):
    if is_interrupted:
        dialogue.interrupt()
    feed(dialogue, {"type": "result", "is_error": True})
    freed = [] if is_interrupted else [ev.Settled(ev.MAIN)]
    assert answer_all(dialogue) == [ev.Metered({}), *freed]


@pytest.mark.parametrize("after_idle", [True, False])
def test_a_turns_end_is_no_rest_once_the_cli_has_taken_the_next_message(dialogue, after_idle):
    dialogue.prompt("message:1", "Your child has ended.")
    sent_as = json.loads(dialogue.take_outgoing())["uuid"]
    started = {"type": "command_lifecycle", "state": "started", "command_uuid": sent_as}
    ending = (IDLE, started) if after_idle else (started, IDLE)
    assert feed(dialogue, RESULT, *ending) == [ev.Delivered("message:1")]
    assert ev.Rested("Done.") not in answer_all(dialogue)

    feed(dialogue, {**RESULT, "result": "Noted."}, IDLE)
    assert answer_all(dialogue)[-1] == ev.Rested("Noted.")
