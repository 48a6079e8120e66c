import ast
import re
from pathlib import Path

from openlab.cli import reference

ROOT = Path(__file__).parents[2]
ROOMS = ("openlab", "agents", "budgets", "ledger", "roles", "sandbox", "studies", "supervisor")


def raised_codes():
    for path in (path for room in ROOMS for path in (ROOT / room).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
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


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
