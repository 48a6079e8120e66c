"""Checking a quote in a long PDF that was already read, beside the same in a short one."""

import itertools
from collections.abc import Iterator
from functools import partial

from bench.measure import Comparison, medians_s, scratch_lab
from tests.support import typesetting


def run() -> Iterator[Comparison]:
    with scratch_lab() as lab:
        lab.ok("study new r --template review")
        ids = {}
        for count in (300, 3):
            texts = (f"#lorem(250) It scored {page}.5 there. #lorem(250)" for page in range(count))
            (lab.root / f"{count}.pdf").write_bytes(typesetting.pages(*texts))
            ids[count] = lab.ok(f"study add-source r {count}.pdf")["sources"][0]["id"]
        fresh = itertools.count()  # An extraction that is already there would not be written.

        def extract(source: str, page: int) -> None:
            quote, fields = f"It scored {page - 1}.5", f'{{"score{next(fresh)}": {page - 1}.5}}'
            lab.call(
                "study extract", name="r", source=source, page=page, quote=quote, fields=fields
            )

        for how, named in (("id", ids), ("path", {count: f"{count}.pdf" for count in ids})):
            sides = (partial(extract, source, count) for count, source in named.items())
            long_s, short_s = medians_s(*sides, rounds=30)
            yield Comparison(
                f"a quote by {how}, 300 pages / 3 pages", long_s, short_s, "s", at_most=2
            )
