"""Keeps held-out rows, encrypted to the person's key once one is pinned.

A file is named by the hash of its plain content. An encrypted one is a mark, a lock, and a secret
box that the lock's secret opens. Each file has its own secret, so a look opens no other.
"""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Mapping
from dataclasses import dataclass

from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from openlab import files
from openlab.errors import Refusal
from openlab.ledger import acts, locks
from openlab.ledger.nodes import altered
from openlab.studies.data import places
from openlab.workspace import Workspace

_HEAD_BYTES = len(locks.MARK) + locks.BYTES
Opened = Mapping[str, str]  # Secrets by lock. Only the person's own process can make one.


@dataclass(frozen=True)
class Vault:
    workspace: Workspace

    def put(self, content: bytes, public: str | None) -> str:
        digest = hashlib.sha256(content).hexdigest()
        if public:
            secret = secrets.token_bytes(SecretBox.KEY_SIZE)
            lock = bytes.fromhex(locks.make(public, secret))
            content = locks.MARK + lock + SecretBox(secret).encrypt(content)
        files.write(places.holdouts(self.workspace) / digest, content, 0o600)
        return digest

    def has(self, digest: str) -> bool:
        return (places.holdouts(self.workspace) / digest).is_file()

    def opens_with(self, digest: str, public: str | None) -> bool:
        return self.has(digest) and (
            not (lock := self.lock_of(digest)) or locks.owner(lock) == public
        )

    def lock_of(self, digest: str) -> str | None:
        """None, if it is not encrypted."""
        head = self._read(digest, _HEAD_BYTES)
        return head[len(locks.MARK) :].hex() if head.startswith(locks.MARK) else None

    def locks(self) -> list[str]:
        return [lock for digest in self._digests() if (lock := self.lock_of(digest))]

    def get(self, digest: str, opened: Opened) -> bytes:
        content = self._read(digest)
        if lock := self.lock_of(digest):
            if lock not in opened:
                raise locked_away(lock)
            try:
                content = SecretBox(bytes.fromhex(opened[lock])).decrypt(content[_HEAD_BYTES:])
            except (CryptoError, ValueError, TypeError):
                content = b""
        if hashlib.sha256(content).hexdigest() != digest:
            raise altered(f"the held-out rows in .openlab/holdout/{digest[:12]} have been changed")
        return content

    def lock_all(self, public: str, opened: Opened) -> None:
        """Encrypt what is plain, and what is `opened`, to this key."""
        for digest in self._digests():
            if (lock := self.lock_of(digest)) is None or lock in opened:
                self.put(self.get(digest, opened), public)

    def _digests(self) -> list[str]:
        return sorted(path.name for path in places.holdouts(self.workspace).glob("[0-9a-f]*"))

    def _read(self, digest: str, length: int = -1) -> bytes:
        try:
            with open(places.holdouts(self.workspace) / digest, "rb") as file:
                return file.read(length)
        except FileNotFoundError:
            raise altered(f"the held-out rows .openlab/holdout/{digest[:12]} are gone") from None


def locked_away(lock: str) -> Refusal:
    return Refusal(
        "no-key",
        f"the held-out rows are encrypted to the key {acts.fingerprint(locks.owner(lock))}, "
        "which did not open them",
        "No look was spent.",
        "If that key is lost, put the source file back as it was: `openlab study materialise NAME` "
        "then holds the same rows out again, for the key that is pinned now.",
    )
