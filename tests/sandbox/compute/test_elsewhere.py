"""What is the same for every back end, and so is tried over SSH alone."""

import io
import os
import re
import subprocess
import sys

import pytest

from openlab.errors import Refusal
from openlab.ledger.record import Record
from openlab.sandbox.compute import transfer
from openlab.sandbox.compute.far import bundles
from openlab.sandbox.compute.far.store import Store
from openlab.sandbox.compute.job import Job, Step
from openlab.sandbox.compute.local import Local
from openlab.sandbox.compute.remote import Remote
from openlab.settings import ComputeSettings, load
from openlab.studies.proposals import approval
from openlab.supervisor.research import confirming
from openlab.workspace import Workspace
from tests.support.engines import BARE, HOLD, Far
from tests.support.lab import is_alive, until
from tests.support.messages_api import lab as tool
from tests.support.messages_api import say, steps
from tests.support.pages import words_at
from tests.support.scans import files
from tests.support.scripts import script_study
from tests.support.steering import blocked, unblock
from tests.support.studies import PROPOSAL


@pytest.fixture
def far(lab, sshd):
    far = Far(lab, "ssh", sshd, sshd)
    script_study(lab, run={"seconds": 300, "memory_mb": 200})
    yield far
    far.release()
    lab.ok("supervisor stop")
    far.cable.pull_out()


def on_top(lab, line):
    lab.write("openlab.toml", f"{line}\n{(lab.root / 'openlab.toml').read_text()}")


def test_the_default_takes_everything_that_trains_but_a_look(lab, far):
    on_top(lab, 'default_compute = "far"')
    far.configure(usd_per_hour=1)
    lab.ok("study check s")
    result = lab.ok("study run s --set slope=2")["result"]
    assert lab.ok("study reproduce", result)["matches"]
    assert len(lab.nodes("rent")) == 4  # With `start`.
    until(lambda: not os.listdir(far.dir / "jobs"), "the clean-up")
    before = far.cable.sent
    assert lab.signed("study look s --result", result)["metrics"]["mae"]["value"] < 1
    assert (far.cable.sent, len(lab.nodes("rent"))) == (before, 4)
    lab.write("new.csv", "x\n0.12345\n")
    here = lab.ok("study predict", result, "--data", "new.csv")["first"]
    assert far.cable.sent == before
    assert lab.ok("study predict", result, "--data", "new.csv", "--on", "far")["first"] == here
    assert far.cable.sent > before


def test_set_up_lines_a_container_and_data_that_is_there_make_the_environment(lab, far, tmp_path):
    (there := tmp_path / "there").mkdir()
    (there / "w").write_text("3")
    (there / "copy").write_bytes(big := os.urandom(500_000))
    (lab.root / "big.bin").write_bytes(big)
    script_study(lab, run={"read": ["weights"]})
    assert "which is not on far" in lab.refused("study run s --on far")["message"]
    far.configure(data={"weights": str(there)}, setup=["echo no such module; false"])
    assert "no such module" in lab.refused("study run s --on far")["message"]
    far.configure(setup=["export FACTOR='a $b'"], python="/no/python")
    assert "python under [compute.far]" in lab.refused("compute check far")["fix"]

    far.configure(python=sys.executable, container=[*BARE, "--setenv", "IMAGE", "{dir}"])
    assert "unsandboxed" in lab.run("compute check far").stdout
    seen = "then=\"print(open('weights/w').read(), os.environ['FACTOR'], os.environ['IMAGE'])\""
    before = far.cable.sent
    assert not lab.ok("study run s --on far --set", seen)["sandboxed"]
    assert lab.call("study log", name="s")["text"] == f"3 a $b {far.dir}\n"
    assert far.cable.sent - before < len(big)
    assert len(lab.nodes("trial")) == 1


