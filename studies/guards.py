"""Every kind of node that this room writes, with its guards."""

from __future__ import annotations

from openlab.ledger.gate import Guards
from openlab.studies import claims
from openlab.studies.literature import guards as literature
from openlab.studies.plans import seal
from openlab.studies.proposals import approval
from openlab.studies.replication import approval as replication
from openlab.studies.trials import count

GUARDS: Guards = {
    "dataset": [seal.guard_dataset],
    "seal": [seal.guard_seal],
    "trial": [seal.guard_trial, count.guard_trial, approval.guard_trial],
    "result": [count.guard_outcome],
    "failure": [count.guard_outcome],
    "reuse": [],
    "start": [],
    "adoption": [],
    "freed": [],
    "claim": [claims.guard_claim],
    "approval": [approval.guard_approval],
    **literature.GUARDS,
    **replication.GUARDS,
}
