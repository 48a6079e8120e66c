"""No work that grows with a repository is done on the event loop."""

import subprocess
import time

import pytest
import trio

from openlab.ledger.objects import Objects
from tests.support.lab import until
from tests.support.objectives import NEW, UNSEEN, change, write_project
from tests.support.scripts import commit_all
from tests.support.watchful import LIMITS, Watch

FILES = 700  # With long names, so that their manifest alone is past the instrument's limit.


@pytest.mark.parametrize(
    ("work", "what"),
    [
        (lambda file: time.sleep(0), "waits"),
        (lambda file: subprocess.run(["true"]), "waits"),
        (lambda file: [file.exists() for _ in range(501)], "file operations"),
        (lambda file: file.write_bytes(bytes(400_001)), "bytes"),
        (lambda file: [(lambda: 0)() for _ in range(300_001)], "calls"),
    ],
)
def test_the_instrument_names_a_task_that_blocks_and_no_thread(tmp_path, work, what):
    async def main():
        await trio.to_thread.run_sync(work, tmp_path / "file")
        assert found == []
        work(tmp_path / "file")

    found = []
    trio.run(main, instruments=[Watch(lambda said, stack: found.append(said))])
    assert len(found) == 1 and found[0].endswith(what)


def test_from_the_first_trial_to_an_adopted_branch_nothing_blocks_the_loop(lab):
    write_project(lab)
    for n in range(FILES):
        lab.write(f"src/{'d' * 250}/{n % 9}/{'f' * 240}{n}.py", f"NUMBER = {n}\n")
    lab.write("question.md", "What is the number?")
    lab.ok(f"propose new o --from question.md --mode objective {NEW} {UNSEEN}")
    change(lab, "o/study.toml", params={"guess": 1}, run={"confirm_seeds": 2})
    change(lab, "o/proposal.toml", branch={"budget_usd": 0, "trials": 9, "search": {"guess": [7]}})
    commit_all(lab, "A project")
    lab.configure(record={"mirror": True})
    lab.ok("supervisor stop")
    lab.watch_the_loop()
    result = lab.ok("study run o --set guess=6")["result"]
    snapshot = lab.nodes("trial")[0].data["snapshot"]
    assert Objects(lab.root / ".openlab/objects").path(snapshot).stat().st_size > LIMITS["bytes"]
    assert len(list(lab.root.glob("openlab-record/code/*"))) > FILES
    assert lab.ok("study run o --set guess=6")["cached"]
    lab.signed("propose approve o --reason Tonight")
    lab.ok("propose execute o")
    assert len(list(lab.copy_of(lab.agents()[-1]["id"]).glob("src/*/*/*.py"))) == FILES
    for command in ("status", "study status o", "study tree o", "propose report o", "context"):
        lab.ok(command)
    for command in ("study diff", "study adopt", "explain"):
        lab.ok(command, result)
    lab.signed("study look o --result", result)
    until(lambda: lab.ok("status")["backup_behind"] is None, "the backup")
    (kept,) = lab.home.glob(".local/state/openlab/backups/*/objects")
    assert all(Objects(kept).get(it["content"]) for it in Objects(kept).manifest(snapshot).values())
    assert "blocks the loop" not in lab.close()
