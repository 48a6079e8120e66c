"""Gives a process its gateway, and keeps the record of the hosts that an agent reaches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from openlab.agents.harness import Harness
from openlab.supervisor.agent.runner import Runner
from openlab.supervisor.gateway.hosts import Hosts
from openlab.supervisor.gateway.port import Port
from openlab.supervisor.gateway.proxy import Proxy, Watcher
from openlab.supervisor.gateway.relay import Gate, Relay
from openlab.supervisor.gateway.server import Gateway
from openlab.supervisor.tree.config import TreeConfig
from openlab.supervisor.tree.nodes import HOST, HOST_GRANT

_HOSTS_MAX = 1000  # For one agent, so that it cannot fill the record.
_REFUSALS_TOLD_MAX = 3


def gateway(
    config: TreeConfig, harness: Harness, home: Path, gate: Gate, runner: Runner | None = None
) -> Gateway | None:
    """None for a harness with no model. Only a process with a `runner` has a list of hosts."""
    if (upstream := harness.upstream) is None:
        return None
    closed = Hosts((), upstream.url, harness.hosts)
    watcher: Watcher = _Listed(runner, upstream.url) if runner else _Closed(lambda: closed)
    port = Port(config.sandbox)
    return Gateway(port, Relay(upstream, gate, home), Proxy(watcher, upstream.outbound))


def listed_for(runner: Runner) -> list[str] | None:
    approval = runner.runtime.approval_of(runner.agent)
    return runner.config.hosts(is_competing=bool(approval and approval.proposal.submission))


@dataclass(frozen=True)
class _Closed:
    hosts: Callable[[], Hosts]

    def reached(self, host: str) -> bool:
        return True

    def refused(self, text: str) -> None:
        pass


@dataclass(frozen=True)
class _Listed:
    runner: Runner
    model_url: str
    told: set[str] = field(default_factory=set)

    def hosts(self) -> Hosts:
        runner = self.runner
        grants = runner.runtime.ledger.nodes(HOST_GRANT, runner.agent.lead.id)
        granted = [*runner.harness.hosts, *(node.data["host"] for node in grants)]
        return Hosts(listed_for(runner), self.model_url, granted)

    def reached(self, host: str) -> bool:
        ledger, agent = self.runner.runtime.ledger, self.runner.agent.id
        if not ledger.first(HOST, agent, host=host):
            if ledger.count(HOST, agent) >= _HOSTS_MAX:
                return False
            ledger.append(HOST.entry(agent, {"host": host}))
        return True

    def refused(self, text: str) -> None:
        """Only in mid-turn, where the message goes with the tool's result and wakes nobody."""
        runner, talk = self.runner, self.runner.conversation
        is_new = text not in self.told and len(self.told) < _REFUSALS_TOLD_MAX
        if is_new and talk and talk.state == "working" and not runner.is_closing:
            self.told.add(text)
            runner.runtime.tell(runner.agent, "network", text)
