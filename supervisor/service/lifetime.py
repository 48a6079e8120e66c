"""A supervisor's start, its idle exit and its stop."""

from __future__ import annotations

import fcntl
import os
import resource
import shutil
import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

import trio

from openlab import lease, settings, wire
from openlab.errors import Refusal
from openlab.ledger import reserve
from openlab.ledger.gate import Guards, Ledger
from openlab.sandbox import sandboxes
from openlab.supervisor.agent.steps import End
from openlab.supervisor.agent.watchdog import Watchdog
from openlab.supervisor.research import datasets, trackers
from openlab.supervisor.service import notices, recovery
from openlab.supervisor.service.keeping import Keeping
from openlab.supervisor.service.machine import awake, disk, hosts, runaways
from openlab.supervisor.service.supervisor import Doors, Supervisor
from openlab.supervisor.tree.runtime import Runtime, log
from openlab.workspace import Workspace

_FLAWS_WAIT_S = 10  # Larger tables are read while it serves.
_TICK_S = 0.5
_HALT_S = 15
_OPEN_FILES = 10_240  # The most that macOS grants.
_Why = Literal["asked", "idle", "no ledger", "no socket", "halted"]


def take_lock(workspace: Workspace) -> bool:
    """Become the workspace's one writer, for as long as this process lives."""
    workspace.make_state()
    if host := lease.held_elsewhere(workspace.root):
        raise lease.use_that_host(host)
    lock = os.open(workspace.state / "supervisor.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        if (claim := lease.claim(workspace.root)) and claim.other_host:  # Silent, but alive.
            raise lease.use_that_host(claim.other_host) from None
        return False
    reserve.draw_if_full(workspace.state)
    os.ftruncate(lock, 0)
    os.write(lock, f"{os.getpid()}\n".encode())
    (workspace.root / wire.HOST).write_text(os.uname().nodename)
    return True


async def serve(
    workspace: Workspace, guards: Guards, doors: Doors, ready: Callable[[], None]
) -> None:
    """Run until told to stop, or idle. The caller holds the lock."""
    try:
        chosen = settings.load(workspace)
    except Refusal:
        chosen = settings.Settings()  # Whatever needs the settings will say what is wrong.
    _allow_open_files()
    Path(wire.sockets_home()).mkdir(mode=0o700, exist_ok=True)
    wire.check_sockets_home()
    sockets = workspace.sockets
    with ExitStack() as stack:
        if held := hosts.take_lease(workspace, chosen.machine):
            stack.callback(held.release)
        stack.callback(shutil.rmtree, sockets, ignore_errors=True)
        ledger = Ledger(workspace.ledger_file, guards, lease=held)
        stack.callback(ledger.close)
        async with trio.open_nursery() as nursery:
            supervisor = Supervisor(workspace, ledger, chosen, doors, nursery)
            runtime, agents = supervisor.runtime, supervisor.agents
            nursery.start_soon(supervisor.mirror.run)
            await trio.to_thread.run_sync(sandboxes.find, os.environ)  # It is tried only once.
            await recovery.recover(supervisor)
            nursery.start_soon(datasets.find_flaws, supervisor.research, found := trio.Event())
            with trio.move_on_after(_FLAWS_WAIT_S):
                await found.wait()
            keeping = Keeping(agents)
            nursery.start_soon(keeping.run)
            nursery.start_soon(supervisor.listen(sockets / "workspace", None))
            nursery.start_soon(supervisor.workers.retire_idle)
            nursery.start_soon(agents.sessions.make_rounds)
            nursery.start_soon(notices.keep_telling, runtime)
            nursery.start_soon(Watchdog(agents).run)
            nursery.start_soon(trackers.keep_up, supervisor.research)
            nursery.start_soon(runaways.watch, agents)
            nursery.start_soon(awake.keep, supervisor)
            nursery.start_soon(disk.watch, supervisor)
            if held:
                nursery.start_soon(hosts.serve, supervisor, held)
            signalled = trio.Event()
            nursery.start_soon(_stop_on_signal, runtime, signalled)
            ready()
            why = await _stay(runtime, chosen.limits.idle_seconds, sockets / "workspace")
            if why not in ("no socket", "halted"):  # Or the keeper starts another.
                keeping.dismiss()
            for_good = why in ("asked", "no ledger") and not signalled.is_set()
            nursery.start_soon(_give_up_if_halted, runtime, nursery.cancel_scope)
            await _wind_up(supervisor, for_good)
            nursery.cancel_scope.cancel()


def _allow_open_files() -> None:
    """An agent takes about ten descriptors, and a shell's usual limit is 1,024, or 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        most = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


async def _stop_on_signal(runtime: Runtime, signalled: trio.Event) -> None:
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async for _ in signals:
            if not runtime.stopping.is_set():
                signalled.set()
            runtime.stopping.set()


async def _stay(runtime: Runtime, idle_s: float, socket: Path) -> _Why:
    ledger_file = runtime.workspace.ledger_file
    mine, head, active_at = _identity(ledger_file), runtime.ledger.head(), trio.current_time()
    while not runtime.stopping.is_set():
        with trio.move_on_after(_TICK_S):
            await runtime.stopping.wait()
        if _identity(ledger_file) != mine:
            log.warning("the ledger was moved or removed")
            return "no ledger"
        if _identity(socket) is None:
            log.warning("the socket was removed")
            return "no socket"
        is_busy = runtime.busy or runtime.ledger.last_head.is_copying
        if is_busy or head != runtime.ledger.head():
            head, active_at = runtime.ledger.head(), trio.current_time()
        elif trio.current_time() - active_at > idle_s:
            return "idle"
    return "halted" if runtime.ledger.halted else "asked"


async def _give_up_if_halted(runtime: Runtime, everything: trio.CancelScope) -> None:
    """No end can be recorded any more, so whatever waits for one would wait for ever."""
    while not runtime.ledger.halted:
        await trio.sleep(_TICK_S)
    log.error("the supervisor stops, because %s", runtime.ledger.halted.message)
    await trio.sleep(_HALT_S)
    everything.cancel()


def _identity(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_ino
    return None


async def _wind_up(supervisor: Supervisor, for_good: bool) -> None:
    """Unless it is `for_good`, agents and trials are left to the next supervisor."""
    runtime, agents = supervisor.runtime, supervisor.agents
    runtime.stopping.set()
    if for_good:
        for agent in [a for a in runtime.tree.in_order() if a.is_spawned]:
            agents.end(agent, End("stopped", "the supervisor was stopped"))
        supervisor.jobs.cancel_all()
    for runner in agents.runners.values():
        runner.leave()
    await runtime.until(lambda: not agents.runners and not (for_good and supervisor.jobs))
    await supervisor.mirror.current()
    with trio.move_on_after(2):  # For answers that are on their way out.
        while runtime.busy:
            await trio.sleep(0.02)
