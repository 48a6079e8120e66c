"""Damaged plans, papers and bundles are read, or refused with a fix. Nothing else may happen."""

import json
import shutil
from contextlib import contextmanager

import pytest
import tomlkit

from openlab import settings
from openlab.errors import Refusal
from openlab.ledger import bundle
from openlab.ledger.nodes import NO_HASH, link
from openlab.operations import reading
from openlab.studies.external import cloning
from openlab.workspace import Workspace
from tests.support import fuzz, released

TOML_VALUES = [value for value in fuzz.VALUES if value not in (None, [None], "\ud800")]
TOML_PIECES = [
    b"[",
    b"]]",
    b"=",
    b'"',
    b"\xff",
    b"\r",
    b"\0",
    b".",
    b"inf",
    b"1979-05-27",
    b"\n[x]\n",
]
BINDINGS = [
    "{{",
    "}}",
    "{{best.",
    "|",
    "|99",
    "|-1",
    "{{best}}",
    "{{result:abcd.mae}}",
    "[@",
    "\\",
    "$",
]
BINDINGS += [
    "{{best.mae.low|%}}",
    "{",
    "}",
    "\\input{paper}",
    "![](",
    "<!--",
    "`",
    "%",
    "\ue0000\ue001",
]


@pytest.fixture
def root(tmp_path):
    return released.unpack(tmp_path) / "lab"


@contextmanager
def tallied(outcomes, what):
    try:
        yield
        outcomes.add("read")
    except Refusal as refusal:
        assert refusal.code != "bug" and refusal.message and refusal.meaning and refusal.fix
        outcomes.add("refused")
    except Exception as error:
        raise AssertionError(f"this input crashed its reader: {what!r}") from error


def read(root, operation, /, **arguments):
    request = {"operation": operation, "arguments": arguments, "cwd": str(root)}
    return reading.read(str(root), None, request, is_served=False)


@pytest.mark.parametrize("file", ["openlab.toml", "t/study.toml", "s/proposal.toml"])
def test_plans_and_settings(root, file):
    shutil.copytree(root / "s", root / "t")
    valid, outcomes = (root / file).read_bytes(), set()
    values = tomlkit.parse(valid).unwrap()
    for rng in fuzz.rounds(120, file):
        if rng.random() < 0.7:
            damaged = tomlkit.dumps(fuzz.mutated(rng, values, TOML_VALUES)).encode()
        else:
            damaged = fuzz.spliced(rng, valid, TOML_PIECES)
        (root / file).write_bytes(damaged)
        with tallied(outcomes, damaged):
            settings.load(Workspace(root))
            read(root, "study status", name="t")
            read(root, "propose lint", name="s")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("main", ["paper.md", "paper.tex"])
def test_paper_bindings(root, main):
    folder, outcomes = root / "s/paper", set()
    manifest = folder / "paper.toml"
    manifest.write_text(manifest.read_text().replace("paper.md", main))
    valid = "It reached {{best.mae|2}} in {{best.trial}}, and beat {{best.constant.mae}}.\n"
    for rng in fuzz.rounds(100, main):
        damaged = fuzz.spliced(rng, valid, BINDINGS)
        (folder / main).write_text(damaged)
        with tallied(outcomes, damaged):
            read(root, "paper show", name="s")
            read(root, "paper check", name="s")
    assert outcomes == {"read", "refused"}


def test_bundles_whose_chain_is_whole(root):
    """The forger recomputes every hash, and leaves out the signatures, which would give it away."""
    folder, outcomes = root.with_name("bundle"), set()
    lines = (folder / bundle.RECORD).read_bytes().splitlines()
    nodes = [node for line in lines if "act" not in (node := json.loads(line)["node"])]
    manifest = json.loads((folder / bundle.MANIFEST).read_bytes())
    for rng in fuzz.rounds(80):
        head, lines, victim = NO_HASH, [], rng.choice(nodes)
        damaged = {**victim, "data": fuzz.mutated(rng, victim["data"])}
        for seq, node in enumerate(nodes, 1):
            node = {**(damaged if node is victim else node), "seq": seq}
            body = json.dumps(node, separators=(",", ":")).encode()
            lines.append(bundle.line(head := link(head, body), body))
        (folder / bundle.RECORD).write_bytes(b"".join(lines))
        ending = {"nodes": len(nodes), "head": head.hex()}
        (folder / bundle.MANIFEST).write_text(json.dumps(manifest | ending))
        with tallied(outcomes, damaged):
            json.dumps(read(root, "status", bundle=str(folder)))
            cloning.read(folder, root, with_code=True)
    assert outcomes == {"read", "refused"}
