from __future__ import annotations

import shlex
from typing import Any

from openlab.cli.render import text


def mirror(data: dict[str, Any]) -> list[str]:
    before = max(data["runs"] - data["sent"], 0)
    lines = [f"Sent {text.count(data['sent'], 'run')} to {data['to']}, which had {before:,}."]
    if data["offline_dir"]:
        lines.append(f"To upload: wandb sync {shlex.quote(data['offline_dir'])}/offline-run-*")
    elif data["to"].startswith("sqlite:"):
        lines.append(f"To browse: mlflow ui --backend-store-uri {shlex.quote(data['to'])}")
    return lines
