"""A repository of 20,000 files: answers during its first trial, a cached run, an agent's copy."""

import itertools
import statistics
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.measure import Comparison, medians_s, scratch_lab
from tests.support.lab import Lab, until
from tests.support.objectives import objective, write_project
from tests.support.scripts import commit_all, git

_FILES, _FILE_BYTES = 20_000, 6_000
_IGNORED = (
    "__pycache__/\n*.py[cod]\n*.so\nbuild/\ndist/\n*.egg-info/\n.venv/\n*.log\nwandb/\n*.ckpt\n"
)
_NUMBERS = itertools.count()


def _write_files(lab: Lab) -> None:
    """Real code: pieces of Python's own library."""
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = b"".join(path.read_bytes() for path in sources)
    for n in range(_FILES):
        (folder := lab.root / f"src/package{n % 40}/part{n % 1000}").mkdir(
            parents=True, exist_ok=True
        )
        start = n * 7919 % (len(text) - _FILE_BYTES)
        (folder / f"module{n}.py").write_bytes(text[start : start + _FILE_BYTES])
    lab.write(".gitignore", _IGNORED)


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _megabytes(folder: Path) -> float:
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) / 1024


def _first_trial(lab: Lab) -> Iterator[Comparison]:
    lab.ok("agent pause --all --reason Asked")
    asked = partial(lab.ok, "agent pause --all --reason Asked")
    idle_s, busy = statistics.median(_seconds(asked) for _ in range(9)), []
    with lab.start("study run o --json") as trial:
        while trial.poll() is None or lab.call("supervisor status")["trials"]:
            busy.append(_seconds(asked))
    assert trial.returncode == 0
    what = "the slowest `agent pause --all` during the first trial / an idle one"
    yield Comparison(what, max(busy), idle_s, "s", at_most=10)
    until(lambda: lab.ok("status")["backup_behind"] is None)


def _cached_run(lab: Lab) -> Iterator[Comparison]:
    def cached() -> None:
        assert lab.ok("study run o")["cached"]

    sides = cached, partial(git, lab, "status"), partial(lab.ok, "supervisor status")
    ours_s, *peers_s = medians_s(*sides, rounds=9)
    what = "a cached study run / git status and an empty command"
    yield Comparison(what, ours_s, sum(peers_s), "s", at_most=3)


def _copies(lab: Lab) -> Iterator[Comparison]:
    agents = []

    def copy() -> None:
        agents.append(lab.spawn(harness="sweep"))

    def worktree() -> None:
        git(lab, "worktree", "add", "-q", "--detach", str(lab.home / f"tree{next(_NUMBERS)}"))

    first_s = _seconds(copy)
    ours_s, git_s = medians_s(copy, worktree, rounds=3)
    yield Comparison("an agent's copy / git worktree add", ours_s, git_s, "s", at_most=1.5)
    yield Comparison("the first of them", first_s, git_s, "s")
    sizes = _megabytes(lab.copy_of(agents[-1])), _megabytes(lab.home / "tree0")
    yield Comparison("the room that they take", *sizes, "MB", at_most=1.5)


def run() -> Iterator[Comparison]:
    with scratch_lab() as lab:
        write_project(lab)
        _write_files(lab)
        evaluation = {"judge": "python judge.py", "private": ["secret/truth.txt"]}
        objective(lab, run={"command": "python solve.py {params}"}, evaluation=evaluation)
        git(lab, "init", "-q")
        git(lab, "config", "core.compression", "1")
        git(lab, "config", "gc.autoDetach", "false")
        commit_all(lab, "A large project")
        for part in (_first_trial, _cached_run, _copies):
            yield from part(lab)
