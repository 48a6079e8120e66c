"""The workspace and export that every version must open. Run as a module, this makes them.

Make one only for a new format, and never again for a format that was released:
`./dev isolated python -m tests.support.released`.
"""

import shutil
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from openlab.ledger.nodes import FORMAT
from tests.support.busy import PROPOSAL
from tests.support.external import External
from tests.support.lab import Lab
from tests.support.scripts import script_study

FOLDER = Path(__file__).parents[1] / "ledger" / "released"
_OF_THE_RECORD = ("ledger.sqlite", "objects", "holdout", "exploration", "rows.key")


def unpack(folder, format_=FORMAT):
    """Gives `folder` the workspace `lab`, its person's `home`, and the export `bundle`."""
    with tarfile.open(FOLDER / f"format-{format_}.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # From Python 3.11.4.
        archive.extractall(folder)
    return folder


def _work(lab):
    script_study(lab, budget={"trials": 40, "holdout_looks": 2})
    lab.configure(limits={"agents": 4}, prices={"local": {"input": 0.0, "output": 0.0}})
    proposal = PROPOSAL.replace('"claude"', '"sweep"').replace(", and mind the SECRET-TASK", "")
    proposal = proposal.replace('shallow slopes."', 'shallow slopes."\nsearch = { slope = [1, 2] }')
    lab.write(
        "s/proposal.toml", proposal.replace('ep slopes."', 'ep slopes."\nsearch = { slope = [3] }')
    )
    lab.signed("propose approve s --reason Tonight")
    best = lab.ok("propose execute s")["hypotheses"][0]["best"]["result"]
    lab.ok("study claim s 'Two is the slope.' --against constant --result", best)
    lab.edit("s/study.toml", "[run]", "[run]\nseconds = 99")
    lab.ok("study amend s --reason 'It needs less.'")
    lab.signed("study look s --result", best)
    lab.ok("paper new s")
    lab.ok("raid add risk 'The slope may not hold far out.'")
    External(lab, "outside").new().established()
    lab.ok("export --with-record --dir ../bundle")


def _anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def _make(folder):
    lab = Lab(folder)
    try:
        _work(lab)
    finally:
        lab.close()
    with closing(sqlite3.connect(lab.root / ".openlab/ledger.sqlite")) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    for path in (lab.root / ".openlab").iterdir():
        if path.name not in _OF_THE_RECORD:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    FOLDER.mkdir(exist_ok=True)
    with tarfile.open(FOLDER / f"format-{FORMAT}.tar.gz", "x:gz") as archive:
        for name in ("lab", "home/.config", "bundle"):
            archive.add(folder / name, name, filter=_anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        _make(Path(scratch))
