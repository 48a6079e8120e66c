"""Every kind of node that this room writes, with its guards."""

from __future__ import annotations

from openlab.ledger.gate import Guards
from openlab.studies import claims
from openlab.studies.data import pools
from openlab.studies.literature import guards as literature
from openlab.studies.looks import count as looks
from openlab.studies.plans import seal
from openlab.studies.proposals import approval
from openlab.studies.replication import approval as replication
from openlab.studies.trials import count

GUARDS: Guards = {
    "dataset": [seal.guard_dataset, pools.guard_heeds],
    "seal": [seal.guard_seal, pools.guard_seal],
    "trial": [seal.guard_trial, count.guard_trial, approval.guard_trial],
    "result": [count.guard_outcome],
    "failure": [count.guard_outcome],
    "reuse": [],
    "start": [],
    "look": [looks.guard_look],
    "looked": [looks.guard_outcome],
    "look-failure": [looks.guard_outcome],
    "extension": [looks.guard_extension, pools.guard_heeds],
    "adoption": [],
    "freed": [],
    "claim": [claims.guard_claim],
    "approval": [approval.guard_approval],
    **literature.GUARDS,
    **replication.GUARDS,
}
