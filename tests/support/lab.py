"""A workspace with a person of its own, driven through the real command."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pexpect
import psutil
import tomlkit
from cryptography.hazmat.primitives import serialization

from openlab import wire
from openlab.errors import Refusal
from openlab.ledger import keys
from openlab.ledger.record import Record
from tests.support import declarations

PASSPHRASE = "correct horse"
OPENLAB = [sys.executable, "-m", "openlab"]
CLIS = Path(__file__).parents[1] / "clis" / "node_modules" / ".bin"
NO_LANDLOCK = [sys.executable, "-I", "-S", str(Path(__file__).with_name("no_landlock.py"))]
SANDBOXES = ("bubblewrap", "landlock", None)
PATIENCE_S = 120


def until(condition, what="the condition"):
    """Wait until `condition()` gives something true, and return that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill(process):
    """Returns whether it was still there."""
    try:
        process.kill()
    except psutil.NoSuchProcess:
        return False
    return True


def _as_at_a_prompt():
    """Tests that were started with `&` or `nohup` would hand these down as ignored."""
    for each in (signal.SIGINT, signal.SIGHUP):
        signal.signal(each, signal.SIG_DFL)


def _words(command, more):
    return [*shlex.split(command), *map(str, more)]


def _data(answer):
    assert answer["ok"], answer["error"]
    return answer["data"]


def _error(answer):
    assert not answer["ok"], f"this was not refused: {answer['data']}"
    assert all(answer["error"][key] for key in ("code", "message", "meaning", "fix"))
    assert answer["error"]["code"] != "bug", answer["error"]
    return answer["error"]


