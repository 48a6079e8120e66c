"""What can be checked of the manual without running it."""

import ast
import importlib
import re

from openlab.cli import reference
from tests.docs import pages
from tests.docs.pages import PAGES, ROOT

FLAG = r"--[a-z][\w-]*"
ROOMS = ("openlab", "agents", "budgets", "ledger", "roles", "sandbox", "studies", "supervisor")


def raised_codes():
    sources = (path.read_text() for room in ROOMS for path in (ROOT / room).rglob("*.py"))
    for source in (source for source in sources if "Refusal(" in source):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Refusal":
                first = ast.walk(node.args[0])
                yield from (n.value for n in first if isinstance(n, ast.Constant) and n.value)


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference.page(), "run ./dev docs"


def test_every_error_code_is_documented():
    documented = set(re.findall(r"^\| `([\w-]+)`", (ROOT / "docs/errors.md").read_text(), re.M))
    raised = set(raised_codes())
    assert "plan-changed" in raised
    assert raised - documented == set()


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    for page in PAGES.values():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"


def test_every_page_with_a_command_has_a_walk():
    """And a walk fails if it leaves one of its pages' commands out."""
    files = (ROOT / "tests/docs").glob("test_*.py")
    modules = [importlib.import_module(f"tests.docs.{file.stem}") for file in files]
    tests = [it for module in modules for name, it in vars(module).items() if name[:5] == "test_"]
    walked = [page for test in tests for page in getattr(test, "pages", ())]
    with_commands = [page for page in PAGES if any(step.is_run for step in pages.steps(page))]
    assert sorted(walked) == sorted(with_commands)


def test_each_command_that_is_not_run_is_still_on_a_page():
    commands = [step.command for page in PAGES for step in pages.steps(page)]
    for start in pages.NOT_RUN:
        assert any(command.startswith(start) for command in commands), start


def test_a_command_in_a_sentence_or_a_table_exists_and_has_those_flags():
    usages = re.findall(r"^### `openlab((?: [a-z][a-z-]*(?=[ `]))+)(.*)`", reference.page(), re.M)
    flags = {name.strip(): {"--json", "--root", *re.findall(FLAG, usage)} for name, usage in usages}
    groups = {name.split()[0] for name in flags if " " in name}
    wrong, named = [], 0
    for page in PAGES.values():
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
        for span in re.findall(r"`([^`]+)`", prose):
            words = span.removeprefix("openlab ").split()
            is_bare = len(words) > 1 and words[0] in groups and words[1].islower()
            if (is_bare or span.startswith("openlab ")) and words[0][0] != "-":
                name = next((n for n in (" ".join(words[:2]), words[0]) if n in flags), None)
                if not (name and set(re.findall(FLAG, span)) <= flags[name]):
                    wrong.append((page.name, span))
                named += 1
    assert named > 200 and wrong == []
