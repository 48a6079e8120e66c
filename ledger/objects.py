"""Large things, as files named by their hash. A node refers to one as `sha256:HEX`."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from openlab import files
from openlab.ledger.nodes import canonical
from openlab.ledger.record import altered


def reference(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


@dataclass(frozen=True)
class Objects:
    folder: Path

    def path(self, ref: str) -> Path:
        digits = ref.removeprefix("sha256:")
        return self.folder / digits[:2] / digits[2:]

    def put(self, data: bytes) -> str:
        ref = reference(data)
        if not self.path(ref).exists():
            files.write(self.path(ref), data, 0o444)
        return ref

    def get(self, ref: str) -> bytes:
        try:
            data = self.path(ref).read_bytes()
        except FileNotFoundError:
            raise altered(f"the stored file {ref[:19]} is missing") from None
        if reference(data) != ref:
            raise altered(f"the stored file {ref[:19]} no longer has that hash")
        return data

    def put_json(self, value: object) -> str:
        return self.put(canonical(value).encode())

    def get_json(self, ref: str) -> Any:
        return json.loads(self.get(ref))
