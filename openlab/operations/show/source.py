"""What the pages read: the record, with a tree that is kept current rather than built anew."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar, cast

import psutil

from openlab.errors import Refusal
from openlab.ledger import soundness
from openlab.ledger.nodes import NO_HASH, AnyKind
from openlab.ledger.record import Record
from openlab.ledger.verify import damage_mark, noted_damage
from openlab.operations.call import Call
from openlab.operations.client import Client
from openlab.operations.record.integrity import Verified, verify
from openlab.sandbox.compute.job import log_of
from openlab.supervisor.tree import transcript
from openlab.supervisor.tree.model import Agent, Tree
from openlab.workspace import Workspace

T = TypeVar("T")
Stamp = tuple[int, int] | None
_SOUND_S = 30
_VERIFIED_S = 300


@dataclass(kw_only=True)
class Reading(Call):
    """One consistent view of the record, for one page."""

    source: Source

    @property
    def is_shared(self) -> bool:
        """Whether the page is for others than the person."""
        return self.source.is_shared

    @property
    def now(self) -> float:
        """Or the time of the node at which the record is read."""
        return min(time.time(), self.record.until)

    def remembered(self, name: Hashable, kinds: Sequence[AnyKind], compute: Callable[[], T]) -> T:
        """A slow answer, which only a new node of these kinds can change."""
        state = [self.record.count(kind) for kind in kinds]
        if self.source.answers.get(name, (None,))[0] != state:
            self.source.answers[name] = (state, compute())
        return cast(T, self.source.answers[name][1])


class Verification(NamedTuple):
    at: float
    found: Verified | None = None
    error: Refusal | None = None


class Source:
    def __init__(
        self, workspace: Workspace, at: str | None = None, is_shared: bool = False
    ) -> None:
        self.workspace, self.logs, self.is_shared = workspace, Logs(workspace), is_shared
        self.at = at  # The node at which the record is read, if not at its end.
        self.answers: dict[Hashable, tuple[list[int], object]] = {}  # See `Reading.remembered`.
        self._client = Client(str(workspace.root))
        self._tree: Tree | None = None
        self._head = (0, NO_HASH)
        self._sound = (0.0, "")  # Until when the last check stands, and under which mark of damage.
        self._verification: Verification | None = None
        self._lock, self._verifying, self._checking = (threading.Lock() for _ in range(3))

    @contextmanager
    def reading(self) -> Iterator[Reading]:
        is_served = not self.at and self._is_served()
        with self._lock, Record.open(self.workspace.ledger_file) as record:
            if self.at:
                record.rewind_to(record.get(self.at))
            request = self._client.about(spawns=False)
            reading = Reading(self.workspace, record, None, request, is_served, source=self)
            reading.tree = self._caught_up(record)
            self.logs.follow(reading.tree)
            yield reading

    def require_sound(self) -> None:
        """While a supervisor writes a long record, checking it at every event would be too slow.
        So a check stands for a while, and the next is made before it lapses, beside the pages."""
        failed = soundness.version_of(damage_mark(self.workspace.ledger_file))
        until, failed_then = self._sound
        left_s = until - time.monotonic()
        if left_s <= 0 or failed != failed_then or not self._is_served():
            self._sound = (0, failed)
            self._check(failed)
        elif left_s < _SOUND_S / 3 and self._checking.acquire(blocking=False):
            threading.Thread(target=self._check_ahead, args=(failed,), daemon=True).start()

    def _check(self, failed: str) -> None:
        if soundness.require_sound(self.workspace, os.environ) > soundness.SHORT_NODES:
            self._sound = (time.monotonic() + _SOUND_S, failed)

    def _check_ahead(self, failed: str) -> None:
        try:
            self._check(failed)
        except Refusal:  # The next page checks for itself, and says what is wrong.
            self._sound = (0, failed)
        finally:
            self._checking.release()

    def damage(self) -> str | None:
        return noted_damage(self.workspace.ledger_file)

    def head(self) -> tuple[int, bytes] | None:
        with suppress(Refusal), Record.open(self.workspace.ledger_file) as record:
            return record.head()
        return None

    def refresh_verification(self, not_before: float) -> None:
        """Verifying is slow, and other pages wait for a reading to end: call this outside one."""
        with self._verifying:
            kept, now = self._verification, time.time()
            if not kept or kept.at < max(min(not_before, now), now - _VERIFIED_S):
                self._verify()

    def verification(self) -> Verification:
        """The latest. It is of the whole file, even under `--at`."""
        return self._verification or self._verify()

    def _verify(self) -> Verification:
        at, request = time.time(), self._client.about(spawns=False)
        try:
            with Record.open(self.workspace.ledger_file) as record:
                made = Verification(
                    at, verify(Call(self.workspace, record, None, request), None, [])
                )
        except Refusal as refusal:
            made = Verification(at, error=refusal)
        self._verification = made
        return made

    def _is_served(self) -> bool:
        """Not by connecting, which would keep an idle supervisor from exiting."""
        if self._client.other_host():
            return True
        try:
            pid = int((self.workspace.state / "supervisor.lock").read_text().split()[0])
        except (OSError, ValueError, IndexError):
            return False
        return (self.workspace.sockets / "workspace").exists() and psutil.pid_exists(pid)

    def _caught_up(self, record: Record) -> Tree:
        tree, self._tree = self._tree, None  # One that fails half-way is not kept.
        seq, hash_ = self._head
        if tree and record.has_hash(seq, hash_):
            tree.record = record
            for node in record.after(seq):
                tree.apply(node)
        else:  # The first time, or the file was replaced.
            tree, self.answers, self._verification = Tree(record), {}, None
        self._tree, self._head = tree, record.head()
        return tree


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class Doing(NamedTuple):
    action: str = ""  # Its last call of a tool.
    at: float | None = None  # When it last did anything.
    is_running: bool = False  # Whether that was the call, which has yet to return.


class Logs:
    """The files that change a page with no new node. A log is read only once it has grown."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._of_agents: dict[str, str] = {}
        self._others: list[str] = []
        self._actions: dict[str, tuple[Stamp, Doing]] = {}

    def follow(self, tree: Tree) -> None:
        workspace, live = self._workspace, [a for a in tree.agents.values() if a.is_live]
        self._of_agents = {
            a.id: self._of_agents.get(a.id) or str(transcript.path_of(workspace, a)) for a in live
        }
        self._others = [
            str(workspace.state / "refusals.jsonl"),
            str(workspace.sockets / "workspace"),
            *(str(log_of(workspace.job_folder(trial))) for a in live for trial in a.trials),
        ]

    def stamps(self) -> list[Stamp]:
        return [stamp_of(path) for path in (*self._of_agents.values(), *self._others)]

    def doing(self, agent: Agent) -> Doing:
        """Of a live agent."""
        stamp, known = stamp_of(self._of_agents[agent.id]), self._actions.get(agent.id)
        if known is None or known[0] != stamp:
            action = transcript.last_action(self._workspace, agent)[:200]
            own = [e for e in transcript.read(self._workspace, agent, 4) if e["kind"] != "told"]
            doing = (
                Doing(action, own[-1]["at"], own[-1]["kind"] == "called") if own else Doing(action)
            )
            known = self._actions[agent.id] = stamp, doing
        return known[1]
