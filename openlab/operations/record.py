"""Operations on the record as a whole: its key, and its verification."""

from __future__ import annotations

import re
from typing import Any

from openlab.errors import usage
from openlab.ledger import acts
from openlab.ledger.verify import verify as verify_record
from openlab.operations.call import Call, Served
from openlab.studies.plans import plan as plans


def verify(call: Call, name: str | None) -> dict[str, Any]:
    verified = verify_record(call.record)
    if name and not call.record.last("dataset", name):
        plans.read(call.root, name)
    return verified


def trust(call: Call) -> dict[str, Any]:
    trust = acts.Trust.of(call.record)
    pin = {"node": trust.pin.id, "public": trust.pin.data["public"]} if trust.pin else None
    return {"workspace": trust.workspace, "pin": pin, **trust.summary()}


async def pin(
    call: Served, handle: str, public: str, demo: str | None, endorsement: str | None
) -> dict[str, Any]:
    if not re.fullmatch("[0-9a-f]{64}", public):
        raise usage("that is not a public key", "Use `openlab person pin`.")
    shown = [f"Pin the key {acts.fingerprint(public)} of {handle} in this workspace."]
    if call.record.last("key") and not endorsement:
        shown.append("The key before has not signed this: the record will show a break in trust.")
    data = {"handle": handle, "public": public, "demo": demo, "endorsement": endorsement}
    call.supervisor.ledger.append(call.signed("key", "", data, shown))
    return acts.Trust.of(call.record).summary()
