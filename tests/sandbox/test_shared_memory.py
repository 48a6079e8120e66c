"""Memory that a program shares with its workers is counted once, while they come and go."""

import json
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from openlab.sandbox import warden
from openlab.supervisor.service.machine import runaways

pytestmark = pytest.mark.outside

# As a data loader's workers do, they end together after each epoch. Then it calls another program.
EPOCHS = """
import os, subprocess, time
held = b"x" * (100 << 20)
for epoch in range(40):
    for worker in range(8):
        if not os.fork():
            time.sleep(0.01)
            os._exit(0)
    for worker in range(8):
        os.wait()
    subprocess.run(["true"])
"""
# Neither is too large alone.
TWO = "import os, time; os.fork(); held = b'x' * (100 << 20); time.sleep(100)"
LIMITS = pytest.mark.parametrize(
    ("code", "megabytes", "is_over"),
    [(EPOCHS, 150, False), (EPOCHS, 90, True), (TWO, 150, True)],
    ids=["shared", "shared and too much", "too much together"],
)


@LIMITS
def test_by_a_trials_warden(tmp_path, code, megabytes, is_over):
    step = {"name": "s", "argv": [sys.executable, "-Sc", code], "cwd": ".", "env": {}}
    limits = {"seconds": 200, "memory_bytes": megabytes << 20, "log_bytes": 1 << 20, "parallel": 1}
    job = {"steps": [{**step, "feed": None, "patience": 1}], **limits}
    (tmp_path / "job.json").write_text(json.dumps(job))
    attend = f"from openlab.sandbox import warden; warden.attend({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", attend], check=True)
    reason = json.loads((tmp_path / "exit.json").read_text())["reason"]
    assert reason == ("memory" if is_over else "ok")


@LIMITS
def test_by_the_watch_on_an_agents_commands(code, megabytes, is_over):
    bounds, found = runaways.Bounds(megabytes << 20, 100, 1 << 30), None
    with psutil.Popen([sys.executable, "-Sc", code], start_new_session=True) as root:
        while root.poll() is None and not found:
            command = runaways.Command(None, [root, *root.children()])
            found = runaways.find([command], bounds)
        if found:
            os.killpg(root.pid, signal.SIGKILL)
    assert bool(found) == is_over


def test_a_disk_is_not_taken_for_the_tmpfs_that_covered_it_a_moment_ago(tmp_path, monkeypatch):
    """A sandbox that is being set up has a tmpfs at /tmp, and then a folder of the disk."""
    script = f"mount -t tmpfs none {tmp_path} && echo && read _ && umount -l {tmp_path} && echo"
    command = ["unshare", "--mount", "--map-root-user", "sh", "-c", f"{script} && read _"]
    measure, pipe, answers = shutil.disk_usage, subprocess.PIPE, []

    def too_late(place):
        root.stdin.write(b"\n")
        answers.append(root.stdout.readline())
        return measure(place)

    with subprocess.Popen(command, 0, stdin=pipe, stdout=pipe) as root:
        assert root.stdout.readline()
        monkeypatch.setattr(shutil, "disk_usage", too_late)
        assert not warden._Memory(root.pid).is_over(20 << 20)
    assert answers == [b"\n"]
