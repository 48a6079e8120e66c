import pexpect


def test_the_tour_runs_the_main_job_and_leaves_a_workspace_that_verifies(lab):
    kept = lab.home / "tour"
    tour = lab.terminal("tour --dir", kept)
    for command in ("new", "lint", "approve", "execute"):
        tour.expect_exact(f"$ openlab propose {command} seattle")
    tour.expect("running")
    tour.expect_exact("$ openlab propose status seattle")
    tour.expect_exact("$ openlab study verify seattle")
    tour.expect(pexpect.EOF)
    tour.close()
    assert tour.exitstatus == 0

    assert lab.ok("study verify --root", kept)["key"]["demo"] is True
    assert lab.ok("supervisor status --root", kept)["running"] is False
    assert not list(lab.home.rglob("*.key")) and "NOAA" in (kept / "CREDIT.md").read_text()
    agents = lab.ok("agent list --root", kept)["agents"]
    assert [(a["harness"], a["state"], a["sandboxed"]) for a in agents] == [
        ("sweep", "done", True)
    ] * 3
    lags, shrink = lab.ok("propose status seattle --root", kept)["hypotheses"]
    assert lags["best"]["value"] < lags["baseline"]["value"] and shrink["verdict"] == "refuted"
    assert lab.refused("tour --dir", kept)["code"] == "usage"
