"""What a hook adds to each tool call of a hand-started session."""

import json
import shlex
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from bench.measure import Comparison, medians_s, scratch_lab
from openlab.agents.setup import hooks


def run() -> Iterator[Comparison]:
    with scratch_lab() as lab:
        lab.configure(sessions={"budget_usd": 10})
        lab.ok("init --claude --yes")
        lab.ok("study new s --template tabular")
        call = {"tool_name": "Bash", "tool_input": {"command": "python s/model.py | head -5"}}
        about = {"session_id": "s", "cwd": str(lab.root), "hook_event_name": "PreToolUse"}
        payload = json.dumps({**about, **call}).encode()
        bare = [sys.executable, "-I", "-S", "-c", ""]
        commands = (
            ["/bin/sh", "-c", hooks.command("claude")],
            bare,
            ["/bin/sh", "-c", f"exec {shlex.join(bare)}"],  # A CLI starts every hook like this.
        )
        options = {"input": payload, "cwd": lab.root, "env": lab.env}
        sides = (partial(subprocess.check_output, command, **options) for command in commands)
        hook_s, bare_s, in_shell_s = medians_s(*sides, rounds=200)
        [session] = lab.agents()
        assert "model.py" in session["last_action"] and not session["flags"], session
    yield Comparison("hook / empty python -I -S", hook_s, bare_s, "s", at_most=1.5)
    yield Comparison("hook / the same, started by a shell", hook_s, in_shell_s, "s")
