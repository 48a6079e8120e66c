"""The template as it is, on the whole of the sample, and the pages that go on from there."""

from tests.docs import props
from tests.docs.reader import walks


@walks("first-five-minutes.md", "guards.md", "record.md", "papers.md", "show.md")
def test_the_first_five_minutes_and_what_they_leave(lab, reader):
    lab.write("seattle-weather.csv", props.weather())
    reader.read("first-five-minutes.md", through="sed")
    reader.read("guards.md")
    reader.read("first-five-minutes.md")
    reader.read("record.md")

    reader.read("papers.md")
    assert "2.268" in (lab.root / "seattle/paper/paper.html").read_text()

    show = reader.start("show.md", "openlab show")
    assert "Agents" in props.served_page(show)
    show.finish("\x03")
    reader.read("show.md")
    assert not [item for item in lab.call("raid")["items"] if item["kind"] == "risk"]