def test_the_key_holds_the_environment_that_ran_and_limits_hold_there(lab, far, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    far.configure(python=str(tmp_path / "env/bin/python"))
    assert lab.ok("study run s --on far")["trial"] == 1
    (site / "new-1.dist-info").mkdir()
    assert lab.ok("study run s --on far")["trial"] == 2
    greedy = "then=\"import time; x = b'x' * (400 << 20); time.sleep(60)\""
    assert lab.refused("study run s --on far --set", greedy)["reason"] == "memory"

    lab.ok("study run s --on far --detach --set", HOLD)
    until(far.held)
    lab.ok("study run s --on far --detach --set slope=1")
    until(lambda: [row["state"] for row in far.jobs()] == ["running", "queued"], "max_jobs")
    (site / "newer-2.dist-info").mkdir()
    far.release()
    until(lambda: not far.jobs())
    changed = lab.nodes("failure")[-1].data
    assert changed["refunded"] and "newer-2" in changed["error"]["message"]


def test_with_9_dollars_held_for_a_machine_and_10_left_another_job_is_refused(lab, far, claude):
    lab.ok("study run s")  # So that `start` has its score.
    far.configure(usd_per_hour=108)  # $9 for a trial's 300 seconds.
    on_top(lab, 'agent_compute = ["far"]')
    lab.configure(limits={"daily_usd": 10})

    def run(slope):
        return tool("study_run", name="s", on="far", set=[HOLD, f"slope={slope}"], detach=True)

    # The first job starts while a slow reply holds more than the dollar that it leaves.
    claude.script = steps(run(0), blocked().costing(pace_s=0.3), run(1), say("Waiting."))
    agent = lab.spawn(usd=100)
    until(far.held)
    unblock(lab, agent)
    until(lambda: lab.agent(agent)["state"] == "idle")
    assert re.search(
        r"daily cap has \$0\.9\d+ left, and needs \$9\.00", claude.requests[-1].results[2]
    )
    assert lab.agent(agent)["trials"] == len(far.jobs()) == 1


def test_an_agent_detaches_is_woken_pays_and_takes_its_jobs_with_it(lab, far, claude):
    far.configure(usd_per_hour=3.6)
    lab.configure(compute={"dear": {**far.settings, "usd_per_hour": 100}})
    on_top(lab, 'agent_compute = ["far", "dear", "daily"]')
    lab.configure(compute={"daily": {**far.settings, "usd_per_hour": 10.8}})
    lab.configure(limits={"daily_usd": 0.8})
    claude.script = steps(
        tool("study_run", name="s", on="local"),
        tool("study_run", name="s", on="dear"),
        tool("study_run", name="s", on="daily"),
        tool("study_run", name="s", on="far", set=[HOLD], detach=True),
        say("Waiting."),
    )
    lab.edit("openlab.toml", "[harness.claude]\n", '[harness.claude]\npass_env = ["A_KEY"]\n')
    lab.env["A_KEY"] = "only-in-memory"
    agent = lab.spawn()
    until(lambda: far.held() and lab.agent(agent)["state"] == "idle")
    tickets = [path.read_text() for path in lab.root.glob(".openlab/jobs/trial-*/ticket.json")]
    assert tickets and not any("only-in-memory" in ticket for ticket in tickets)
    refusals = claude.requests[-1].results
    assert "may not use the compute local" in refusals[0] and "would cost $8.33" in refusals[1]
    assert "daily cap" in refusals[2]
    idle_usd = lab.agent(agent)["spent_usd"]

    def woken(request):
        assert "Your trial has ended" in request.text
        return tool("study_run", name="s", on="far", set=[HOLD, "slope=1"])

    claude.script = woken
    (first,) = far.held()
    far.release()
    (second,) = until(lambda: not is_alive(first) and far.held())
    lab.ok("agent stop --reason Enough", agent)
    row = lab.wait(agent)
    until(lambda: not is_alive(second))
    rents = [node.data for node in lab.nodes("rent")]
    assert len(rents) == 3 and all(rent["agent"] == agent for rent in rents)  # With `start`.
    assert all(abs(rent["microusd"] - 1000 * rent["seconds"]) <= 1 for rent in rents)
    tokens = lab.nodes("charge")[-1].data
    own = sum(m["microusd"] for m in tokens["models"].values()) + tokens.get("estimated", [0])[0]
    assert round(row["spent_usd"] * 1e6) == own + sum(rent["microusd"] for rent in rents)
    assert "compute on" in words_at(lab, "burn") and "compute on" in words_at(
        lab, f"agents/{agent}"
    )
    assert row["spent_usd"] > idle_usd


def test_no_agents_code_runs_on_a_machine_without_a_sandbox_until_that_is_signed(lab, far, claude):
    far.configure(container=BARE)
    lab.configure(compute={"other": {**far.settings}})
    on_top(lab, 'agent_compute = ["far", "other"]')
    lab.signed("agent allow-unsandboxed --on other --reason Trusted")
    claude.script = steps(*(tool("study_run", name="s", on=name) for name in ("far", "other")))
    lab.wait(lab.spawn())
    assert "far has no sandbox" in claude.requests[-1].results[0]
    assert [node.data["compute"] for node in lab.nodes("trial")] == ["other"]
    assert [node.data["sandboxed"] for node in lab.nodes("result")] == [False]


def test_a_branch_names_its_compute(lab, far):
    text = PROPOSAL.format(harness="sweep").replace("persistence", "constant")
    text = text.replace("lags = [2, 4] }", 'slope = [2] }\ncompute = "afar"')
    lab.write("s/proposal.toml", text.replace("offset = [50, 60, 70]", "slope = [9]"))
    assert lab.refused("propose lint s")["fix"] == "Use one of: local, far."
    lab.edit("s/proposal.toml", "afar", "far")
    lab.signed("propose approve s --reason Tonight")
    assert "on far" in lab.screen
    assert lab.ok("propose execute s")["state"] == "finished"
    where = {node.data["branch"]: node.data["compute"] for node in lab.nodes("trial")}
    assert where == {"windows": "far", "offsets": "local"}

    [asked] = [node for node in lab.nodes("trial") if node.data["compute"] == "far"]
    [scored] = [node for node in lab.nodes("result") if node.data["trial"] == asked.id]
    with Record.open(lab.root / ".openlab/ledger.sqlite") as record:
        planned_s = confirming.slowest_s(record, approval.latest(record, "s"))
    assert planned_s >= scored.at - asked.at > scored.data["seconds"], "its retest must queue too"


def test_a_cancel_that_cannot_get_through_is_made_by_the_next_supervisor(lab, far):
    lab.ok("study run s --on far --detach --set", HOLD)
    (process,) = until(far.held)
    far.cable.pull_out()
    until(lambda: far.jobs()[0]["state"] == "unreachable")
    lab.ok("supervisor stop")
    assert is_alive(process) and not lab.nodes("failure")[0].data["refunded"]
    far.cable.plug_in()
    lab.ok("supervisor start")
    until(lambda: not is_alive(process) and not os.listdir(far.dir / "jobs"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[compute.a]\nkind = "ssh"', "a has no host"),
        ('[compute.a]\nkind = "ssh"\nhost = "-oProxyCommand=x"', "compute.a.host"),
        ('[compute.a]\nkind = "ssh"\nhost = "h"\nqos = "x"', "qos means nothing for ssh"),
        ('[compute.a]\nkind = "pbs"', "no kind of compute named 'pbs'"),
        ('default_compute = "b"', "there is no [compute.b]"),
    ],
)
def test_wrong_settings_are_named(lab, text, said):
    on_top(lab, text)
    with pytest.raises(Refusal) as refused:
        Remote("a", load(Workspace(lab.root)).compute["a"], Local(None, None)).backend()
    assert said in refused.value.message


def bundle(name, content):
    bundles.write(stream := io.BytesIO(), [(name, io.BytesIO(content))])
    return stream.getvalue()


def test_nothing_damaged_cut_short_or_misplaced_is_kept(tmp_path):
    (source := tmp_path / "source").write_bytes(b"rows")
    digest, store = bundles.hash_of(source), Store(tmp_path / "far")
    whole = bundle(digest, b"rows")
    cut = [whole[:end] for end in range(len(whole) - 1)]
    for stream in (whole.replace(b"rows", b"cows"), bundle(digest, b"cows"), *cut):
        with pytest.raises((bundles.Damaged, EOFError)):
            store.receive(io.BytesIO(stream))
    assert not [path for path in store.top.rglob("*") if path.is_file()]
    store.receive(io.BytesIO(whole))
    assert store.lacks([f"blobs/{digest}"]) == []

    job = Job(tmp_path / "job", "", [Step("0", [], {})], 1, 1)
    for name in ("ticket.json", "/etc/x", "steps/0/out/../../../x", "steps/1/out/x", "steps/0/out"):
        with pytest.raises(bundles.Damaged):
            transfer.receive(job, io.BytesIO(bundle(name, b"x")))
    assert not [path for path in job.folder.rglob("*") if path.is_file()]


def test_another_package_can_add_a_back_end(tmp_path, monkeypatch):
    remote = Remote("a", ComputeSettings(kind="pbs", options={"queue": "q"}), Local(None, None))
    with pytest.raises(Refusal):
        remote.backend()
    (about := tmp_path / "pbs-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: pbs\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[openlab.compute]\npbs = for_pbs:make\n")
    (tmp_path / "for_pbs.py").write_text("make = lambda name, settings, *_: settings.options")
    monkeypatch.syspath_prepend(tmp_path)
    assert remote.backend() == {"queue": "q"}


def test_the_key_holds_the_files_that_are_read_there(lab, far, tmp_path):
    (weights := tmp_path / "weights").write_text("2")
    script_study(lab, run={"read": ["w"]})
    far.configure(data={"w": str(weights)})
    run = "study run s --on far --set slope=2"
    first = lab.ok(run)["result"]
    assert lab.ok(run)["cached"]
    weights.write_text("3")
    assert lab.refused("study reproduce", first)["code"] == "read-changed"
    assert not lab.ok(run)["cached"]


def test_a_look_runs_elsewhere_only_as_signed_and_leaves_no_held_out_row_there(lab, sshd):
    far = Far(lab, "ssh", sshd, sshd)
    lab.configure(compute={"cloud": {"kind": "ray", "address": "http://127.0.0.1:9"}})
    script_study(lab)
    lab.edit("train.py", "out = os", "assert 'THERE' in os.environ\nout = os")
    far.configure(setup=["export THERE=1"])
    result = lab.ok("study run s --on far --set slope=2")["result"]
    xs = [line.partition(",")[0] for line in (lab.root / "data/table.csv").read_text().split()[1:]]

    def sent():
        there = b"".join(path.read_bytes() for path in files(far.dir) if "kits" not in path.parts)
        return {x for x in xs if x.encode() in there}

    until(lambda: not list(lab.root.glob(".openlab/compute/*")))
    before = sent()
    error = lab.signed_but_refused(f"study look s --result {result} --on cloud")
    assert "keeps copies" in error["message"] and not lab.nodes("look")
    assert lab.signed(f"study look s --result {result} --on far")["metrics"]["mae"]["value"] < 1
    (look,) = lab.nodes("look")
    assert look.data["compute"] == "far" and "SENT THERE" in " ".join(look.act["shown"])
    until(lambda: not list(lab.root.glob(".openlab/compute/*")))
    assert before and sent() <= before != set(xs)
    lab.ok("supervisor stop")
    far.cable.pull_out()
