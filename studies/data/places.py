"""Where each part of a dataset is kept."""

from __future__ import annotations

from pathlib import Path

from openlab.workspace import Workspace


def holdout(workspace: Workspace, digest: str) -> Path:
    """Apart from the stored objects, so that nothing which copies those can take it along."""
    return workspace.state / "holdout" / digest


def exploration(workspace: Workspace, study: str) -> Path:
    return workspace.exploration / f"{study}.csv"
