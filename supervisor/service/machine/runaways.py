"""Ends the command of an agent that takes too much memory, forks too often or writes too much.

Both CLIs give each shell command a session of its own. So a command is such a session with all
that is below it, and what remains is the CLI itself.
"""

from __future__ import annotations

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import psutil
import trio

from openlab.supervisor.agent import prompts
from openlab.supervisor.agent.agents import Agents
from openlab.supervisor.agent.processes import Process
from openlab.supervisor.jobs.queue import Machine
from openlab.supervisor.tree.model import Agent
from openlab.supervisor.tree.nodes import MESSAGE
from openlab.supervisor.tree.runtime import Runtime, log

Children = Mapping[int, Sequence[psutil.Process]]
_FREEZES_MAX = 50
_SETTLE_S = 0.1  # A new process has all of its parent's memory until it begins its own program.
_OUTPUT_BYTES_MIN = 256 << 20  # That much may be written however little of the disk is free.


@dataclass
class Command:
    """Measuring it blocks, and so do the functions that find and end one."""

    session: int | None  # None for the CLI itself.
    processes: list[psutil.Process] = field(default_factory=list)

    @property
    def shown(self) -> str:
        with suppress(psutil.Error):
            return " ".join(self.processes[-1].cmdline())[:200]
        return ""

    def resident_bytes(self) -> int:
        return sum(self._each(lambda process: process.memory_info().rss))

    def shares(self) -> list[int]:
        """Each process's bytes. Slower, but a page that forked workers share is divided."""
        if not psutil.LINUX:
            return self._each(lambda process: process.memory_info().rss)
        return self._each(lambda process: process.memory_full_info().pss)

    def largest_bytes(self) -> int:
        """The most that one process holds apart from files, whoever shares it."""
        if not psutil.LINUX:
            return 0
        return max(self._each(lambda each: (held := each.memory_info()).rss - held.shared))

    def written_bytes(self) -> int:
        """To files, pipes and terminals alike. Only Linux tells."""
        return sum(self._each(lambda each: each.io_counters().write_chars)) if psutil.LINUX else 0

    def _each(self, measure: Callable[[psutil.Process], int]) -> list[int]:
        found = [0] * len(self.processes)
        for index, process in enumerate(self.processes):
            with suppress(psutil.Error):
                found[index] = measure(process)
        return found


def _children() -> Children:
    """Every process of the machine, by its parent's pid."""
    table = defaultdict(list)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            table[process.ppid()].append(process)
    return table


def _commands_of(root: psutil.Process, is_sandboxed: bool, table: Children) -> list[Command]:
    """`root` is the agent's sandbox, whose one child begins the CLI's session, or its warden."""
    own = {_session(each) for each in (root, *(table.get(root.pid, ()) if is_sandboxed else ()))}
    found: dict[int | None, Command] = {}
    for process, session in _walk(root, own, table):
        found.setdefault(session, Command(session)).processes.append(process)
    return list(found.values())


def _walk(
    root: psutil.Process, own: set[int | None], table: Children
) -> Iterator[tuple[psutil.Process, int | None]]:
    waiting: list[tuple[psutil.Process, int | None]] = [(root, None)]
    while waiting:
        process, session = waiting.pop()
        if session is None and (session := _session(process)) in own:
            session = None
        yield process, session
        waiting += [(child, session) for child in table.get(process.pid, ())]


def _session(process: psutil.Process) -> int | None:
    with suppress(OSError):
        return os.getsid(process.pid)
    return None


def _end(command: Command, root: psutil.Process, is_sandboxed: bool) -> None:
    """Freeze it first, or one that forks would replace its processes as they are killed."""
    frozen: dict[int, psutil.Process] = {}
    fresh = command.processes
    for _ in range(_FREEZES_MAX):
        for process in fresh:
            frozen[process.pid] = process
            with suppress(psutil.Error):
                process.suspend()
        now = (
            c for c in _commands_of(root, is_sandboxed, _children()) if c.session == command.session
        )
        if not (fresh := [p for each in now for p in each.processes if p.pid not in frozen]):
            break
    for process in (*frozen.values(), *fresh):
        with suppress(psutil.Error):
            process.kill()


class Pace(NamedTuple):
    """A look costs more the more processes there are, so it is given a share of one core."""

    share: float
    least_s: float
    most_s: float

    def wait_s(self, cost_s: float) -> float:
        return min(max(cost_s / self.share, self.least_s), self.most_s)


_AT_WORK, _AT_REST = Pace(0.015, 0.5, 5), Pace(0.003, 2, 30)


class Bounds(NamedTuple):
    memory_bytes: int
    processes: int
    output_bytes: int


