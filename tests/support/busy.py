"""A lab in the middle of a night: a lead, two branches that wait on the person, and some trials."""

from tests.support.lab import until
from tests.support.messages_api import lab as tool
from tests.support.messages_api import say, shell, steps
from tests.support.scripts import script_study

# It would run, were it ever taken for markup.
HOSTILE = "<img src=x onerror=\"document.title='owned'\"><script>document.title='owned'</script>"
PROPOSAL = """
[proposal]
question = "How steeply does y rise with x?"
harness = "claude"
budget_usd = 3.0
minutes = 60

[[hypothesis]]
id = "linear"
statement = "A line through the origin beats a constant."
falsifier = { metric = "mae", against = "constant" }

[[branch]]
id = "shallow"
hypothesis = "linear"
task = "Try shallow slopes, and mind the SECRET-TASK."
budget_usd = 1.0
trials = 5
stop = { trials_without_gain = 3 }
kill = { worse_than = "constant", after_trials = 3 }

[[branch]]
id = "steep"
hypothesis = "linear"
task = "Try steep slopes."
budget_usd = 1.0
trials = 5
stop = { trials_without_gain = 3 }
kill = { worse_than = "constant", after_trials = 3 }
"""
_DRAWS = """then='open(out + "/fit.svg", "w").write(open("fit.svg").read()); print("epoch 1")'"""
_SVG = """<svg xmlns="http://www.w3.org/2000/svg" width="160" height="90">
<script>document.documentElement.setAttribute("data-owned", "yes")</script>
<path d="M10 80 150 10" stroke="#4c86e0"/></svg>"""


def _lead(request):
    if "How is it going?" in request.news:
        return say("Both branches wait on you.")
    if request.step == 0:
        return tool("agent_spawn", branch="shallow") + tool("agent_spawn", branch="steep")
    if "A comment on" in request.news:
        comment = request.news.rpartition("`comment_reply` on ")[2].split(".")[0]
        return tool("comment_reply", id=comment, text="It was the simplest model.")
    return say("Understood." if "[From the person]" in request.news else "Waiting.")


def _script(request):
    if ", a lead." in request.prompt:
        return _lead(request)
    if "Try shallow" in request.prompt:
        return steps(
            tool("study_run", name="s", set=["slope=1"]),
            shell("echo '# A SECRET-EDIT is in no transcript' >> notes.py # SECRET-COMMAND"),
            tool("study_run", name="s", set=["slope=2", _DRAWS], about="Double the slope"),
            tool("raid_add", kind="risk", text=f"The slope may not hold far out. {HOSTILE}"),
            tool("inbox_request", about="question", text=f"Go past a slope of two? {HOSTILE}"),
            say(f"SECRET-WORDS {HOSTILE}"),
        )(request)
    return steps(
        tool("study_run", name="s", set=["slope=3"]),
        tool("study_run", name="s", set=["then='1 / 0'"]),
        tool("inbox_request", about="budget", text="Two more ideas to try.", budget_usd=1.5),
    )(request)


def start_night(lab, claude):
    """Returns the lead's id, once every agent is resting."""
    claude.script = _script
    script_study(lab)
    lab.write("fit.svg", _SVG)
    lab.write("s/README.md", "# Slopes\n\nWe fit a line through the origin.\n")
    lab.write("s/proposal.toml", PROPOSAL)
    lab.signed("propose approve s --reason Tonight")
    lead = lab.ok("propose execute s --detach")["lead"]
    until(lambda: len(lab.call("inbox")["requests"]) == 2, "both requests")
    until(lambda: {row["state"] for row in lab.agents()} <= {"idle", "waiting"}, "all to rest")
    best = lab.call("study status", name="s")["best"]["result"]
    lab.call("study claim", name="s", text="Two is the slope.", result=best, against="constant")
    return lead
