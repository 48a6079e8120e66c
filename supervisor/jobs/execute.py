"""Executes study code, for any purpose and on any machine: the `Host` of `studies/running`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import trio

from openlab.errors import Refusal, as_refusal
from openlab.ledger.nodes import Node
from openlab.ledger.objects import Objects
from openlab.sandbox import digests, sandboxes
from openlab.sandbox.compute import transfer
from openlab.sandbox.compute.backend import NOT_RUN
from openlab.sandbox.compute.job import Job, Outcome
from openlab.sandbox.compute.local import Local, was_submitted
from openlab.sandbox.compute.remote import Compute, Remote, here_of, is_sandboxed
from openlab.sandbox.environments import Environment
from openlab.studies.plans import seal
from openlab.studies.plans.seal import Sealed
from openlab.studies.running import environments, failures, packages, versions
from openlab.studies.running.failures import Purpose, Reason, RunFailure
from openlab.studies.running.faults import Scene
from openlab.studies.running.run import A, Code, Finished, Planned, R, Run, RunSpec
from openlab.studies.screening import readable, stored
from openlab.studies.screening.withheld import Withheld
from openlab.supervisor.jobs import layers, reads
from openlab.supervisor.jobs.manager import Jobs
from openlab.supervisor.tree.runtime import log
from openlab.workspace import Workspace


async def cleaned(jobs: Jobs, snapshot: str) -> str:
    """Stored code may be older than the rules, or than the rows that are now withheld."""
    return await trio.to_thread.run_sync(stored.cleaned, jobs.withheld(), snapshot)


async def copies_in_reach(
    withheld: Withheld, environment: Environment, shell: Mapping[str, str]
) -> dict[Path, str]:
    """The copies of withheld rows under `read` and among the hub's data sets, with their study."""
    if not (paths := [*environment.read, *environment.cached_datasets(shell)]):
        return {}
    return await trio.to_thread.run_sync(readable.copies, withheld, paths)


