"""Verifies the Openlab record in this folder. It needs only `pip install cryptography`.

    python verify.py [--fingerprint KEY]... [--head HASH]

Anyone can make a record that verifies. Get the person's fingerprint, and the head, from them.
"""

import argparse
import hashlib
import json
import sys
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

SIGNED_KINDS: list[str] = []


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def require_signature(public: str, signature: str, what: str, value: object) -> None:
    text = f"openlab.{what}.v1\0" + json.dumps(value, sort_keys=True, separators=(",", ":"))
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public))
        key.verify(bytes.fromhex(signature), text.encode())
    except InvalidSignature:
        raise ValueError(f"its {what} is not signed by the pinned key") from None


class Chain:
    def __init__(self) -> None:
        self.hashes = ["00" * 32]
        self.workspace = ""
        self.pin: dict[str, Any] = {}
        self.keys: list[list[str]] = []  # Lines of fingerprints, each endorsing the next.
        self.nonces: set[str] = set()
        self.signed_to = 0
        self.notes: list[str] = []

    def take(self, line: bytes) -> None:
        body = line.rstrip(b"\r\n")[82:-1]
        hash_ = sha256(b"openlab.node.v1\0" + bytes.fromhex(self.hashes[-1]) + body)
        whole = b'{"hash":"%s","node":%s}' % (hash_.encode(), body)
        require(line.rstrip(b"\r\n") == whole, "its hash does not follow from the node before")
        node = json.loads(body)
        require(node["seq"] == len(self.hashes), "it is out of place")
        self.workspace = self.workspace or node["data"]["id"]
        if node["kind"] in SIGNED_KINDS:
            self.take_act(node, f"{node['kind']}:{hash_[:12]}")
        self.hashes.append(hash_)

    def take_act(self, node: dict[str, Any], id_: str) -> None:
        act, data = node.get("act", {}), node["data"]
        signer = data if node["kind"] == "key" else self.pin
        require(act and signer, "it has no signature by a pinned key")
        covered = {"workspace": self.workspace, **{k: act[k] for k in ("shown", "head", "nonce")}}
        covered |= {key: node[key] for key in ("kind", "topic", "data")}
        require_signature(signer["public"], act["signature"], "act", covered)
        require(node["actor"] == f"person:{signer['handle']}", "it names another person")
        require(act["nonce"] not in self.nonces, "its signature was used before")
        require(self.hashes[act["head"][0]] == act["head"][1], "it signs another history")
        self.nonces.add(act["nonce"])
        self.signed_to = max(self.signed_to, act["head"][0])
        if node["kind"] == "key":
            self.take_key(data, id_)
        elif node["kind"] == "rewind":
            self.notes.append(f"BREAK IN TRUST: {id_} accepts that part of the record was lost.")

    def take_key(self, key: dict[str, Any], id_: str) -> None:
        require(key["demo"] in (None, self.workspace), "it is another workspace's demo key")
        if key["endorsement"]:
            handover = [self.workspace, self.pin["id"], key["public"]]
            require_signature(self.pin["public"], key["endorsement"], "endorsement", handover)
        else:
            self.notes += [f"BREAK IN TRUST: {id_} replaces a key unendorsed."] * bool(self.pin)
            self.keys.append([])
        self.notes += ["A demo key has signed: this shows how Openlab works."] * bool(key["demo"])
        self.keys[-1].append(sha256(b"openlab.key.v1\0" + bytes.fromhex(key["public"]))[:32])
        self.pin = {**key, "id": id_}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fingerprint", action="append", default=[], help="who may have signed")
    parser.add_argument("--head", help="a hash that the record must hold")
    asked, folder, chain = parser.parse_args(), Path(__file__).parent, Chain()
    where = "manifest.json"
    try:
        manifest = json.loads((folder / where).read_bytes())
        with open(folder / "record.jsonl", "rb") as lines:
            for seq, line in enumerate(lines, 1):
                where = f"node {seq}"
                chain.take(line)
        where = "the record"
        end = [len(chain.hashes) - 1, chain.hashes[-1]]
        require(end == [manifest["nodes"], manifest["head"]], "it ends at another head")
        require(asked.head in (None, *chain.hashes[1:]), "it does not hold that head")
        if given := {each.replace(" ", "").replace(":", "").lower() for each in asked.fingerprint}:
            is_theirs = chain.keys and all(given & set(line) for line in chain.keys)
            require(is_theirs, "it is not signed by that key alone")
        for where, hash_ in manifest["files"].items():
            is_named = not where.startswith("code/") or where == f"code/{hash_}"
            require(is_named and sha256((folder / where).read_bytes()) == hash_, "it has changed")
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        sys.exit(f"FAILED: {ascii(where)[1:-1]}: {ascii(str(error))[1:-1]}")
    print(f"OK: {end[0]} nodes, of which a signature covers the first {chain.signed_to}.")
    print(f"head {end[1]}", *(f"key  {line[-1]}" for line in chain.keys), *chain.notes, sep="\n")


if __name__ == "__main__":
    main()
