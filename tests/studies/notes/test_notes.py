from tests.support.lab import until
from tests.support.messages_api import lab as tool
from tests.support.messages_api import say, steps
from tests.support.steering import blocked
from tests.support.studies import quick_study


def test_agents_and_the_person_share_one_log_which_refusals_feed(lab, claude):
    claude.script = steps(
        tool("raid_add", kind="risk", text="The sensor drifts."),
        tool("raid"),
        say("Noted."),
    )
    mine = lab.ok("raid add assumption", "Days are independent.")["id"]
    agent = lab.wait(lab.spawn())["id"]
    assert "Days are independent." in claude.requests[-1].news
    lab.refused("agent resume", agent, "--reason", "x")  # A slip, not an issue.
    for _ in range(2):
        lab.write("bad.csv", "")
        assert lab.refused("study new t --template tabular --data bad.csv --target y")

    assumption, risk, issue = lab.ok("raid")["items"]
    assert (assumption["id"], risk["kind"], risk["by"]) == (mine, "risk", agent)
    assert issue["source"] == "refusal" and "study new was refused (2 times)" in issue["text"]

    for item in (risk, issue):
        lab.ok("raid close", item["id"], "--reason", "Dealt with.")
    assert [item["id"] for item in lab.ok("raid")["items"]] == [mine]
    assert "Closed by user: Dealt with." in lab.run("raid --all").stdout
    lab.refused("study new t --template tabular --data bad.csv --target y")
    assert [item["id"] for item in lab.ok("raid")["items"]] == [mine, issue["id"]]
    assert lab.refused("raid close", risk["id"], "--reason", "Again.")["code"] == "not-allowed"
    assert lab.refused("raid add risk x --study nope")["code"] == "not-found"


def test_a_comment_waits_for_a_lead_and_never_quotes_the_data(lab, claude):
    quick_study(lab)
    lab.write("README.md", "# Title\nWe use ridge.\n")
    (lab.root / "link.md").symlink_to("table.csv")
    for name in ("table.csv", "link.md", ".openlab/ledger.sqlite"):
        assert lab.refused("comment add", name, "Look.", "--line", 2)["code"] == "not-found"
    assert lab.refused("comment add README.md x --line 9")["code"] == "usage"
    assert lab.refused("comment add /etc/hostname x")["code"] == "usage"

    comment = lab.ok("comment add README.md", "Why ridge?", "--line", 2)
    assert (comment["state"], comment["quote"]) == ("waiting", "We use ridge.")

    def script(request):
        if "Why ridge?" in request.news and "> We use ridge." in request.news:
            return tool("comment_reply", id=comment["id"], text="It is quick.")
        return say("Done.")

    claude.script = script
    lead = lab.wait(lab.spawn(role="lead"))["id"]
    (thread,) = lab.ok("comment list")["comments"]
    assert thread["state"] == "answered"
    assert [(r["by"], r["text"]) for r in thread["replies"]] == [(lead, "It is quick.")]


def test_a_comment_that_its_lead_never_read_goes_to_the_next(lab, claude):
    lab.write("README.md", "We use ridge.\n")
    claude.script = steps(blocked())
    first = lab.spawn(role="lead")
    until(lambda: claude.requests)
    lab.ok("agent pause", first, "--reason", "Wait")
    assert lab.ok("comment add README.md", "Why ridge?")["state"] == "queued"
    lab.ok("agent stop", first, "--reason", "Enough")
    lab.wait(first)
    assert lab.ok("comment list")["comments"][0]["state"] == "waiting"

    claude.script = lambda request: say("It is quick." if "Why ridge?" in request.text else "Done.")
    for _ in range(2):
        lab.wait(lab.spawn(role="lead"))
    (thread,) = lab.ok("comment list")["comments"]
    assert [reply["text"] for reply in thread["replies"]] == ["It is quick."]
    assert len([node for node in lab.nodes("message") if "comment" in node.data]) == 2
