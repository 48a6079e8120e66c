"""A scripted model that climbs. It knows only what each request holds, as a real one would."""

import json
import random
import re

from tests.support.messages_api import lab as tool
from tests.support.messages_api import say, shell
from tests.support.objectives import change
from tests.support.scripts import commit_all

# One branch edits the code, and two set parameters. Each can find a third of the answer.
SOLVE = """\
import os, sys
a = 0.0
given = dict(word.split("=") for word in sys.argv[1:])
open(os.environ["OPENLAB_OUT"] + "/point", "w").write(f"{a} {given['b']} {given['c']}")
"""
JUDGE = """\
import os, random
point = [float(word) for word in open(os.environ["OPENLAB_OUT"] + "/point").read().split()]
truth = [float(word) for word in open("secret/truth.txt").read().split()]
assert max(map(abs, point)) < 8, "that is off the map"
noise = random.Random(f"{os.environ['OPENLAB_SEED']} {point}").gauss(0, 0.01)
print(f"METRIC error={sum((x - y) ** 2 for x, y in zip(point, truth)) + noise}")
"""
KNOBS = {"method": "a", "inputs": "b", "details": "c"}
PROGRAM = "Never move by more than three."


def propose(lab, harness, flags="", **climb):
    """Writes the project, and the proposal `o`."""
    lab.write("solve.py", SOLVE)
    lab.write("judge.py", JUDGE)
    lab.write("program.md", PROGRAM)
    lab.write("secret/truth.txt", "3 -2 5")
    lab.write("secret/reserve.txt", "3.1 -2.1 4.9")
    lab.write("question.md", "Where is the point?")
    lab.ok(
        "propose new o --from question.md --mode objective --metric error --edit solve.py "
        "--command 'python -S solve.py {params}' --judge 'python -S judge.py' "
        "--private secret/truth.txt --reserve secret/truth.txt=secret/reserve.txt "
        f"--harness {harness} {flags}"
    )
    change(lab, "o/study.toml", params={"b": 0.0, "c": 0.0})
    change(lab, "o/proposal.toml", climb=climb)
    commit_all(lab, "A project")


def script(request):
    role = re.search(r"You are agent:\w+, a (\w+)\.", request.prompt)[1]
    return {"climber": _climber, "lead": _lead, "reviewer": _reviewer}[role](request)


def _reply(request):
    """The last tool's, if that is what the model is to answer."""
    last = request.results[-1] if request.results else ""
    return parsed(last) if last in request.news else {}


def parsed(result):
    """A CLI puts a failed command's exit code before its output, and may add a reminder after."""
    start = result.find('{"ok": ')
    return json.JSONDecoder().raw_decode(result, start)[0] if start >= 0 else {}


def _has_lost(reply):
    if not reply.get("ok", True):
        return reply["error"]["code"] == "invalid-candidate"
    against = reply.get("data", {}).get("against")
    return bool(against) and against["parent"]["gain"]["value"] <= 0


def _trial(knob, value):
    about = f"{knob} to {value}"
    if knob != "a":
        return tool("study_run", name="o", set=[f"{knob}={value}"], about=about)
    edit = f"sed -i 's/^a = .*/a = {value}/' solve.py"
    return shell(f"{edit} && echo '{about}' && openlab study run o --about '{about}' --json")


def _climber(request):
    knob = KNOBS[re.search(r"the branch `(\w+)`", request.prompt)[1]]
    reply, kept = _reply(request), _kept(request, knob)
    if re.search("this round ends|branch has ended|only a few more|nearly up", request.text):
        if reply.get("data", {}).get("note") or "this round ends" not in request.news:
            return say(f"I kept {knob} at {kept}.")
        return tool("study_note", name="o", text=f"Best is {knob} at {kept}. Do not go past 8.")
    if _has_lost(reply):
        return tool("study_checkout", result="best")
    dice = random.Random(request.prompt + str(request.step))
    return _trial(knob, round(kept + dice.uniform(-1, 1) * dice.choice([0.3, 3, 5]), 3))


def _kept(request, knob):
    """By the notebook, and then by each trial of this session that gained."""
    noted = re.findall(rf"Best is {knob} at (-?[\d.]+\d)", request.prompt)
    kept = float(noted[-1]) if noted else 0.0
    for result in request.results:  # Not by the calls: one that a kill cuts off has no result.
        if '"against"' in result and not _has_lost(reply := parsed(result)):
            echoed = re.search(r"\ba to (-?[\d.]+)", result)
            kept = float(echoed[1] if knob == "a" else reply["data"]["params"][knob])
    return kept


def _own_turns(request):
    items = request.body.get("messages") or request.body["input"]
    return [i for i in items if i.get("role") == "assistant" or i.get("type", "").endswith("_call")]


def _lead(request):
    if request.step == 0:
        first, *others = (
            tool("agent_spawn", branch=b) for b in re.findall(r"Branch `(\S+)`", request.prompt)
        )
        return sum(others, first)
    if "All branches have ended" not in request.text:
        return say("Waiting.")
    orders, done = request.text.split("All branches have ended")[1], json.dumps(_own_turns(request))
    if "study_checkout" not in done or _has_lost(_reply(request)):
        return tool("study_checkout", result="best")
    others = re.findall(r'Not in it is [^\n]*"(\w) to (-?[\d.]+)"', orders)
    for knob, value in [*others, ("b", "0.0001")]:
        if f"{knob} to {value}" not in done:
            return _trial(knob, value)
    return say("The three gains add up.")


def _reviewer(request):
    winner = re.search(r"Review (result:\w+)", request.prompt)[1]
    if request.step == 0:
        return tool("study_diff", a="start", b=winner)
    if request.step == 1 and "+a = " in request.results[0]:
        return tool("decide", choice="reject", about=winner, reason="It has a constant in it.")
    return say("I have read it.")
