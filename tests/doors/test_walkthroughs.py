"""The pages' own commands are run, and must print what the pages show."""

import json
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
ID = re.compile(r"\b[a-z-]+:[0-9a-f]{12}\b")


def blurred(text):
    return " ".join(re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "DAY", ID.sub("ID", text)).split())


def output_of(lab, command):
    if not command.startswith("openlab "):
        return subprocess.check_output(command, shell=True, cwd=lab.root, text=True)
    child, screen = lab.terminal(command.removeprefix("openlab ")), ""
    while child.expect([r"passphrase[^\n]*: $", child.delimiter]) == 0:
        screen += child.before
        child.sendline("correct horse")
    screen += child.before
    child.close()
    assert bool(child.exitstatus) == ("error: " in screen), screen
    return screen


def walk(lab, page):
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    steps, ours = "".join(blocks).replace("\\\n", "").split("$ ")[1:], {}
    assert steps
    for command, *shown in map(str.splitlines, steps):
        printed = output_of(lab, ID.sub(lambda found: ours[found[0]], command))
        assert ("error: " in printed) == any(line.startswith("error: ") for line in shown), printed
        for line in shown:
            assert blurred(line) in blurred(printed), (command, printed)
        for theirs in ID.findall("\n".join(shown)):
            kind = theirs.partition(":")[0]
            ours.setdefault(theirs, re.search(rf"{kind}:[0-9a-f]{{12}}", printed)[0])


def test_the_first_five_minutes(lab):
    shutil.copy(ROOT / "openlab/samples/seattle-weather.csv", lab.root)
    walk(lab, "first-five-minutes.md")


def test_an_existing_project(lab):
    lab.write("config.yaml", "optim:\n  name: adamw\n  lr: 1e-3\n")
    for seed, (fp32, int8) in enumerate([(0.912, 0.909), (0.915, 0.911), (0.910, 0.908)], 1):
        numbers = {"fp32": {"accuracy": fp32}, "int8": {"accuracy": int8}}
        lab.write(f"results/seed{seed}/metrics.json", json.dumps(numbers))
    walk(lab, "existing-projects.md")
