import pandas as pd

from tests.docs.reader import walks
from tests.support import competitions
from tests.support.lab import Lab
from tests.support.studies import QUICK_MODEL


def make_quick(lab, study):
    lab.write(f"{study}/model.py", QUICK_MODEL)
    lab.edit(f"{study}/study.toml", "folds = 5", "folds = 1")


@walks("benchmark-mode.md")
def test_an_entry_at_a_terminal_and_one_that_is_signed_beforehand(lab, reader, claude):
    train, test = (days.rename(columns={"temp_min": "x"}) for days in competitions.seattle())
    public = lab.home / "competitions/leaf-classification/prepared/public"
    sample = test[["Day"]].assign(temp_max=0)
    competitions.write(public, train, test.drop(columns="temp_max"), sample)
    reader.make_key()

    def submitted(folder):
        return list(pd.read_csv(folder / "submission.csv", dtype=str).Day)

    lab.ok("benchmark mle --prepare --harness claude --budget-usd 20 --minutes 480 --data", public)
    make_quick(lab, "mle-leaf-classification")
    reader.read("benchmark-mode.md", through="--minutes")
    assert submitted(lab.root / "submission") == list(test.Day) and claude.requests

    agent = Lab(lab.home / "agent")
    agent.write("openlab.toml", (lab.root / "openlab.toml").read_text())
    out, logs = lab.home / "submission", lab.home / "logs"
    reader.terminal.start(
        f"cd {agent.root}; export AGENT_DIR=$PWD COMPETITION_ID=spaceship-titanic "
        f"SUBMISSION_DIR={out} LOGS_DIR={logs}"
    )
    reader.terminal.finish()
    reader.instead = {"/home/data": str(public)}
    try:
        reader.read("benchmark-mode.md", through="--prepare")
        make_quick(agent, "mle-spaceship-titanic")
        reader.read("benchmark-mode.md", through="cd ")
        reader.read("benchmark-mode.md", by=["setsid", "--wait"])  # With no terminal.
    finally:
        assert "Traceback" not in agent.close()
    assert submitted(out) == list(test.Day) and list(logs.glob("*.html"))
