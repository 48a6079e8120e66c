"""`./dev bench [NAME]...` runs `bench/bench_NAME.py`, whose `run` yields comparisons."""

import importlib
import subprocess
import sys
from pathlib import Path

known = sorted(path.stem[len("bench_") :] for path in Path(__file__).parent.glob("bench_*.py"))
names = sys.argv[1:] or known
if unknown := set(names) - set(known):
    sys.exit(f"There is no benchmark {min(unknown)!r}. Use: {', '.join(known)}.")
if len(names) > 1:  # Each in its own process, so that none inherits another's memory or files.
    failed = [name for name in names if subprocess.call([sys.executable, "-m", "bench", name])]
    sys.exit(f"These did not run to their end: {', '.join(failed)}." if failed else 0)
print(f"# {names[0]}", flush=True)
for comparison in importlib.import_module(f"bench.bench_{names[0]}").run():
    print(comparison, flush=True)
