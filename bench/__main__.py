"""`./dev bench [NAME]...` runs `bench/bench_NAME.py`, whose `run` yields comparisons."""

import importlib
import sys
from pathlib import Path

known = sorted(path.stem[len("bench_") :] for path in Path(__file__).parent.glob("bench_*.py"))
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"There is no benchmark {min(unknown)!r}. Use: {', '.join(known)}.")
for name in sys.argv[1:] or known:
    print(f"# {name}", flush=True)
    for comparison in importlib.import_module(f"bench.bench_{name}").run():
        print(comparison, flush=True)
