"""Stands in for the data of a script that reads it by its own path. It runs in a worker.

The stand-in has the research rows alone, so even that script never holds the holdout.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import pandas as pd

from openlab.errors import Refusal
from openlab.studies.data import split
from openlab.studies.data.delimited import Delimited
from openlab.studies.plans.plan import Plan


def write_table(plan: Plan, rows: Path, source: Path, stand_in: Path) -> None:
    """The Parquet file `rows`, in the format of `source`."""
    table = split.plain(pd.read_parquet(rows))
    stand_in.parent.mkdir(parents=True, exist_ok=True)
    if source.suffix.lower() == ".parquet":
        table.to_parquet(stand_in, index=False)
    elif source.suffix.lower() == ".xlsx":
        table.to_excel(stand_in, index=False, sheet_name=plan.data.sheet or "Sheet1")
    else:
        separator = "\t" if source.suffix.lower() == ".tsv" else ","
        with suppress(OSError, Refusal):  # The source may have been put away.
            separator = Delimited.detect(source).separator
        table.to_csv(stand_in, index=False, sep=separator, lineterminator="\n")
