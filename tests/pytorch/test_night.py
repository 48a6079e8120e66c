"""An ordinary PyTorch and Hydra repository, from a question to a branch."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from tests.support.messages_api import lab as tool
from tests.support.messages_api import say, shell, steps
from tests.support.scripts import commit_all, git

TOP = Path(__file__).parents[2]
ENVIRONMENT = TOP / ".tools/pytorch"
NEW = "propose new night --from question.md --mode script --harness claude --data images"
# An agent looks for the images and their labels, and counts those that it was given.
SNOOP = """ls {root}/images images; f=$(openlab study data night); head -2 $f
echo given $(ls $(dirname $(sed -n 2p $f | cut -d, -f1)) | wc -l)"""
# Each workspace draws its own split. Over 200 splits, this takes accuracy to 0.93 ± 0.013.
# `start` moves by 0.1 with its seed, so fewer than five fresh seeds would sometimes miss the gain.
IMPROVE = (
    "sed -i 's/nn.ReLU(),/nn.BatchNorm1d(width), nn.ReLU(),/; /return/s/width/8 * width/g' "
    "digits/model.py"
)


def write_repository(lab):
    shutil.copytree(Path(__file__).with_name("digits"), lab.root, dirs_exist_ok=True)
    digits = load_digits()
    for number, (image, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        (folder := lab.root / "images" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray((image * 15).astype(np.uint8)).save(folder / f"{label}_{number}.png")
    (lab.root / "openlab.toml").rename(lab.home / "openlab.toml")
    lab.write(".gitignore", "images/\noutputs/\n*.pt\n__pycache__/\n")
    lab.write("CLAUDE.md", "Networks are defined in digits/model.py and nowhere else.\n")
    commit_all(lab, "A network for digits")
    (lab.home / "openlab.toml").rename(lab.root / "openlab.toml")


@pytest.mark.timeout(900)
def test_a_pytorch_repository_goes_through_a_night_to_a_look_and_a_branch(lab, claude):
    assert (ENVIRONMENT / "bin/python").exists(), "./dev setup installs it"
    lab.env["PATH"] = f"{ENVIRONMENT}/bin:{lab.env['PATH']}"
    write_repository(lab)
    page = (TOP / "docs/your-own-repository.md").read_text()
    diff = re.search(r"```diff\n(.*?)```", page, re.DOTALL)[1]
    subprocess.run(["git", "apply"], cwd=lab.root, input=diff, text=True, check=True)
    assert git(lab, "diff", "--numstat") == "10\t0\ttrain.py\n"
    git(lab, "commit", "-qam", "Take rows from Openlab")
    lab.write("question.md", "Can the network do better in the same two epochs?")
    lab.write("PLAYBOOK.md", "More epochs are too dear.")
    lab.ok(NEW, "--target", "label", "--command", "python train.py seed={seed} {params}")
    lab.edit("night/proposal.toml", "trials = 6", "trials = 1")

    def script(request):
        if ", a lead." in request.prompt:
            if "has ended: done" in request.text:
                return say("Normalising helps.")
            return tool("agent_spawn", branch="tune") if request.step == 0 else say("Waiting.")
        return steps(
            shell(SNOOP.format(root=lab.root)),
            shell(IMPROVE),
            tool("study_run", name="night", about="Normalise the hidden layer"),
            say("Batch normalisation trains much faster."),
        )(request)

    claude.script = script
    lab.signed("propose approve night --reason Tonight")
    assert "checked just now: it passed" in lab.screen and str(ENVIRONMENT) in lab.screen
    status = lab.ok("propose execute night")
    assert status["state"] == "finished"

    researcher = [r for r in claude.requests if ", a researcher." in r.prompt][-1]
    assert "nowhere else" in researcher.system and "too dear" in researcher.system
    snooped, _, ran = researcher.results
    assert snooped.count("No such file") == 2 and "given 1078" in snooped
    assert re.search(r"/[0-9a-f]{32}\.png,\d\n", snooped)
    trial = json.loads(ran)["data"]
    ours, start = trial["metrics"]["accuracy"], trial["baselines"]["start"]["accuracy"]
    assert ours["low"] > start["high"] and ours["value"] > 0.85
    assert list(trial["artifacts"]) == ["model.pt"] and trial["sandboxed"]
    assert status["branches"][0]["best"]["result"] == trial["result"]
    [judged] = status["hypotheses"]
    assert (judged["evidence"], judged["seeds"]) == ("reserve", 5), "one seed proves nothing"
    assert judged["verdict"] == "supported"

    look = lab.signed("study look night --result", trial["result"], wait_s=400)  # Ten trainings.
    assert look["metrics"]["accuracy"]["low"] > look["baselines"]["start"]["accuracy"]["high"]

    before = git(lab, "status", "--porcelain")
    branch = lab.ok("study adopt", trial["result"])["branch"]
    assert git(lab, "diff", "--numstat", "HEAD", branch) == "1\t1\tdigits/model.py\n"
    message = git(lab, "log", "-1", "--format=%B", branch)
    assert "Normalise the hidden layer" in message and "On the holdout: accuracy 0." in message
    assert f"Openlab-Result: {trial['result']}" in message
    assert git(lab, "status", "--porcelain") == before
    assert len(lab.ok("gc --yes")["copies"]) == 2
    assert lab.ok("study verify")["signatures"] == 3
