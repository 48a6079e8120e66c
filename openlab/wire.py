"""The socket client: finds a workspace's supervisor, starts it if asked, and exchanges lines.

Each line is one JSON object. The supervisor greets first, so a client that saw no greeting knows
that nothing was done and may try again. Every command imports this file: keep it light.
"""

from __future__ import annotations

import _socket
import json
import os
import sys
import time
import zlib

from openlab.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SETTINGS_FILE = "openlab.toml"
AGENT_SOCKET = "OPENLAB_SOCKET"  # Set for a spawned agent. The socket itself is its identity.
RECEIPTS = ".openlab/receipts"  # Runs that wait for a supervisor.
HOST = ".openlab/host"  # Where the last supervisor ran.
LEASE = ".openlab/lease"  # This folder is there only on a disk that hosts share.
LINE_BYTES_MAX = 4 << 20
_START_S = 60


def find_root(start: str) -> str | None:
    """The nearest folder at or above `start` that is a workspace."""
    folder = os.path.realpath(start)
    while not os.path.isfile(os.path.join(folder, SETTINGS_FILE)):
        folder, name = os.path.split(folder)
        if not name:
            return None
    return folder


def sockets_home() -> str:
    """Not `$TMPDIR`: every shell must find the same short path, on a local disk."""
    return os.path.join(os.path.realpath("/tmp"), f"openlab-{os.getuid()}")


def socket_path(root: str) -> str:
    name = f"{zlib.crc32(os.fsencode(root)):08x}-{os.stat(root).st_ino:x}"
    return os.path.join(sockets_home(), name, "workspace")


def check_sockets_home() -> None:
    """Refuse a folder that another user could have put there to listen in."""
    home = sockets_home()
    status = os.lstat(home)
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise Refusal(
            "unsafe-socket",
            f"{home} is not a folder that only you can open",
            "Another user could pose as your supervisor, so nothing was sent.",
            f"Remove {home}, then try again.",
        )


class Connection:
    def __init__(self, path: str) -> None:
        self.socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        self._pending = b""
        try:
            self.socket.connect(path)
            self._read()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.socket.close()

    def exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            self.socket.sendall(json.dumps(request).encode() + b"\n")
            return self._read()
        except ConnectionError:
            raise Refusal(
                "supervisor-lost",
                "the supervisor ended before it answered",
                "The command may or may not have been done. What was recorded is safe.",
                "Run the command again. The supervisor's log is .openlab/supervisor.log.",
            ) from None

    def _read(self) -> dict[str, Any]:
        parts = [self._pending]
        while b"\n" not in parts[-1]:
            parts.append(self.socket.recv(1 << 16))
            if not parts[-1]:
                raise ConnectionResetError
        line, _, self._pending = b"".join(parts).partition(b"\n")
        answer: dict[str, Any] = json.loads(line)
        return answer


def connect(root: str) -> Connection | None:
    """Reach the workspace's supervisor, if one is running."""
    try:
        check_sockets_home()
        return Connection(socket_path(root))
    except (FileNotFoundError, ConnectionError):
        return None


def connect_as_agent(path: str) -> Connection:
    try:
        return Connection(path)
    except OSError:
        raise Refusal(
            "supervisor-lost",
            f"no supervisor answers on {path}",
            f"${AGENT_SOCKET} is set, so this is a spawned agent, which cannot start one.",
            f"If you are not an agent, unset {AGENT_SOCKET}.",
        ) from None


def start(root: str) -> Connection:
    """Start a detached supervisor and reach it. Of racing starters, the lock lets one through."""
    import subprocess

    kept = ("HOME", "XDG_STATE_HOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "PATH")
    env = {name: os.environ[name] for name in kept if name in os.environ}
    deadline = time.monotonic() + _START_S
    while time.monotonic() < deadline:
        starter = subprocess.run(
            [sys.executable, "-m", "openlab.daemon", "--detach", root],
            cwd="/",
            env={**env, "PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,
        )
        if starter.stdout:
            raise Refusal.from_json(json.loads(starter.stdout))
        if starter.returncode:
            said = starter.stderr.decode(errors="replace")[-2000:]
            raise RuntimeError(f"the supervisor exited with status {starter.returncode}. {said}")
        for _ in range(40):  # The lock's holder is about to listen, or about to leave.
            if connection := connect(root):
                return connection
            time.sleep(0.025)
    raise Refusal(
        "supervisor-lost",
        f"another supervisor holds this workspace, and has not answered for {_START_S} seconds",
        "Nothing was done.",
        "Its pid is in .openlab/supervisor.lock. End that process, then try again.",
    )
