"""What a sandbox is asked to do, whichever one is in use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

SYSTEM = [Path(p) for p in ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64")]
SYSTEM_SECRETS = [Path("/etc") / name for name in ("ssh", "munge", "shadow", "ssl/private")]
RESOLVER = Path("/etc/resolv.conf")  # Often a link to a link, somewhere in /run.
# Not 127.0.0.1, which an agent may need for its own servers, or be allowed to reach by the proxy.
GATEWAY_ADDRESS = "127.0.0.80"

# Whether a process in the sandbox is kept from each of these:
#   files      reading or changing a file, or connecting to a Unix socket, that is not in its box
#   network    connecting to anything outside the sandbox
#   processes  signalling or tracing one outside the sandbox, or reading its memory or variables
Protection = Literal["files", "network", "processes"]
Protections = dict[Protection, bool]
PROTECTIONS: tuple[Protection, ...] = ("files", "network", "processes")


@dataclass(frozen=True)
class Box:
    """All that a process is given. Paths are the same inside as outside, but for `mounts`."""

    cwd: Path
    scratch: Path  # Becomes /tmp. On disk, so that filling it takes no memory.
    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    hide: Sequence[Path] = ()  # Kept out even where a wider path is let in.
    # The size of a hidden file is secret too. Without namespaces, that makes each `stat` slower.
    hides_sizes: bool = False
    mounts: Mapping[Path, Path] = field(default_factory=dict)  # Read-only, by the path inside.
    network: bool = False
    devices: Sequence[Path] = ()
    # With no `network`, the one TCP port that it may still connect to, at `GATEWAY_ADDRESS`.
    # A sandbox with a network namespace ignores it, since the gateway's port is then inside.
    port: int | None = None


class Sandbox(Protocol):
    """One that has been seen to work on this machine. `sandboxes.find` gives it."""

    @property
    def name(self) -> str: ...

    @property
    def program(self) -> str: ...

    @property
    def protections(self) -> Protections:
        """For a box with no network."""

    @property
    def has_namespaces(self) -> bool:
        """Without them no path can be moved: `scratch` stays where it is, and the caller makes a
        link for each of `mounts`. Ports and the count of processes are then the whole machine's.
        """

    def wrap(self, box: Box, argv: Sequence[str]) -> list[str]:
        """A command that runs `argv` with the system's folders and `box`, and nothing else.

        Every process that it starts dies with it, and it dies with the thread that started it.
        """

    def enter(self, words: Sequence[str]) -> None:
        """The same with no exec, so that what is loaded stays so. `words` are `wrap(box, [])`.

        It returns in a fork that is inside, and has no descriptor but the first three. This
        process, which must have one thread, stays outside and exits with the fork's status.
        Raises `OSError` if this kernel cannot do that.
        """

    def read_only(self, program: Path) -> AbstractContextManager[Path]:
        """The path to start a process by, if it will `enter`: /proc/self/exe leads back there."""
