"""Token totals through sub-agents, btw, compaction and a resume, beside the bill and ccusage."""

from collections.abc import Iterator

from bench.clis import HARNESSES, scripted
from bench.measure import Comparison
from tests.support.long_session import LongSession

# ccusage reads transcripts, and these requests leave no row in one.
UNSAVED = {"claude": ("btw", "compaction"), "codex": ("btw",)}


def run() -> Iterator[Comparison]:
    for harness in HARNESSES:
        with scripted(harness) as (lab, api):
            session = LongSession(lab, api, harness, pace_s=1.5)
            row = session.run()
            theirs = session.by_ccusage(row["id"])
        for kind, billed in api.tokens().items():
            what = f"{harness}: {kind} tokens / the server's bill"
            yield Comparison(what, row["tokens"][kind], billed, "tokens", 1, 1)
        saved = sum(row["tokens"].values()) - sum(session.billed[k] for k in UNSAVED[harness])
        what = f"{harness}: all tokens but those of {' and '.join(UNSAVED[harness])} / ccusage"
        yield Comparison(what, saved, theirs, "tokens", 1, 1)
