"""Scores `start`, a study's code as it was sealed, once."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from openlab.ledger.nodes import Entry, Node
from openlab.sandbox.compute import local
from openlab.studies.plans import seal
from openlab.studies.plans.seal import Sealed
from openlab.studies.trials import start
from openlab.supervisor.attempts import Attempt, Failed
from openlab.supervisor.core import Supervisor


def folder_of(supervisor: Supervisor, study: Sealed) -> Path:
    return supervisor.workspace.job_folder(f"start:{start.key(study)[:12]}")


def begin(supervisor: Supervisor, study: Sealed, compute: local.Local | None) -> None:
    """Have it run, unless it has been or is being scored. With no `compute`, adopt it."""
    folder = folder_of(supervisor, study)
    if start.of(supervisor.ledger, study) is None and folder not in supervisor.jobs:
        supervisor.jobs.expect(folder)
        supervisor.start(partial(_see_through, supervisor, study, compute))


async def ended(supervisor: Supervisor, study: Sealed) -> Node | None:
    """Its node, once it is not running. None means that it never began, or was stopped or lost."""
    await supervisor.until(lambda: folder_of(supervisor, study) not in supervisor.jobs)
    return start.of(supervisor.ledger, study)


def adopt(supervisor: Supervisor) -> None:
    for node in supervisor.ledger.nodes("seal"):
        study = seal.sealed(supervisor.ledger, node.topic)
        if study and local.was_submitted(folder_of(supervisor, study)):
            begin(supervisor, study, None)


def record(supervisor: Supervisor, study: Sealed, outcome: Mapping[str, Any]) -> None:
    """Note its scores, or the `error` that it has instead."""
    if start.of(supervisor.ledger, study) is None:
        snapshot, params = start.code(study)
        data = {**outcome, "key": start.key(study), "snapshot": snapshot, "params": params}
        supervisor.ledger.append(Entry("start", study.name, data))


async def _see_through(supervisor: Supervisor, study: Sealed, compute: local.Local | None) -> None:
    folder = folder_of(supervisor, study)
    attempt = Attempt(supervisor, study, *start.code(study), compute, study.seal)
    try:
        with supervisor.jobs.owning(folder):
            try:
                record(supervisor, study, await attempt.scores(folder))
            except Failed as failed:
                if failed.is_the_codes:
                    record(supervisor, study, {"error": failed.error.to_json()})
    finally:
        if start.of(supervisor.ledger, study) is None:
            shutil.rmtree(folder, ignore_errors=True)  # Or the next try would adopt this one.