class Lab:
    """Each method takes a command as it is typed, and further words that need no quoting."""

    openlab = OPENLAB
    socket = None  # Where its supervisor listens, if `root` does not tell.
    has_forged_nodes = False  # A test that writes nodes by hand sets this.

    def __init__(self, folder):
        self.root, self.home = folder / "lab", folder / "home"
        self.root.mkdir(parents=True)
        self.home.mkdir()
        node = os.path.dirname(os.environ.get("NODE") or shutil.which("node"))
        path = f"{os.path.dirname(sys.executable)}:{node}:/usr/bin:/bin"
        self.env = {"HOME": str(self.home), "PATH": path, "LANG": "C.UTF-8", "TERM": "xterm"}
        self.write("openlab.toml", "[record]\nmlflow = false\n")  # Its store takes seconds to make.

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def configure(self, **tables):
        """Merge tables into openlab.toml."""
        settings = tomlkit.parse((self.root / "openlab.toml").read_text()).unwrap()
        for name, values in tables.items():
            settings.setdefault(name, {}).update(values)
        self.write("openlab.toml", tomlkit.dumps(settings))

    def have_no_sandbox(self, accepted=True):
        """As on a kernel without Landlock, and with no bubblewrap."""
        if (self.root / ".openlab").exists():
            self.ok("supervisor stop")
        self.hide_bubblewrap()
        self.openlab = [*NO_LANDLOCK, *self.openlab]
        if accepted:
            self.signed("agent allow-unsandboxed --reason Tests")

    def use_sandbox(self, name):
        {"bubblewrap": lambda: None, "landlock": self.hide_bubblewrap, None: self.have_no_sandbox}[
            name
        ]()

    def hide_bubblewrap(self):
        """Which leaves Landlock."""
        programs = self.home / "bin"
        programs.mkdir()
        for name in ("git", "node", "sh"):
            (programs / name).symlink_to(shutil.which(name, path=self.env["PATH"]))
        self.env["PATH"] = f"{os.path.dirname(sys.executable)}:{programs}"

    def watch_the_loop(self):
        """Start a supervisor that logs a traceback for any task that blocks its event loop."""
        assert not self.ok("supervisor status")["running"]
        watchful = [sys.executable, str(Path(__file__).with_name("watchful.py")), self.root]
        subprocess.check_output(watchful, cwd="/", env=self.env, start_new_session=True)

    def start(self, command, *more, **options):
        """A running command, with no terminal."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.root, "env": self.env, "text": True, **pipes, **options}
        return subprocess.Popen(
            [*self.openlab, *_words(command, more)], start_new_session=True, **options
        )

    def run(self, command, *more, **options):
        process = self.start(command, *more, **options)
        out, err = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def answer(self, command, *more):
        done = self.run(command, *more, "--json")
        assert done.stdout.count("\n") == 1, done
        answer = json.loads(done.stdout)
        assert (done.returncode == 0) == answer["ok"], done
        return answer

    def ok(self, command, *more):
        return _data(self.answer(command, *more))

    def refused(self, command, *more):
        return _error(self.answer(command, *more))

    def terminal(self, command, *more, columns=200):
        program, *words = [*self.openlab, *_words(command, more)]
        options = {"encoding": "utf-8", "timeout": PATIENCE_S, "dimensions": (50, columns)}
        options |= {"cwd": self.root, "env": self.env, "preexec_fn": _as_at_a_prompt}
        return pexpect.spawn(program, words, **options)

    def typed(
        self, command, *more, passphrase=PASSPHRASE, meanwhile=lambda: None, wait_s=PATIENCE_S
    ):
        """Run at a terminal, typing the passphrase. `self.screen` keeps what was shown."""
        child, self.screen = self.terminal(command, *more, "--json"), ""
        while child.expect([r"passphrase[^\n{]*: $", pexpect.EOF], wait_s) == 0:
            self.screen += child.before + child.after
            meanwhile()
            child.sendline(passphrase)
        self.screen += child.before
        child.wait()  # Or `close` sleeps, in case it has not yet exited.
        child.close()
        return json.loads(self.screen.strip().splitlines()[-1])

    def signed(self, command, *more, **options):
        """A person act that succeeds. The person gets a key if they have none."""
        self.make_key()
        return _data(self.typed(command, *more, **options))

    def signed_but_refused(self, command, *more, **options):
        self.make_key()
        return _error(self.typed(command, *more, **options))

    def make_key(self):
        """With one round of bcrypt. A real key's 16 would slow every signed act."""
        quick = serialization.PrivateFormat.OpenSSH.encryption_builder().kdf_rounds(1).build
        formats = {name: getattr(serialization, name) for name in ("Encoding", "PrivateFormat")}
        library = SimpleNamespace(**formats, BestAvailableEncryption=quick)
        if not keys.stored(keys.folder(self.env)):
            with mock.patch.object(keys, "serialization", library):
                keys.create(keys.folder(self.env), "person", PASSPHRASE)

    def call(self, operation, /, **arguments):
        """Straight to a running supervisor's socket, which is quick enough to poll."""
        connection = wire.Connection(self.socket or wire.socket_path(str(self.root)))
        try:
            return _data(connection.exchange({"operation": operation, "arguments": arguments}))
        finally:
            connection.close()

    def agents(self):
        return self.call("agent list")["agents"]

    def agent(self, id_):
        return next(row for row in self.agents() if row["id"] == id_)

    def spawn(self, task="Work.", flags="", role="researcher", harness="claude", usd=1):
        command = f"agent spawn --role {role} --harness {harness} --budget-usd {usd} {flags}"
        return self.ok(command, "--task", task)["id"]

    def wait(self, id_):
        return self.call("agent wait", id=id_, timeout=PATIENCE_S)

    def copy_of(self, id_):
        return self.root / ".openlab" / "agents" / id_.partition(":")[2] / "work"

    def nodes(self, kind):
        with Record.open(self.root / ".openlab" / "ledger.sqlite") as record:
            return record.nodes(kind)

    def failures(self):
        """The last runs that gave no score, of which a command's answer may say nothing."""
        kinds = ("failure", "retest-failure", "look-failure")
        with suppress(Refusal), Record.open(self.root / ".openlab" / "ledger.sqlite") as record:
            return [f"{node.id}: {node.data}" for node in record.named(kinds)][-5:]
        return []

    def supervisor(self):
        return psutil.Process(self.call("supervisor status")["pid"])

    def _stop(self):
        """As `supervisor stop` does, and in the usual case without another Python."""
        try:
            supervisor = psutil.Process(self.call("supervisor exit")["pid"])
        except (OSError, AssertionError, psutil.Error, Refusal):
            self.ok("supervisor stop")
        else:
            until(lambda: not is_alive(supervisor), "the supervisor to stop")

    def close(self):
        """Stop the supervisor. Returns what it logged, which should be nothing."""
        if (self.root / ".openlab").exists():
            self._stop()
        if not self.has_forged_nodes:
            faults = declarations.faults(self.root / ".openlab" / "ledger.sqlite")
            assert not faults, "nodes differ from their declarations:\n" + "\n".join(faults)
        log = self.root / ".openlab" / "supervisor.log"
        return log.read_text() if log.exists() else ""
