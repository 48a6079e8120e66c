"""Queues jobs for the machine, and owns them until they end."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import trio

from openlab.sandbox.compute import local
from openlab.sandbox.compute.job import Job, Outcome
from openlab.supervisor.processes import exit_of
from openlab.supervisor.queue import Machine, Need, Queue


@dataclass
class _Owned:
    is_cancelled: bool = False
    awaits_gpu: bool = False
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)  # Of what it waits for now.


class Jobs:
    def __init__(self, at_once: int, on_wait: Callable[[], None]) -> None:
        """`on_wait` is called when a wait for a GPU begins or ends."""
        self._on_wait = on_wait
        self._queue = Queue(Machine.here(at_once))
        self._owned: dict[Path, _Owned] = {}

    def __len__(self) -> int:
        return len(self._owned)

    def __contains__(self, folder: Path) -> bool:
        return folder in self._owned

    def expect(self, folder: Path) -> None:
        """From here on the job can be cancelled, though its task may not have started."""
        self._owned.setdefault(folder, _Owned())

    def until_cancelled(self, folder: Path) -> trio.CancelScope:
        """A scope that ends when the job at `folder`, or the owned one around it, is cancelled."""
        owned = self._around(folder)
        owned.scope = trio.CancelScope()
        if owned.is_cancelled:
            owned.scope.cancel()
        return owned.scope

    def _around(self, folder: Path) -> _Owned:
        return next(self._owned[each] for each in (folder, *folder.parents) if each in self)

    def awaits_gpu(self, folder: Path) -> bool:
        return folder in self and self._owned[folder].awaits_gpu

    def _note_wait(self, job: Job, is_waiting: bool) -> None:
        if job.gpus:
            self._around(job.folder).awaits_gpu = is_waiting
            self._on_wait()

    @contextmanager
    def owning(self, folder: Path) -> Iterator[None]:
        """Around a job and the use of its output, which is then removed."""
        self.expect(folder)
        try:
            yield
        finally:
            del self._owned[folder]
        local.clean_up(folder)

    async def run(self, job: Job, compute: local.Local | None) -> Outcome | None:
        """Run the job, or with no `compute` adopt it. None means that it never started."""
        has_started = local.was_submitted(job.folder)
        with self.until_cancelled(job.folder):
            if has_started:
                need = Need(job.cores, job.memory_mb, among=local.gpus_of(job.folder))
            elif compute:
                among = await trio.to_thread.run_sync(compute.gpus_for, job.gpus)
                need = Need(job.cores, job.memory_mb, job.gpus, among)
            else:
                return None
            async with self._queue.turn(
                need, has_started, partial(self._note_wait, job)
            ) as granted:
                if compute and not has_started:
                    await trio.to_thread.run_sync(compute.submit, job, granted)
                    has_started = True
                await self._end_of(job.folder)
            if (ended := local.outcome(job.folder)).reason == "cancelled":
                return Outcome("lost", seconds=ended.seconds)  # Not by us: a shutdown did it.
        local.cancel(job.folder)
        await self._end_of(job.folder)
        return local.outcome(job.folder) if has_started else None

    async def _end_of(self, folder: Path) -> None:
        if warden := local.warden_of(folder):
            await exit_of(warden)

    def cancel(self, folder: Path) -> None:
        if owned := self._owned.get(folder):
            owned.is_cancelled = True
            owned.scope.cancel()

    def cancel_all(self) -> None:
        for folder in self._owned:
            self.cancel(folder)
