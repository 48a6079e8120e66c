"""A walk fails when its page is wrong."""

import pytest

from tests.docs import pages
from tests.docs.reader import walks


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("$ echo two\nthree", "echo two: three"),
        ("$ echo 1; echo 2\n2\n1", "echo 2: 1"),
        ("$ echo run:12ab\nrun:34cd\n$ echo run:56ef\nrun:34cd", "56ef: run:34cd"),
        ("$ false", "false"),
        ("$ echo error: no\nerror: no", "echo error"),
        ("$ true\n$ echo last", "these were not run.*echo last"),
    ],
)
def test_a_wrong_line_a_wrong_status_or_a_command_left_over(reader, monkeypatch, block, complaint):
    page = reader.lab.write("page.md", f"```console\n{block}\n```\n")
    monkeypatch.setitem(pages.PAGES, "page.md", page)

    @walks("page.md")
    def walk(reader):
        reader.read("page.md", before="last" if "last" in block else None)

    with pytest.raises(AssertionError, match=complaint):
        walk(reader=reader)