@dataclass
class Executor:
    """The caller owns each job's folder among the `jobs`, or one around it."""

    jobs: Jobs
    purpose: Purpose
    compute: Compute | None  # With none, it only adopts what an earlier supervisor started.
    study: Planned | None = None  # A recipe and a replication have none.
    _has_run: bool = field(default=False, init=False)

    @property
    def workspace(self) -> Workspace:
        return self.jobs.runtime.workspace

    @property
    def objects(self) -> Objects:
        return self.jobs.runtime.objects

    @cached_property
    def _here(self) -> Local:
        if self.compute:
            return here_of(self.compute)
        return Local(self.objects, sandboxes.find(os.environ), os.environ)

    @cached_property
    def environment(self) -> Environment | None:
        home = self._here.shell.get("HOME")
        return environments.of(self.study.plan, self.workspace.root, home) if self.study else None

    def links(self, is_here: bool = False) -> dict[str, str]:
        remote, theirs, home = self.compute, self.environment, self._here.shell.get("HOME")
        assert theirs
        if is_here or not isinstance(remote, Remote):
            return environments.links(theirs, home)
        links = environments.links(replace(theirs, python=None), home).items()
        return {place: str(remote.there(Path(path), theirs.project)) for place, path in links}

    def require_sandbox(self, secret: str) -> None:
        if isinstance(self.compute, Remote) and not is_sandboxed(self.compute):
            raise Refusal(
                "unsandboxed",
                f"{self.compute.name} has no sandbox, so {secret} are not sent there",
                NOT_RUN,
                "Run it on another machine, or see what `openlab compute check` says it lacks.",
            )

    async def cleaned(self, snapshot: str) -> str:
        return await cleaned(self.jobs, snapshot)

    def is_new(self, folder: Path) -> bool:
        return self.compute is not None and not was_submitted(folder)

    async def work(
        self, function: Callable[A, R], /, *arguments: A.args, **keywords: A.kwargs
    ) -> R:
        return await self.jobs.workers.call(function, *arguments, **keywords)

    @contextmanager
    def judging(self) -> Iterator[None]:
        """Around all of a run: whatever is refused in it leaves as a judged `RunFailure`."""
        try:
            yield
        except Refusal as error:
            raise failures.judged(error, self.purpose, self.jobs.runtime.is_disk_low()) from None

    async def run_of(self, code: Code, folder: Path, draw: int = 0) -> Run:
        """With the plan's seed."""
        study = self.study
        assert study
        fixed = study if isinstance(study, Sealed) else None
        fixed = fixed or seal.sealed(self.jobs.runtime.ledger, study.name)
        sealed = fixed.seal.data["snapshot"] if fixed else code.snapshot
        code = code._replace(snapshot=await cleaned(self.jobs, code.snapshot))
        given = self.objects, code.snapshot, study.name
        listed = await trio.to_thread.run_sync(packages.in_snapshot, *given)
        wheels = packages.listed(self.jobs.runtime.ledger, study.name, listed)
        layer = await layers.of(self.jobs, study.plan, self._here.shell, wheels)
        return Run(self, study, code, folder, sealed, study.plan.split.seed, draw, layer)

    async def execute(self, spec: RunSpec) -> Finished:
        compute, withheld = self.compute, self.jobs.withheld()
        # A scorer still starts after an adopted job, unless the last supervisor had begun to.
        if spec.is_scorer and (compute or not (spec.job.folder / "code").exists()):
            compute = compute if compute and spec.calls_trial else self._here
        job = await self._placed(spec, compute, withheld)
        ended = await self._watched(job, compute)
        if ended and ended.reason == "ok":
            self._has_run = True
            return Finished(job.folder, ended.seconds)
        if ended is None and self._has_run and compute:  # An earlier job of this run was made.
            ended = Outcome("cancelled")
        failure = failures.of_outcome(spec.who, job, ended)
        failure = failures.with_cause(failure, self.jobs.cause_of(job.folder))
        if (
            failure.reason is Reason.FAILED
            and self.study
            and (spec.calls_trial or not spec.is_scorer)
        ):
            name, plan, secret = self.study.name, self.study.plan, list(withheld.sources)
            theirs, log = (
                job.environment or Environment(self.workspace.root),
                failure.details["log"],
            )
            scene = Scene(name, plan, theirs, self._here.shell, secret)
            # Only a command's plan has the lines that would mend anything but a package.
            if lack := scene.lack(log) if plan.kind.runs_a_command else scene.package(log):
                failure.message, failure.fix = f"{spec.who} {lack.what}", lack.fix
                failure.reason, failure.details["missing"] = Reason.MISSING, lack.missing
        raise failure

    async def _placed(self, spec: RunSpec, compute: Compute | None, withheld: Withheld) -> Job:
        """The job as its machine takes it, with all that must be hidden from it."""
        job = replace(spec.job, hide=withheld.hidden(), hides_sizes=withheld.has_folders)
        if self.purpose is Purpose.LOOK and isinstance(compute, Remote):
            about = self.objects, job, self._is_laid_out
            job = replace(job, private=await trio.to_thread.run_sync(transfer.parcels_from, *about))
        if (theirs := job.environment) is None or (spec.is_scorer and not spec.calls_trial):
            return job
        hide = [*job.hide, *await copies_in_reach(withheld, theirs, self._here.shell)]
        if not isinstance(compute, Remote):
            return replace(job, hide=hide)
        hide = list(compute.hidden_there(hide, theirs.project))
        return replace(job, environment=compute.environment_there(theirs), hide=hide)

    def _is_laid_out(self, path: Path) -> bool:
        """For one run. Held-out rows are never among the stored objects, nor in Openlab's files."""
        state, objects = self.workspace.state, self.workspace.objects
        return path.is_relative_to(state) and not path.is_relative_to(objects)

    async def _watched(self, job: Job, compute: Compute | None) -> Outcome | None:
        """Run it, and disown what it did if a file that it reads in place changed meanwhile.

        Another machine does the same for its own files, as soon as the job ends there.
        """
        study, machine = self.study, self.compute or self._here
        if not (isinstance(study, Sealed) and job.environment):
            return await self.jobs.run(job, compute)
        before = await reads.find(self.jobs, study.plan, machine)
        ended = await self.jobs.run(job, compute)
        if ended is None or ended.reason in ("cancelled", "lost"):
            return ended
        after = await reads.find(self.jobs, study.plan, machine)
        changed = versions.differing(self.jobs.runtime.ledger, study.read_version, after)
        changed = changed or digests.changed(before.digests, after.digests)
        return Outcome("changed", ended.seconds, why=versions.listed(changed)) if changed else ended


def as_failure(error: Exception, purpose: Purpose, cause: Node) -> RunFailure:
    """Whatever ended a counted run, which must have an outcome even if Openlab is at fault."""
    if isinstance(error, RunFailure):
        return error
    log.error("%s failed", cause.id, exc_info=error)
    return failures.judged(as_refusal(error, "in .openlab/supervisor.log"), purpose)
