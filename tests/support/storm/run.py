"""Runs one storm, in a process of its own that has a small disk and adopts all orphans."""

import ctypes
import pickle
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from openlab.ledger.record import Record
from tests.support.lab import Lab, kill, until
from tests.support.namespaces import Namespace
from tests.support.storm import proposal
from tests.support.storm.evidence import Evidence
from tests.support.storm.faults import Faults, ours
from tests.support.storm.models import Models
from tests.support.storm.person import Person, ask

_PR_SET_CHILD_SUBREAPER = 36
_DISK_MB = 300


def weather(seed: int, faults: int, lead: str, is_sandboxed: bool) -> Evidence:
    """`lead` is a harness. Progress is printed to standard error."""
    with (
        tempfile.TemporaryDirectory(prefix="openlab-storm-") as folder,
        closing(Namespace(f"mount -t tmpfs -o size={_DISK_MB}m none {folder}")) as machine,
    ):
        command = [*machine.entering(Path(__file__).parents[3]), sys.executable, "-m", __name__]
        order = pickle.dumps((Path(folder), seed, faults, lead, is_sandboxed))
        answer = subprocess.check_output(command, input=order)
    evidence: Evidence = pickle.loads(answer)
    return evidence


def _storm(folder: Path, seed: int, count: int, harness: str, is_sandboxed: bool) -> Evidence:
    lab, troubles = Lab(folder), []
    if not is_sandboxed:
        lab.have_no_sandbox()
    with closing(Models(seed)) as models:
        proposal.approve(lab, harness, models.urls)
        lead = lab.ok("propose execute s --detach")["lead"]
        until(lambda: len(lab.agents()) == 5, "the branches")
        ids = {row["branch"]: row["id"] for row in lab.agents()}
        person = Person(lab, seed, lead, [ids["claude"], ids["codex"]])
        faults = Faults(lab, models, seed, list(ids.values()))
        person.start()
        try:
            for kind in faults.inject(count):
                print(time.strftime("%T"), kind, file=sys.stderr)
            person.leave()
            models.is_calm = True
            until(lambda: ask(lab, "agent stop", id=ids["sweep"], reason="Enough"), "a supervisor")
            lab.wait(lead)
        except AssertionError as error:
            troubles.append(str(error))
        troubles += [crash for api in models.apis.values() for crash in api.crashes]
    return _evidence(lab, models, person, faults, troubles)


def _evidence(
    lab: Lab, models: Models, person: Person, faults: Faults, troubles: list[str]
) -> Evidence:
    left = _left_beside(*_supervisor())
    agents, log = lab.ok("agent list")["agents"], lab.close()
    with Record.open(lab.root / ".openlab/ledger.sqlite") as record:
        nodes = list(record.after(0))
    runs = {
        path.parent.name.replace("-", ":"): re.findall(r"^began (.*)", path.read_text(), re.M)
        for path in lab.root.glob(".openlab/jobs/trial-*/log")
    }
    answers = [data for seen in models.seen.values() for data in seen.acknowledged()]
    return Evidence(
        *(faults.injected, faults.kills, dict(models.seen), person.acknowledged + answers),
        *(runs, left, nodes, agents, lab.answer("study verify"), log, troubles),
    )


def _supervisor() -> list[psutil.Process]:
    """With its helpers. A warden has its fork server's words, but is no child of the supervisor."""
    daemons = ours("openlab.daemon")
    children = {child for daemon in daemons for child in daemon.children()}
    servers = children.intersection(ours("openlab.sandbox.compute.forkserver"))
    return [*daemons, *servers, *ours("openlab.supervisor.jobs.worker")]


def _left_beside(*allowed: psutil.Process) -> list[str]:
    left = []
    for process in set(ours()) - set(allowed):
        with suppress(psutil.Error):
            left.append(" ".join(process.cmdline())[-200:])
    return left


if __name__ == "__main__":
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        pickle.dump(_storm(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
    finally:
        until(lambda: not any([*map(kill, ours())]), "every process to end")
