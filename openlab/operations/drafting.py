"""Writing a proposal: the first version, and a planner's."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from openlab import files, tomlfile
from openlab.agents.harnesses import HARNESSES
from openlab.budgets.accounts import Cap, microusd
from openlab.errors import Refusal, unknown, usage
from openlab.operations import studies
from openlab.operations.call import Call, Served
from openlab.operations.proposals import linted, plan_and_trials_left
from openlab.studies.proposals import proposal as proposals
from openlab.studies.proposals import scaffold
from openlab.supervisor import spawning
from openlab.supervisor.tree import Agent
from openlab.workspace import checked_name

Json = dict[str, Any]
_QUESTION_BYTES_MAX = 100_000


async def new(
    call: Served,
    name: str,
    from_: Path | None,
    mode: str | None,
    study: str | None,
    budget_usd: float,
    minutes: float,
    harness: str,
    after: str | None = None,
    **flags: Any,
) -> Json:
    path = call.root / name / proposals.FILE
    if harness not in HARNESSES:
        raise unknown("harness", harness, HARNESSES)
    if path.exists():
        raise Refusal(
            "already-exists",
            f"{name}/{proposals.FILE} already exists",
            "Nothing was written over.",
            "Edit it, or choose another name.",
        )
    sequel = await _sequel(call, after, mode or study) if after else None
    if from_ is None and sequel is None:
        raise usage("propose new needs --from", "Give a text file with the question.")
    question, written = _question(from_) if from_ else sequel.question if sequel else "", []
    study = sequel.study if sequel else study
    if study is None:
        if mode is None:
            raise usage("propose new needs --mode or --study", "See `openlab propose new --help`.")
        made = await studies.new(call, name, template=mode, question=question, **flags)
        written = made["files"]
    elif given := [flag for flag, value in flags.items() if value]:
        raise usage(
            f"--{given[0]} describes a new study, and --study names an old one", "Drop one."
        )
    study = checked_name(study or name, "study")
    plan, trials_left = plan_and_trials_left(call.record, call.root, study)
    limits = (budget_usd, minutes, trials_left)
    text = scaffold.text(name, study, plan, question, harness, *limits, sequel)
    files.write(path, text.encode())
    return {"proposal": name, "study": study, "files": [*written, f"{name}/{proposals.FILE}"]}


async def _sequel(call: Served, after: str, other: str | None) -> scaffold.Sequel:
    if other:
        raise usage("--after goes on with that proposal's study", "Drop --mode and --study.")
    before = (call.workspace, checked_name(after, "proposal"))
    sequel: scaffold.Sequel = await call.supervisor.workers.call(
        "openlab.operations.findings:of", *before
    )
    return sequel


def _question(path: Path) -> str:
    try:
        text = files.decode(files.read_inside(path.parent, path.name, _QUESTION_BYTES_MAX)).strip()
    except OSError as error:
        raise usage(
            f"{path} cannot be read: {error.strerror}", "Write the question in it."
        ) from None
    if not text or "\0" in text:
        raise usage(
            f"{path.name} is empty, or is not text", "Write the question in it, as plain text."
        )
    return text


async def draft(
    call: Served, name: str, harness: str | None, budget_usd: float, minutes: float
) -> Json:
    file = proposals.file(call.root, name)
    terms = file.values().get("proposal")
    named = terms.get("harness") if isinstance(terms, dict) else None
    harness = harness or (named if isinstance(named, str) and named != "sweep" else "claude")
    if harness == "sweep":
        raise usage("a sweep has no model, so it cannot plan", "Use --harness claude or codex.")
    task = f"Fill in {file.name}, which holds the question. Check it with propose_lint on {name!r}."
    order = spawning.Order("planner", harness, task, Cap(microusd(budget_usd)), minutes)
    # A handler runs to its end even if the client leaves, so the draft is never lost.
    planner = await spawning.spawn(call.supervisor, call.charter(), None, order, call.actor)
    await call.supervisor.until(lambda: not planner.is_live)
    saved = _take_draft(call, name, file.text, planner)
    problems = []
    try:
        linted(Call(call.workspace, call.record, planner.id, {}), name)
    except Refusal as refusal:
        problems = refusal.details.get("problems", [])
    return {"proposal": name, "file": saved, "problems": problems, "planner": planner.row()}


def _take_draft(call: Served, name: str, before: str, planner: Agent) -> str:
    relative = f"{name}/{proposals.FILE}"
    try:
        copy = call.workspace.agent_copy(planner.id)
        drafted = files.read_inside(copy, relative, tomlfile.BYTES_MAX)
    except OSError:
        drafted = before.encode()
    if files.decode(drafted) == before:
        raise Refusal(
            "no-draft",
            f"the planner left {relative} as it was: {planner.reason or planner.state}",
            "Your file is unchanged.",
            f"Read `openlab agent logs {planner.id}`, then try again or write it yourself.",
        )
    theirs = call.root / relative
    if theirs.exists() and files.decode(theirs.read_bytes()) != before:
        relative = f"{name}/proposal.draft.toml"  # The person has edited theirs meanwhile.
    files.write(call.root / relative, drafted)
    return relative
