"""`./dev bench suite COMMIT`: `./dev test` in a fresh clone of HEAD, beside one of COMMIT.

Unlike the other benchmarks it needs the network, since each clone installs its own packages.
"""

import subprocess
import sys
import tempfile
import time

from bench.measure import Comparison


def _minutes(revision: str) -> float:
    with tempfile.TemporaryDirectory(prefix="openlab-suite-") as clone:
        subprocess.run(["git", "clone", "-q", "--no-checkout", ".", clone], check=True)
        subprocess.run(["git", "checkout", "-q", "--detach", revision], cwd=clone, check=True)
        started = time.monotonic()
        if subprocess.call(["./dev", "test"], cwd=clone):
            sys.exit(f"The tests of {revision} failed, so their time says nothing.")
        return (time.monotonic() - started) / 60


if len(sys.argv) != 2:
    sys.exit("Name the commit to compare with, such as the last release: ./dev bench suite COMMIT")
peer = subprocess.check_output(["git", "rev-parse", "--verify", sys.argv[1]], text=True).strip()
print(Comparison(f"the tests / {sys.argv[1]}'s", _minutes("HEAD"), _minutes(peer), "minutes", 1.5))
