"""Queues jobs for the machine, and owns them until they end."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import trio

from openlab.sandbox.compute import local
from openlab.sandbox.compute.job import Job, Outcome
from openlab.supervisor.processes import exit_of


class Jobs:
    def __init__(self, at_once: int) -> None:
        self._slots = trio.CapacityLimiter(at_once)
        self._scopes: dict[Path, trio.CancelScope] = {}

    def __len__(self) -> int:
        return len(self._scopes)

    def expect(self, folder: Path) -> None:
        """From here on the job can be cancelled, though its task may not have started."""
        self._scopes.setdefault(folder, trio.CancelScope())

    @contextmanager
    def owning(self, folder: Path) -> Iterator[None]:
        """Around a job and the use of its output, which is then removed."""
        self.expect(folder)
        try:
            yield
        finally:
            del self._scopes[folder]
        local.clean_up(folder)

    async def run(self, job: Job, compute: local.Local | None) -> Outcome | None:
        """Run the job, or with no `compute` adopt it. None means that it never started."""
        has_started = local.was_submitted(job.folder)
        with self._scopes[job.folder]:
            async with self._slots:
                if compute and not has_started:
                    await trio.to_thread.run_sync(compute.submit, job)
                    has_started = True
                await self._end_of(job.folder)
        local.cancel(job.folder)
        await self._end_of(job.folder)
        return local.outcome(job.folder) if has_started else None

    async def _end_of(self, folder: Path) -> None:
        if warden := local.warden_of(folder):
            await exit_of(warden)

    def cancel(self, folder: Path) -> None:
        if scope := self._scopes.get(folder):
            scope.cancel()

    def cancel_all(self) -> None:
        for scope in self._scopes.values():
            scope.cancel()
