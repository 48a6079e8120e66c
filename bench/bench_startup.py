"""How long the quickest commands take, beside an interpreter that does nothing."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.measure import Comparison, medians_s, scratch_lab


def run() -> Iterator[Comparison]:
    openlab = str(Path(sys.executable).with_name("openlab"))
    with scratch_lab() as lab:
        lab.ok("supervisor start")
        commands = [
            [openlab, "--help"],
            [sys.executable, "-c", ""],
            [openlab, "agent", "list"],
            [sys.executable, "-I", "-S", "-c", ""],
        ]
        sides = (partial(subprocess.check_output, c, cwd=lab.root, env=lab.env) for c in commands)
        help_s, python_s, list_s, bare_s = medians_s(*sides, rounds=30)
    yield Comparison("openlab --help / empty python", help_s, python_s, "s", at_most=3)
    yield Comparison("agent list / empty python -I -S", list_s, bare_s, "s", at_most=5)
