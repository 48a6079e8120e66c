"""On a disk that several hosts share, which of them may write.

The folder `.openlab/lease/` holds one empty file, named for its holder. It changes hands by a
rename, of which only one can succeed, and is renewed by a touch, which fails once it has been
renamed. So it needs no lock, no free space, and no clock but the file server's.
"""

from __future__ import annotations

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from openlab import wire
from openlab.errors import Refusal

LIFE_S = 90
POST = ".openlab/post"  # Requests from other hosts, and their answers.
POSTED = ("agent pause", "agent stop", "supervisor exit")  # All that may be asked that way.
_FREE = "free"


class Claim(NamedTuple):
    file: Path
    age_s: float

    @property
    def other_host(self) -> str | None:
        host = self.file.name.rpartition("@")[0]
        return host if host not in ("", _this_host()) else None

    @property
    def is_live_elsewhere(self) -> bool:
        return self.other_host is not None and self.age_s < LIFE_S


def _this_host() -> str:
    return os.uname().nodename.replace("/", "_")


def is_shared(root: Path) -> bool:
    """Once shared, always: on the file server itself, the same disk looks local."""
    return (root / wire.LEASE).is_dir()


def share(root: Path) -> None:
    with tempfile.TemporaryDirectory(dir=(root / wire.LEASE).parent) as scratch:
        (draft := Path(scratch, "lease")).mkdir()
        (draft / _FREE).touch()
        with suppress(OSError):  # Another host was first.
            draft.rename(root / wire.LEASE)


def fresh_listing(folder: Path) -> list[Path]:
    """NFS keeps a listing for up to a minute, unless this host has changed the folder."""
    with suppress(OSError):
        os.utime(folder)
    return sorted(folder.iterdir())


def claim(root: Path) -> Claim | None:
    """None on a disk that is not shared."""
    folder = root / wire.LEASE
    for _ in range(20):
        with suppress(FileNotFoundError):  # It changed hands meanwhile.
            if not is_shared(root):
                return None
            for file in fresh_listing(folder):
                if file.name == _FREE or "@" in file.name:
                    now = folder.stat().st_mtime if os.access(folder, os.W_OK) else time.time()
                    with open(file, "rb") as opened:  # Opening it gets past NFS's cache.
                        return Claim(file, now - os.fstat(opened.fileno()).st_mtime)
    raise Refusal(
        "system-error",
        f"{folder} does not say which host holds this workspace",
        "Nothing was done.",
        "When no supervisor is running on any host, remove that folder.",
    )


def held_elsewhere(root: Path) -> str | None:
    """The other host whose supervisor is running, if there is one."""
    found = claim(root)
    return found.other_host if found and found.is_live_elsewhere else None


def use_that_host(host: str) -> Refusal:
    return Refusal(
        "other-host",
        f"this workspace's supervisor is on the host {host}",
        "Nothing was done. From here you can read, `agent pause`, `agent stop` and "
        "`supervisor stop`.",
        f"Run this on {host}. If that host is down, try here again in {LIFE_S} seconds.",
        {"host": host},
    )


class Lease:
    def __init__(self, root: Path) -> None:
        """Take it, or refuse. The caller holds this host's lock, so a claim from here is stale."""
        self._root = root
        self.holder = f"{_this_host()}@{os.urandom(6).hex()}"
        self._file = root / wire.LEASE / self.holder
        while not self._file.exists():
            found = claim(root)
            assert found
            if found.other_host and found.is_live_elsewhere:
                raise use_that_host(found.other_host)
            with suppress(FileNotFoundError):  # Another host was first.
                os.utime(found.file)
                found.file.rename(self._file)

    def renew(self) -> None:
        try:
            os.utime(self._file)
        except OSError as error:
            if host := held_elsewhere(self._root):
                raise use_that_host(host) from None
            raise Refusal(
                "supervisor-lost",
                f"the supervisor could not renew its lease: {error.strerror}",
                "Nothing was done. It has stopped, since another host may be writing.",
                "Run the command again.",
            ) from None

    def release(self) -> None:
        with suppress(OSError):
            self._file.rename(self._file.with_name(_FREE))
