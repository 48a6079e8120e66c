"""The faults. Each waits until it has something to hit, and returns once it has hit it."""

import os
import random
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import psutil

from tests.support.lab import Lab, is_alive, kill, until
from tests.support.messages_api import Reply, say
from tests.support.storm.models import Models
from tests.support.storm.person import ask

_FAILURES = {
    "429": Reply(status=429, error={"type": "rate_limit_error"}),
    "529": Reply(status=529, error={"type": "overloaded_error"}),
    "cut stream": say("Never heard.").costing(is_cut=True),
}


def ours(word: str = "") -> list[psutil.Process]:
    """Live processes with that word. Only this storm's: it adopts every orphan that it causes."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if is_alive(process) and (not word or word in process.cmdline()):
                found.append(process)
    return found


class Faults:
    def __init__(self, lab: Lab, models: Models, seed: int, agents: list[str]) -> None:
        self.injected, self.kills = Counter[str](), Counter[str]()
        self._lab, self._models, self._agents = lab, models, agents
        self._seed = seed

    def inject(self, count: int) -> Iterator[str]:
        """From a deck that is shuffled whenever it runs out, so that every kind has its turn."""
        dealer, deck = random.Random(self._seed), list[str]()
        for _ in range(count):
            deck = deck or dealer.sample(list(KINDS), len(KINDS))
            time.sleep(dealer.uniform(0, 1))
            yield (kind := deck.pop())
            KINDS[kind](self, random.Random(dealer.random()))
            self.injected[kind] += 1

    def kill_supervisor(self, _: random.Random) -> None:
        """It may still be recovering from the last time."""
        until(lambda: any(map(kill, ours("openlab.daemon"))), "a supervisor to kill")
        self.kills.update(self._agents)

    def cut_power(self, _: random.Random) -> None:
        """All processes stop at one moment. What the kernel had not yet written is not lost."""
        frozen = set[psutil.Process]()
        while more := set(ours()) - frozen:
            frozen |= more
            for process in more:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
        until(lambda: not any([*map(kill, ours())]), "every process to end")
        self.kills.update(self._agents)
        self._lab.ok("supervisor start")

    def kill_agent(self, dice: random.Random, harness: str) -> None:
        """Its sandbox or warden, or else the CLI inside."""

        def hit() -> bool:
            rows = (ask(self._lab, "agent list") or {}).get("agents", [])
            pids = {row["pid"]: row["id"] for row in rows if row["harness"] == harness}
            if not (found := [process for process in ours() if process.pid in pids]):
                return False
            outer = dice.choice(found)
            self.kills[pids[outer.pid]] += 1
            return kill(_program_in(outer) if dice.random() < 0.5 else outer)

        until(hit, f"a {harness} process to kill")

    def kill_trial(self, _: random.Random) -> None:
        until(lambda: any(kill(script) for script in _scripts()), "a trial to kill")

    def kill_warden(self, _: random.Random) -> None:
        def hit() -> bool:
            wardens = ours("--job")
            return any(kill(p) for script in _scripts() for p in _above(script) if p in wardens)

        until(hit, "a trial's warden to kill")

    def fill_disk(self, dice: random.Random) -> None:
        """To the last byte. Then the person makes room, and lets the tree go on."""
        ballast = self._lab.root.with_name("ballast")

        def is_paused() -> bool:
            with suppress(OSError), open(ballast, "ab") as file:
                os.posix_fallocate(file.fileno(), file.tell(), shutil.disk_usage(ballast).free)
            rows = (ask(self._lab, "agent list") or {}).get("agents")
            return bool(rows) and all(row["state"] == "paused" or row["ended_at"] for row in rows)

        until(lambda: ask(self._lab, "agent list"), "a supervisor")
        try:
            until(is_paused, "the full disk to pause the tree")
            time.sleep(dice.uniform(0, 1.5))
        finally:
            ballast.unlink()
        until(lambda: self._lab.typed("agent resume --all --reason Room")["ok"], "the resume")

    def fail(self, dice: random.Random, failure: Reply) -> None:
        harness = dice.choice(sorted(self._models.apis))
        self._models.fail_next(harness, failure)
        until(lambda: self._models.has_failed(harness), f"a request of {harness} to fail")


KINDS: dict[str, Callable[[Faults, random.Random], None]] = {
    "supervisor killed": Faults.kill_supervisor,
    "power cut": Faults.cut_power,
    **{f"{h} killed": partial(Faults.kill_agent, harness=h) for h in ("claude", "codex", "sweep")},
    "trial killed": Faults.kill_trial,
    "warden killed": Faults.kill_warden,
    "full disk": Faults.fill_disk,
    **{name: partial(Faults.fail, failure=failure) for name, failure in _FAILURES.items()},
}


def _scripts() -> list[psutil.Process]:
    """Those of trials. `start` has no settings."""
    found = []
    for process in ours("train.py"):
        with suppress(psutil.Error, IndexError):
            if process.cmdline()[1] == "train.py" and process.cmdline()[2].startswith("n="):
                found.append(process)
    return found


def _above(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return process.parents()
    return []


def _program_in(process: psutil.Process) -> psutil.Process:
    with suppress(psutil.Error, ValueError):
        while process.name() == "bwrap" or "--lifeline" in process.cmdline():
            process = min(process.children(), key=psutil.Process.create_time)
    return process
