"""Requests to the person."""

from tests.support.lab import until
from tests.support.messages_api import lab as tool
from tests.support.messages_api import say, shell, steps
from tests.support.steering import until_state


def test_an_agent_asks_and_carries_on_and_each_decision_reaches_it(lab, model):
    work = steps(
        tool("inbox_request", about="question", text="Metric\x1b[2J or imperial?"),
        shell("openlab inbox request budget 'One more idea' --budget-usd 3 --json"),
        tool("inbox_request", about="budget", text="And another", budget_usd=9),
        shell("openlab inbox decide $(openlab inbox | head -c 20) --answer Mine --json"),
        say("I carried on."),
    )
    model.script = lambda r: say("Noted.") if "Your request" in r.news else work(r)
    agent = lab.spawn(harness=model.harness, role="reviewer")
    row = until_state(lab, agent, "waiting")
    question, first, second = (request["id"] for request in lab.ok("inbox")["requests"])
    assert (row["flags"], row["summary"]) == (["WAITING"], "I carried on.")
    assert question in row["flag_reasons"]["WAITING"]
    assert "person-required" in model.requests[-1].results[3]
    shown = lab.run("inbox").stdout
    assert "or imperial?" in shown and "\x1b" not in shown and f"decide {first} --grant" in shown

    assert lab.refused("inbox decide --grant", first)["code"] == "person-required"
    assert lab.refused("inbox decide --answer Metric", question)["code"] == "person-required"
    assert lab.refused("inbox decide --grant", question)["code"] == "usage"
    assert lab.agent(agent)["budget_usd"] == 1 and not lab.nodes("closure")

    assert lab.signed("inbox decide --grant", first)["state"] == "granted"
    assert "One more idea" in lab.screen and "$1.00 to $3.00" in lab.screen
    assert "no longer open" in lab.refused("inbox decide --grant", first)["message"]
    lab.signed("inbox decide --deny --answer Enough", second)
    until(lambda: f"{second} is denied" in model.requests[-1].text)
    lab.signed("inbox decide --answer Metric", question[8:14])
    row = lab.wait(agent)
    assert (row["state"], row["flags"], row["budget_usd"]) == ("done", [], 3)
    heard = model.requests[-1].text
    assert f"{first} is granted" in heard and "The person says: Metric" in heard
    assert lab.ok("inbox")["requests"] == []
    decided = [(r["state"], r["answer"]) for r in lab.ok("inbox --all")["requests"]]
    assert decided == [("answered", "Metric"), ("granted", None), ("denied", "Enough")]
    assert lab.ok("study verify")["signatures"] == 4


def test_a_grant_revives_its_exhausted_asker_and_a_stop_makes_a_question_lapse(lab, claude):
    def script(request):
        if "is granted" in request.text:
            return say("Thank you.")
        asks = [tool("inbox_request", about="question", text=f"Why {n}?") for n in range(11)]
        more = tool("inbox_request", about="budget", text="More", budget_usd=2)
        if request.step == 0:
            return sum([more, *asks], more)
        return shell("true").costing(input=15_000)

    claude.script = script
    agent = lab.spawn(usd=0.3)
    assert lab.wait(agent)["flags"] == ["WAITING"] and lab.agent(agent)["state"] == "exhausted"
    requests = lab.ok("inbox")["requests"]
    assert [r["about"] for r in requests] == ["budget"] + ["question"] * 9, "once each, ten at most"
    lab.signed("inbox decide --grant", requests[0]["id"])
    until(lambda: lab.agent(agent)["summary"] == "Thank you.")
    assert lab.ok("agent stop --reason Morning", agent)["flags"] == []
    assert {r["state"] for r in lab.ok("inbox --all")["requests"][1:]} == {"lapsed"}
    assert "lapsed" in lab.refused("inbox decide --answer So", requests[1]["id"])["message"]
