"""Records runs from your own code. It needs only the standard library.

with openlab.open().study("int8").run(seed=2) as run:
    run.log({"fp32": {"accuracy": 0.91}, "int8": {"accuracy": 0.90}})
"""

from __future__ import annotations

import fcntl
import json
import math
import os
import secrets
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, SupportsFloat

from openlab import files, wire
from openlab.errors import Refusal, usage
from openlab.operations.client import Client, session

__all__ = ["Lab", "Run", "Study"]
Numbers = Mapping[str, "SupportsFloat | Numbers"]
_BATCH_JOBS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID", "RAY_JOB_ID")
_UNREACHABLE = ("supervisor-lost", "unsafe-socket", "other-version", "system-error")


class Lab:
    """A workspace. `openlab.open` makes one."""

    def __init__(
        self, root: str | os.PathLike[str] | None, receipts: str | os.PathLike[str] | None
    ) -> None:
        start = os.fspath(root or os.getcwd())
        receipts = receipts or os.environ.get("OPENLAB_RECEIPTS")
        self._is_agent = bool(os.environ.get(wire.AGENT_SOCKET))
        self._root = None if self._is_agent else wire.find_root(start)
        if not (self._root or receipts or self._is_agent):
            raise Refusal(
                "no-workspace",
                f"there is no {wire.SETTINGS_FILE} in {start} or above it",
                "A run would have nowhere to go.",
                "Pass the workspace to openlab.open, or set OPENLAB_RECEIPTS to a folder.",
            )
        self._receipts = Path(receipts or Path(self._root or start, wire.RECEIPTS)).absolute()

    def study(self, name: str) -> Study:
        """An external study."""
        return Study(self, name)

    def _client(self) -> Client | None:
        """A supervisor must never be started on a cluster's node, on a shared disk."""
        if self._is_agent:
            return Client(None)
        with suppress(OSError, Refusal):
            if self._root and (connection := wire.connect(self._root)):
                connection.close()
                return Client(self._root)
            if self._root and not any(map(os.environ.get, _BATCH_JOBS)) and _is_home(self._root):
                return Client(self._root)
        return None


def _is_home(root: str) -> bool:
    """Whether the last supervisor ran on this host, and none is running out of reach."""
    if Path(root, wire.HOST).read_text() != os.uname().nodename:
        return False
    with open(Path(root, ".openlab/supervisor.lock")) as lock:
        fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    return True


class Study:
    def __init__(self, lab: Lab, name: str) -> None:
        self._lab, self.name = lab, name

    def run(
        self,
        *,
        variant: str | None = None,
        config: Mapping[str, Any] | None = None,
        reason: str | None = None,
        **settings: object,
    ) -> Run:
        """`settings` are the per-run ones. `config` is checked against the spec."""
        about = {"study": self.name, "variant": variant, "reason": reason}
        return Run(self._lab, {**about, "settings": settings, "config": dict(_flat(config or {}))})


class Run:
    """Recorded when its `with` block ends without an error."""

    def __init__(self, lab: Lab, about: Mapping[str, Any]) -> None:
        self._lab, self._about = lab, json.loads(json.dumps(about, default=_plain))
        self._values: dict[str, float] = {}
        self._is_open = False
        self.id: str | None = None  # Its node, once it is on the record.
        self.receipt: Path | None = None  # Or the file that was left for it.

    def log(self, numbers: Numbers) -> None:
        """Nested or dotted by variant, unless the run has one. A name's last number counts."""
        if not self._is_open:
            raise usage("this run is not open", "Call log inside its `with` block.")
        self._values |= {name: _number(name, value) for name, value in _flat(numbers)}

    def __enter__(self) -> Run:
        self._is_open, self._values = True, {}
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        self._is_open = False
        if kind is None:
            self._hand_in(self._leave_receipt())

    def _leave_receipt(self) -> Path:
        if not self._values:
            raise usage("this run logged no number", "Call run.log({...}) inside the block.")
        id_ = secrets.token_hex(16)
        about = {"openlab_receipt": 1, "id": id_, "at": time.time(), "session": session()}
        self.receipt = self._lab._receipts / f"{id_}.json"
        content = json.dumps({**about, **self._about, "values": self._values})
        files.write(self.receipt, content.encode())
        return self.receipt

    def _hand_in(self, receipt: Path) -> None:
        try:
            client = self._lab._client()
            answer = client.call("run collect", path=str(receipt)) if client else None
        except Refusal as refusal:
            if refusal.code not in _UNREACHABLE:
                raise
            return
        for refused in answer["refused"] if answer else ():
            error, self.receipt = Refusal.from_json(refused["error"]), Path(refused["file"])
            error.meaning += f" The numbers are kept in {refused['file']}."
            raise error
        for run in answer["runs"] if answer else ():
            self.id, self.receipt = run["run"], None
            if not run["counted"]:
                warnings.warn(f"{self.id} does not count: {run['why_not']}", stacklevel=3)


def _flat(mapping: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in mapping.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{above}{key}.")
        else:
            yield f"{above}{key}", value


def _plain(value: Any) -> Any:
    """Such as NumPy's numbers, OmegaConf's lists and paths."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return (
        list(value) if hasattr(value, "__iter__") and not isinstance(value, bytes) else str(value)
    )


def _number(name: str, value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError, RuntimeError):
        if not isinstance(value, str | bytes | bool) and math.isfinite(number := float(value)):
            return number
    raise Refusal(
        "bad-data",
        f"{name} is {value!r:.40}, which is not a finite number",
        "Nothing of this call was logged.",
        "Log one number for each name.",
    )
