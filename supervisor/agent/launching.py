"""Builds an agent's world: its copy of the files, its home, its environment and its sandbox."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from openlab import files, wire
from openlab.agents import harnesses
from openlab.agents.harness import Brief, Harness, Launch
from openlab.json_types import Json
from openlab.ledger import heads, keys
from openlab.sandbox import git, installs, process_limit, snapshots
from openlab.sandbox.box import Box
from openlab.studies.screening.withheld import Withheld
from openlab.supervisor.agent.processes import MARK, Process
from openlab.supervisor.agent.shell import Shell
from openlab.supervisor.gateway.server import Gateway
from openlab.supervisor.tree.config import TreeConfig
from openlab.supervisor.tree.model import Agent
from openlab.workspace import Workspace


def home_of(workspace: Workspace, agent: Agent) -> Path:
    return workspace.agent_folder(agent.id) / "home"


def socket_of(workspace: Workspace, agent: Agent) -> Path:
    return workspace.sockets / agent.id.partition(":")[2] / "socket"


@dataclass(frozen=True)
class Place:
    """Where a process lives: an agent's own folder, or one that lasts for a side question."""

    owner: str  # Marks all that the process starts.
    folder: Path
    socket: Path | None

    @classmethod
    def of(cls, workspace: Workspace, agent: Agent) -> Place:
        return cls(agent.id, workspace.agent_folder(agent.id), socket_of(workspace, agent))

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def work(self) -> Path:
        return self.folder / "work"

    @property
    def command(self) -> Path:
        return self.folder / "bin" / "openlab"

    @property
    def identity(self) -> dict[str, str]:
        socket = {wire.AGENT_SOCKET: str(self.socket)} if self.socket else {}
        return {**socket, MARK: self.owner}

    def brief(
        self,
        config: TreeConfig,
        session: str | None,
        instructions: str,
        gateway: Gateway | None = None,
        assignment: Json | None = None,
    ) -> Brief:
        return Brief(
            self.home,
            self.work,
            instructions,
            [str(self.command), "mcp"] if self.socket else [],
            self.identity,
            assignment or {},
            session,
            model_url=gateway.port.url if gateway else "",
            hook_url=gateway.hook_url if gateway else "",
        )

    def start(
        self,
        withheld: Withheld,
        config: TreeConfig,
        harness: Harness,
        launch: Launch,
        gateway: Gateway | None = None,
        shell: Shell | None = None,
        terminal: int | None = None,
    ) -> Process:
        """Start a process here. These are all the variables and paths that it is given."""
        workspace, folder = withheld.workspace, self.folder
        has_namespaces = config.sandbox is not None and config.sandbox.has_namespaces
        shell = shell or Shell()
        command = shell.write_commands(self.command.parent)
        program, interpreters = installs.program_paths(harness.command, config.env.get("PATH"))
        authorities = _trusted(harness, command.with_name("certificates.pem"))
        env = {
            **shell.variables(command.parent, interpreters),
            "HOME": str(self.home),
            "TMPDIR": "/tmp" if has_namespaces else str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            **{name: value for name, value in config.env.items() if name == "TZ"},
            **authorities,
            **launch.env,
            **(gateway.env if gateway else {}),
            **self.identity,
        }
        certificates = [Path(path) for path in authorities.values() if os.path.isdir(path)]
        extra = config.settings.sandbox
        read, write = (
            [workspace.root / os.path.expanduser(p) for p in ps] for ps in (extra.read, extra.write)
        )
        given = [
            command.parent,
            workspace.exploration,
            *([] if has_namespaces else installs.settings_above(workspace.root, self.work)),
            *([self.socket.parent] if self.socket else []),
        ]
        box = Box(
            cwd=self.work,
            scratch=folder / "tmp",
            read=[*installs.python_paths(), *program, *certificates, *read, *given, *shell.read],
            write=[*write, self.work, self.home],
            hide=[
                *withheld.hidden(),
                keys.folder(config.env),
                heads.folder(config.env).parent,  # With the backups.
                Path(wire.sockets_home()),
                installs.SAMPLES,
                *shell.hide,
                *harnesses.login_paths(config.env),
            ],
            hides_sizes=withheld.has_folders,
            port=gateway.port.number if gateway else None,
        )
        most = config.settings.machine.agent_processes
        argv = [*(process_limit.bounded(most) if has_namespaces else []), *launch.argv]
        argv = gateway.port.wrap(argv) if gateway else argv
        return Process(argv, env, box, config.sandbox, gateway, terminal)


def _trusted(harness: Harness, bundle: Path) -> dict[str, str]:
    """A company's proxy may sign for the hosts that an agent reaches."""
    if not (harness.upstream and (given := harness.upstream.outbound.authorities)):
        return {}
    files.write(bundle, harness.upstream.outbound.bundle())
    names = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")
    folder = {name: path for name, path in given.items() if name == "SSL_CERT_DIR"}
    return dict.fromkeys((*names, "NODE_EXTRA_CA_CERTS"), str(bundle)) | folder


def seed(
    withheld: Withheld, agent: Agent, changes: Sequence[git.Change], shell: Shell
) -> dict[str, str]:
    """Make the agent's copy, with these changes. Returns what was left out, and why. It blocks."""
    workspace = withheld.workspace
    listing = withheld.listing(
        workspace.agent_copy(agent.parent.id) if agent.parent else workspace.root
    )
    copy = workspace.agent_copy(agent.id)
    snapshots.as_repository(copy, workspace.git_store, listing, changes, agent.id)
    for name in ("home", "tmp"):
        (workspace.agent_folder(agent.id) / name).mkdir(mode=0o700, exist_ok=True)
    place = Place.of(workspace, agent)
    shell.link(place.work, place.home)
    return {
        path: why
        for path, why in listing.left_out.items()
        if not (place.work / path).exists() or workspace.root / path in shell.hide
    }
