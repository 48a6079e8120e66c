from tests.docs import props
from tests.docs.reader import walks

LEAK = 'axis=1).assign(z=view["temp_max"].rolling(3, center=True).mean())'


@walks("data.md", "studies.md")
def test_data_and_studies(lab, reader):
    lab.write("seattle-weather.csv", props.weather())
    lab.write("sales.csv", "date,y\n01/02/2024,1\n01/03/2024,2\n")
    props.write_images(lab)
    names = sorted(path.name for path in lab.root.glob("images/*/*"))
    lab.write("labels.csv", "file,breed\n" + "".join(f"{n},{len(n) % 2}\n" for n in names))
    reader.read("data.md", before="study status")
    assert "labels.csv" in (lab.root / "breeds/study.toml").read_text()

    lab.write("seattle/model.py", props.RIDGE)
    reader.read("studies.md", through="lags=14")
    lab.edit("seattle/model.py", "axis=1)", LEAK)
    reader.read("studies.md", before="study amend")
    lab.edit("seattle/study.toml", "seconds = 600", "seconds = 1200")
    assert "run.seconds" in reader.read("studies.md")

    lab.write("next-week.csv", props.weather(7).replace("2012/", "2016/"))
    lab.write("weather-2016.csv", props.weather(60).replace("2012/", "2016/"))
    reader.make_key()
    lab.signed("person pin")
    assert "holds out 60 new rows" in reader.read("data.md")
    assert (lab.root / "forecast.csv").read_text().count("2016-01-") == 7
