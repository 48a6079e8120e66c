"""The person, who writes and sends messages throughout, but never starts a supervisor."""

import itertools
import random
import threading
from contextlib import closing, suppress
from typing import Any

from openlab import wire
from openlab.errors import Refusal
from tests.support.lab import Lab


def ask(lab: Lab, operation: str, /, **arguments: object) -> Any:
    """The answer's data, or None if no supervisor acknowledged it."""
    with suppress(Refusal):
        if connection := wire.connect(str(lab.root)):
            with closing(connection):
                answer = connection.exchange({"operation": operation, "arguments": arguments})
                return answer["data"] if answer["ok"] else None
    return None


class Person(threading.Thread):
    def __init__(self, lab: Lab, seed: int, lead: str, workers: list[str]) -> None:
        super().__init__(daemon=True)
        self.acknowledged: list[dict[str, Any]] = []
        self._lab, self._lead, self._workers = lab, lead, workers
        self._random, self._done = random.Random(seed), threading.Event()

    def run(self) -> None:
        for number in itertools.count():
            if self._done.wait(self._random.uniform(0, 0.6)):
                return
            if number % 5:
                data = ask(self._lab, "raid add", kind="issue", text=f"issue-{number}")
            else:
                text = f"Pass this on to {self._random.choice(self._workers)}: <hint-{number}>"
                data = ask(self._lab, "agent tell", id=self._lead, text=text)
            self.acknowledged += [data] if data else []

    def leave(self) -> None:
        self._done.set()
        self.join()
