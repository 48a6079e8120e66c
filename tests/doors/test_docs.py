import ast
import re
import shlex
from pathlib import Path

from openlab.cli import parsing, reference
from openlab.errors import Refusal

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


def test_every_command_in_a_page_s_examples_is_one_that_parses():
    commands, wrong = [], []
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for kind, block in re.findall(r"```(sh|console)\n(.*?)```", page.read_text(), re.S):
            prompt = r"\$ " if kind == "console" else ""
            commands += re.findall(rf"^{prompt}openlab (.*)", block.replace("\\\n", ""), re.M)
    for command in commands:
        words = shlex.split(re.split(r" [|>&]+ ", command)[0], comments=True)
        try:
            operation, arguments, _ = parsing.parse(words)
            operation.checked(arguments)
        except Refusal as refusal:
            wrong.append((command, refusal.message))
    assert len(commands) > 80 and wrong == []