class Runaway(NamedTuple):
    command: Command
    shown: str
    why: str


def _memory_bytes(running: Sequence[Command], limit: int) -> list[int]:
    """A page can be counted twice if a process that shares it ends while they are being read. So
    past the limit, each process counts for the lesser of two readings."""
    if max(largest := [each.largest_bytes() for each in running]) > limit:
        return largest
    first = [each.shares() for each in running]
    if sum(map(sum, first)) <= limit:
        return [sum(shares) for shares in first]
    time.sleep(_SETTLE_S)
    return [sum(map(min, shares, c.shares())) for shares, c in zip(first, running, strict=True)]


def find(running: Sequence[Command], bounds: Bounds) -> Runaway | None:
    """Memory and processes are the whole agent's, and the largest user is held to account."""

    def blamed(command: Command, why: str) -> Runaway:
        return Runaway(command, command.shown, why)

    if sum(len(each.processes) for each in running) > bounds.processes:
        most = max(running, key=lambda each: len(each.processes))
        return blamed(most, f"the agent had more than {bounds.processes:,} processes")
    if sum(each.resident_bytes() for each in running) > bounds.memory_bytes:
        sizes = _memory_bytes(running, bounds.memory_bytes)
        if sum(sizes) > bounds.memory_bytes:
            why = f"the agent used more than {bounds.memory_bytes >> 20:,} MB of memory"
            return blamed(running[sizes.index(max(sizes))], why)
    for each in running:
        if each.session is not None and each.written_bytes() > bounds.output_bytes:
            return blamed(each, f"it wrote more than {bounds.output_bytes >> 20:,} MB")
    return None


async def watch(agents: Agents) -> None:
    memory_mb, cost_s = Machine.here(1).memory_mb, 0.0

    def is_at_work() -> bool:
        return any(r.conversation and not r.conversation.is_resting for r in runners.values())

    runtime, runners = agents.runtime, agents.runners
    while True:
        await runtime.until(lambda: any(runner.conversation for runner in runners.values()))
        await trio.sleep(_AT_WORK.wait_s(cost_s))
        with trio.move_on_after(_AT_REST.wait_s(cost_s)):
            await runtime.until(is_at_work)
        try:
            cost_s = await _look(agents, _bounds(runtime, memory_mb))
        except Exception:
            log.exception("the look for runaway commands failed")


def _bounds(runtime: Runtime, memory_mb: int) -> Bounds:
    """No one command gets to write more than it has left free for all the rest."""
    chosen, free = runtime.settings().machine, shutil.disk_usage(runtime.workspace.state).free
    return Bounds(
        (chosen.agent_memory_mb or memory_mb // 2) << 20,
        chosen.agent_processes,
        min(chosen.command_output_mb << 20, max(free, _OUTPUT_BYTES_MIN)),
    )


async def _look(agents: Agents, bounds: Bounds) -> float:
    """Returns the processor time that it took."""
    talks = {id_: r.conversation for id_, r in agents.runners.items() if r.conversation}
    processes = {id_: conversation.process for id_, conversation in talks.items()}
    found, cost_s = await trio.to_thread.run_sync(_survey, processes, bounds)
    for id_, runaway in found.items():
        runner, process = agents.runners.get(id_), processes[id_]
        if runner is None or runner.conversation is not talks[id_] or runner.ending:
            continue
        if runaway.command.session is None:  # The CLI, or a swarm in which none stands out.
            talks[id_].drop(as_crash=f"its processes were ended, because {runaway.why}")
            continue
        try:  # First, so that it cannot finish its turn without hearing why.
            _tell(agents.runtime, runner.agent, runaway)
        finally:
            end = partial(_end, runaway.command, process.outer, process.is_sandboxed)
            await trio.to_thread.run_sync(end)
    return cost_s


def _tell(runtime: Runtime, agent: Agent, runaway: Runaway) -> None:
    """Once, though a process that waits for a device may take long to die."""
    last, session = runtime.ledger.last(MESSAGE, agent.id, about="runaway"), runaway.command.session
    if last is None or last.data["session"] != session:
        shown, why = runaway.shown, runaway.why
        words = prompts.runaway(shown, why)
        runtime.tell(agent, "runaway", words, command=shown, why=why, session=session)


def _survey(processes: Mapping[str, Process], bounds: Bounds) -> tuple[dict[str, Runaway], float]:
    started = time.thread_time()
    table, found = _children(), {}
    for id_, process in processes.items():
        running = _commands_of(process.outer, process.is_sandboxed, table)
        if process.outer.is_running() and (runaway := find(running, bounds)):
            found[id_] = runaway
    return found, time.thread_time() - started
