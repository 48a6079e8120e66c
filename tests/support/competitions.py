"""Competition folders as MLE-bench lays them out, made from real tables."""

import pandas as pd

from openlab.sandbox.installs import SAMPLES

DESCRIPTION = """# Seattle's highs
Accuracy matters to farmers. Predict each day's highest temperature.

## Evaluation
Submissions are scored on [mean absolute error](https://example.org/wiki/Accuracy).

## Data
NOAA's daily measurements.
"""


def write(folder, train, test, sample, description=DESCRIPTION):
    folder.mkdir(parents=True)
    (folder / "description.md").write_text(description)
    for name, frame in {"train": train, "test": test, "sample_submission": sample}.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    return folder


def seattle():
    """The training rows and the test rows, both with their answers."""
    days = pd.read_csv(SAMPLES / "seattle-weather.csv").sample(500, random_state=0)
    days.insert(0, "Day", [f"{n:05}" for n in range(500)])
    return days[:400], days[400:]
