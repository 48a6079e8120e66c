"""Seeded faults on mixed trees of real processes, and the promises that must survive them.

`python -m bench.bench_faults SEED...` runs other seeds, where there is only loopback.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from bench.measure import Comparison
from tests.support.storm import promises
from tests.support.storm.evidence import Evidence
from tests.support.storm.run import weather

FAULTS = 55  # In each storm.


def storm(seed: int) -> Evidence:
    """Any four seeds in a row have each lead, with and without bubblewrap."""
    lead, is_sandboxed = ("claude", "codex")[seed % 2], seed % 4 < 2
    print(f"seed {seed}: a {lead} lead, with{'' if is_sandboxed else 'out'} bubblewrap", flush=True)
    return weather(seed, FAULTS, lead, is_sandboxed)


def run(seeds: Sequence[int] = range(4)) -> Iterator[Comparison]:
    storms, failures = [], Counter[str]()
    for seed in seeds:
        storms.append(evidence := storm(seed))
        for promise, ways in promises.broken(evidence).items():
            failures[promise] += 1
            print(f"  BROKEN: {promise}", *ways, sep="\n    ")
    print(_workload(storms))
    faults = sum(each.faults.total() for each in storms)
    yield Comparison("faults injected / wanted", faults, 200, "faults", at_least=1)
    for promise in promises.PROMISES:
        kept = len(storms) - failures[promise]
        yield Comparison(f"{promise}, kept / all", kept, len(storms), "storms", at_least=1)
    billed = sum(promises.billed_microusd(each, each.agents[0]) for each in storms) / 1e6
    spent, estimated = (
        sum(each.agents[0][key] for each in storms) for key in ("spent_usd", "estimated_usd")
    )
    yield Comparison("metered / the server's bill", spent - estimated, billed, "dollars", at_most=1)
    yield Comparison("with marked estimates / the bill", spent, billed, "dollars", at_least=1)


def _workload(storms: Sequence[Evidence]) -> str:
    counts = {
        "acknowledged answers": sum(len(each.acknowledged) for each in storms),
        "trials": sum(len(each.of("trial")) for each in storms),
        "messages": sum(len(each.of("message")) for each in storms),
        "billed requests": sum(seen.billed for each in storms for seen in each.seen.values()),
    }
    faults = sum((each.faults for each in storms), Counter[str]())
    return "\n".join(
        ", ".join(f"{name}: {count}" for name, count in line.items()) for line in (faults, counts)
    )


if __name__ == "__main__":
    print(*run([int(seed) for seed in sys.argv[1:]]), sep="\n")
