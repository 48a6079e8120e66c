"""A machine of a test's own: private mounts and a host name, which need no privilege."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

from tests.support import lab as labs

_AS_A_USER = ["--map-current-user", "--keep-caps"] if os.getuid() else []
_ENTER_AS_A_USER = ["--user", "--preserve-credentials"] if os.getuid() else []


class Namespace:
    """`setup` is a line for the shell, run inside it. It lasts until it is closed."""

    def __init__(self, setup):
        script = f"{setup} && echo ready && exec cat"
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "--uts", *_AS_A_USER, "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"ready\n"

    def entering(self, folder="/"):
        """The words that run a command inside."""
        enter = ["nsenter", f"--target={self._holder.pid}", "--mount", "--uts", *_ENTER_AS_A_USER]
        return [*enter, "env", f"--chdir={folder}"]

    def path(self, inside):
        """How one of its files is reached from outside."""
        return type(inside)(f"/proc/{self._holder.pid}/root{inside}")

    def lab(self, lab):
        """The same workspace and person, with every command run inside."""
        other = object.__new__(labs.Lab)
        vars(other).update(vars(lab), openlab=[*self.entering(lab.root), *labs.OPENLAB])
        return other

    def close(self):
        self._holder.communicate()


class SmallDisk(Namespace):
    """A lab's workspace on a tmpfs. `self.there` runs commands inside, and `self.root` is how the
    workspace is reached from outside.
    """

    def __init__(self, lab, megabytes):
        settings = (lab.root / "openlab.toml").read_text()
        super().__init__(f"mount -t tmpfs -o size={megabytes}m none {shlex.quote(str(lab.root))}")
        self.root, self.there = self.path(lab.root), self.lab(lab)
        asking = "import sys, openlab.wire as wire; print(wire.socket_path(sys.argv[1]), end='')"
        command = [*self.entering(), sys.executable, "-c", asking, lab.root]
        self.there.root, self.there.socket = self.root, subprocess.check_output(command, text=True)
        self.there.write("openlab.toml", settings)

    def fill(self, leaving_mb=0):
        with open(self.root / ".openlab/ballast", "ab", buffering=0) as ballast, suppress(OSError):
            while not leaving_mb or shutil.disk_usage(self.root).free > leaving_mb << 20:
                ballast.write(bytes(1 << 16))

    def make_room(self):
        (self.root / ".openlab/ballast").unlink()
