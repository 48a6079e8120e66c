"""A lock is a secret that only one person's key can open: their public key, then a sealed box."""

from __future__ import annotations

from collections.abc import Iterable

from nacl.exceptions import CryptoError
from nacl.public import SealedBox
from nacl.signing import SigningKey, VerifyKey

BYTES = 32 + 80
MARK = b"openlab.holdout.v1\0"  # An encrypted file starts with this, and then its lock.
_PUBLIC_DIGITS = 64


def make(public: str, secret: bytes) -> str:
    box = SealedBox(VerifyKey(bytes.fromhex(public)).to_curve25519_public_key())
    return public + box.encrypt(secret).hex()


def owner(lock: str) -> str:
    """The public key that it was made for."""
    return lock[:_PUBLIC_DIGITS]


def opened(seed: bytes, locks: Iterable[str]) -> dict[str, str]:
    """The secret of each lock that this Ed25519 private key opens."""
    box, secrets = SealedBox(SigningKey(seed).to_curve25519_private_key()), {}
    for lock in locks:
        try:
            secrets[lock] = box.decrypt(bytes.fromhex(lock[_PUBLIC_DIGITS:])).hex()
        except CryptoError:
            continue
    return secrets
