"""The tree of agents, as a fold over the record's nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from openlab.agents.states import ENDED, State
from openlab.budgets.accounts import Account, Amount, Cap, dollars
from openlab.budgets.prices import Tokens
from openlab.errors import Refusal
from openlab.ledger.nodes import Node
from openlab.ledger.record import Record
from openlab.studies.trials import results

_KINDS = ("agent", "state", "charge", "message", "delivery", "trial", "result", "failure", "reuse")


@dataclass(eq=False)
class Agent:
    node: Node
    parent: Agent | None
    account: Account
    state: State = "starting"
    reason: str = ""
    summary: str = ""  # Its own last words.
    pid: int | None = None
    session: str | None = None
    ended_at: float | None = None
    last_action: str = ""  # Not on the record: only a running supervisor knows it.
    charge: dict[str, Any] = field(default_factory=dict)  # The data of its last `charge` node.
    children: list[Agent] = field(default_factory=list)
    undelivered: dict[str, Node] = field(default_factory=dict)
    trials: set[str] = field(default_factory=set)  # Unfinished ones.
    best: Node | None = None

    @property
    def id(self) -> str:
        return self.node.id

    @property
    def data(self) -> Any:
        """What it was spawned with."""
        return self.node.data

    @property
    def is_live(self) -> bool:
        return self.state not in ENDED

    @property
    def is_built_in(self) -> bool:
        """A CLI's own sub-agent: it lives in its parent's process, and on its parent's bill."""
        return "thread" in self.data

    @property
    def owns_branch(self) -> bool:
        above = self.parent.data["branch"] if self.parent else None
        return self.data["branch"] is not None and above is None

    def upwards(self) -> Iterator[Agent]:
        agent: Agent | None = self
        while agent:
            yield agent
            agent = agent.parent

    def downwards(self) -> Iterator[Agent]:
        yield self
        for child in self.children:
            yield from child.downwards()

    def live_children(self) -> list[Agent]:
        return [child for child in self.children if child.is_live and not child.is_built_in]

    def own_tokens(self) -> dict[str, Tokens]:
        models = self.charge.get("models", {})
        return {model: Tokens(**each["tokens"]) for model, each in models.items()}

    def row(self) -> dict[str, Any]:
        billed = [a for a in self.downwards() if a.is_built_in == self.is_built_in]
        tokens = Tokens()
        for each in (t for agent in billed for t in agent.own_tokens().values()):
            tokens = tokens.plus(each)
        cap, spent = self.account.cap, self.account.spent
        return {
            "id": self.id,
            "parent": self.parent.id if self.parent else None,
            **{key: self.data[key] for key in ("role", "harness", "branch", "task", "sandboxed")},
            "state": self.state,
            "reason": self.reason,
            "flags": [],
            "pid": self.pid if self.is_live else None,
            "spent_usd": dollars(spent.microusd),
            "estimated_usd": dollars(sum(a.charge.get("estimated", [0])[0] for a in billed)),
            "budget_usd": None if cap.microusd is None else dollars(cap.microusd),
            "list_price": self.data.get("subscription", False),
            "tokens": {"input": tokens.all_input, "output": tokens.output},
            "cached_tokens": tokens.cache_read,
            "budget_tokens": cap.tokens,
            "trials": spent.trials,
            "budget_trials": cap.trials,
            "best": results.brief(results.best(a.best for a in self.downwards() if a.best)),
            "last_action": self.last_action,
            "summary": self.summary,
            "started_at": self.node.at,
            "ended_at": self.ended_at,
        }


def total_of(charge: dict[str, Any]) -> Amount:
    """A `charge` node holds an agent's own totals so far, so the last one says it all."""
    total = Amount(*charge.get("estimated", ()))
    for each in charge.get("models", {}).values():
        total = total.plus(Amount(each["microusd"], sum(each["tokens"].values())))
    return total


class Tree:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.agents: dict[str, Agent] = {}
        for node in record.of_kinds(*(kind for kind in _KINDS if kind != "charge")):
            self.apply(node)
        for id_ in self.agents:
            if last := record.last("charge", id_):
                self.apply(last)

    def apply(self, node: Node) -> Agent | None:
        """Take in a node, and return the agent that it concerns."""
        if node.kind == "agent":
            return self._add(node)
        if node.kind not in _KINDS:
            return None
        agent = self.agents.get(node.topic) or self.agents.get(node.data.get("agent") or "")
        if agent is None:
            return None
        match node.kind:
            case "state":
                for key in ("state", "reason", "summary", "pid", "session"):
                    setattr(agent, key, node.data.get(key, getattr(agent, key)))
                if not agent.is_live:
                    agent.ended_at = node.at
                    agent.account.close()
            case "charge":
                before, agent.charge = total_of(agent.charge), dict(node.data)
                after = total_of(agent.charge)
                agent.account.charge(Amount(*(a - b for a, b in zip(after, before, strict=True))))
            case "message":
                agent.undelivered[node.id] = node
            case "delivery":
                agent.undelivered.pop(node.data["message"], None)
            case "trial":
                agent.trials.add(node.id)
                agent.account.charge(Amount(trials=1))
            case "failure":
                agent.trials.discard(node.data["trial"])
                agent.account.charge(Amount(trials=-node.data["refunded"]))
            case "result" | "reuse":
                agent.trials.discard(node.data.get("trial", ""))
                learnt = self.record.get(node.data["result"]) if node.kind == "reuse" else node
                agent.best = results.best(filter(None, (agent.best, learnt)))
        return agent

    def _add(self, node: Node) -> Agent:
        parent = self.agents.get(node.topic)
        # A built-in sub-agent's account only shows its share, which its parent has already paid.
        payer = parent.account if parent and "thread" not in node.data else None
        agent = Agent(node, parent, Account(node.id, Cap(**node.data["cap"]), payer))
        if parent:
            parent.children.append(agent)
        self.agents[node.id] = agent
        return agent

    def in_order(self) -> list[Agent]:
        leads = [agent for agent in self.agents.values() if agent.parent is None]
        return [agent for lead in leads for agent in lead.downwards()]

    def lead_of(self, approval: str) -> Agent | None:
        return next((a for a in self.agents.values() if a.data["approval"] == approval), None)

    def find(self, name: str) -> Agent:
        """By id, by the first digits of an id, or by branch, where the latest one counts."""
        if name in self.agents:
            return self.agents[name]
        owners = [a for a in self.agents.values() if a.owns_branch and a.data["branch"] == name]
        if owners:
            return owners[-1]
        start = f"agent:{name.removeprefix('agent:')}"
        found = [agent for id_, agent in self.agents.items() if id_.startswith(start)]
        if len(found) == 1 and len(start) >= len("agent:") + 4:
            return found[0]
        raise Refusal(
            "not-found",
            f"there is no agent {name!r}",
            "Nothing was done.",
            "Use an id from `openlab agent list`, or its first four digits or more.",
        )
