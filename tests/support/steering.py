"""Ways to keep a scripted agent at a known point while a test steers it."""

import threading

from tests.support.lab import PATIENCE_S, until
from tests.support.messages_api import shell
from tests.support.scans import holding


def blocked(name="go"):
    """A tool call that lasts until the test calls `unblock`."""
    return shell(f"touch at-{name}; while [ ! -e {name} ]; do sleep 0.05; done")


def until_blocked(lab, agent, name="go"):
    until((lab.copy_of(agent) / f"at-{name}").exists, f"the tool call {name}")


def until_saved(lab, agent, text="at-go"):
    """A CLI saves its session a moment late, and a fork or a resume knows only what it has saved.
    A session that the person started is given as no `agent`."""
    home = lab.copy_of(agent).parent / "home" if agent else lab.home
    folders = home / ".claude/projects", home / ".codex/sessions"
    until(lambda: holding(text, *folders), f"the saved session to have {text}")


def unblock(lab, agent, name="go"):
    (lab.copy_of(agent) / name).touch()


def until_state(lab, agent, state):
    return until(lambda: (row := lab.agent(agent))["state"] == state and row, f"{agent} {state}")


def log_of(lab, agent, kind):
    entries = lab.call("agent logs", id=agent, last=500)["entries"]
    return [entry["text"] for entry in entries if entry["kind"] == kind]


class Slow:
    """A reply that stays in flight until the test lets it go."""

    def __init__(self):
        self.asked, self.go = threading.Event(), threading.Event()

    def __call__(self, reply):
        self.asked.set()
        assert self.go.wait(PATIENCE_S)
        return reply

    def until_asked(self):
        assert self.asked.wait(PATIENCE_S)
