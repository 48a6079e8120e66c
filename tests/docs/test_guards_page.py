import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_guarantee_names_a_test_that_exists():
    tables = (ROOT / "docs/guards.md").read_text().partition("\n## Guarantees")[2]
    rows = [row for row in tables.splitlines() if re.match(r"\| (?!guarantee|---)", row)]
    assert rows
    for row in rows:
        cited = re.findall(r"`(tests/[\w/]+\.py)(?:::(\w+))?`", row)
        assert cited, row
        for path, name in cited:
            assert f"def {name or 'test_'}" in (ROOT / path).read_text(), row
