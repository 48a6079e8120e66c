"""This machine's NVIDIA GPUs."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

_ANSWER_S = 30


def visible(env: Mapping[str, str]) -> list[str]:
    """The UUIDs of those that the person's shell may use. It blocks."""
    program = shutil.which("nvidia-smi", path=env.get("PATH"))
    if program is None:
        return []
    try:
        command = [program, "--query-gpu=index,uuid", "--format=csv,noheader"]
        listed = subprocess.check_output(command, text=True, timeout=_ANSWER_S)
    except (OSError, subprocess.SubprocessError):
        return []
    return among(listed, env.get("CUDA_VISIBLE_DEVICES"))


def among(listed: str, allowed: str | None) -> list[str]:
    """`listed` has a line `INDEX, UUID` for each. `allowed` names indices, or starts of UUIDs."""
    rows = [line.replace(" ", "").partition(",") for line in listed.splitlines() if "," in line]
    if allowed is None:
        return [uuid for _, _, uuid in rows]
    names = [name for name in allowed.replace(" ", "").split(",") if name]
    return [uuid for index, _, uuid in rows if index in names or uuid.startswith(tuple(names))]


def devices() -> list[Path]:
    """What CUDA opens. Under WSL that is `dxg`."""
    return [*sorted(Path("/dev").glob("nvidia*")), *Path("/dev").glob("dxg")]
