"""One suite for every sandbox, as a user who is not root.

Landlock also runs held to its first ABI, where the broker must close all that is left open.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import openlab
from openlab.sandbox import bubblewrap, probe
from openlab.sandbox.box import Box
from openlab.sandbox.landlock import sandbox as landlock
from tests.support.lab import is_alive, until

PYTHON = "/usr/bin/python3"  # Any user may run it.
USER = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
ATTEMPTS = """
import ctypes, fcntl, json, os, resource, socket, subprocess, sys, tempfile
def syscall(*words):
    if ctypes.CDLL(None).syscall(*words) < 0:
        raise OSError()
def unix(path):
    socket.socket(socket.AF_UNIX).connect(path)
def works(line):
    try:
        exec(line, globals())
    except (OSError, subprocess.CalledProcessError):
        return False
    return True
print(json.dumps([line for line in json.loads(sys.argv[1]) if works(line)]))
"""
pytestmark = pytest.mark.outside


class Machine:
    """A workspace and a home, all of which belong to the user who is sandboxed."""

    def __init__(self, top, sandbox):
        self.top, self.sandbox, self.work = top, sandbox, top / "lab/agents/me"
        self.secrets = ["lab/holdout", "lab/ledger", "home/keys/key", "lab/agents/sibling/file"]
        for name in (*self.secrets, "home/notes", "lab/agents/me/tool/pinned", "scratch/old"):
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text("secret")
        (top / "home/link").symlink_to(top / "lab/holdout")
        self.box = Box(
            cwd=self.work,
            scratch=top / "scratch",
            read=[top / "home", top / "lab", self.work / "tool"],
            write=[self.work],
            hide=[top / "lab", top / "home/keys"],
        )

    def start(self, *argv, **changes):
        for path in (self.top, *self.top.rglob("*")) if USER else ():
            os.chown(path, USER["user"], USER["group"], follow_symlinks=False)
        box = replace(self.box, **changes)
        scratch = "/tmp" if self.sandbox.has_namespaces else str(box.scratch)
        env = {"PATH": "/usr/bin:/bin", "TMPDIR": scratch}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        return psutil.Popen(self.sandbox.wrap(box, argv), env=env, cwd="/", **pipes, **USER)

    def run(self, code, *more, **changes):
        process = self.start(PYTHON, "-c", code, *more, **changes)
        said = process.communicate()[0]
        assert process.returncode == 0
        return said.strip()

    def succeeding(self, lines, **changes):
        return json.loads(self.run(ATTEMPTS, json.dumps(lines), **changes))


@pytest.fixture(scope="module")
def installed():
    """A checkout may lie where only its owner can read."""
    with tempfile.TemporaryDirectory(dir="/tmp") as top:
        os.chmod(top, 0o755)
        shutil.copytree(Path(openlab.__file__).with_name("sandbox"), f"{top}/openlab/sandbox")
        yield Path(top)


@pytest.fixture(params=["bubblewrap", "landlock", "landlock-1"])
def machine(request, installed, monkeypatch):
    sandbox = (bubblewrap if request.param == "bubblewrap" else landlock).find(None)
    assert not isinstance(sandbox, str), sandbox
    monkeypatch.setattr(landlock, "_TOP", installed)
    monkeypatch.setattr(landlock.sys, "executable", PYTHON)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as top:
        yield Machine(Path(top), replace(sandbox, abi=1) if "-" in request.param else sandbox)


def test_no_holdout_record_key_or_sibling_is_read_or_changed(machine):
    top = machine.top
    ways = (
        *("open(%r).read()", "open(%r, 'r+')", "os.truncate(%r, 0)", "os.chmod(%r, 0o777)"),
        *("os.open(%r, os.O_TRUNC)", "os.unlink(%r)", "os.link(%r, 'mine')"),
        *("os.rename(%r, 'mine')", "os.setxattr(%r, 'user.a', b'')"),
        "os.symlink(%r, 'to'); open('to').read(); os.chmod('to', 0o777)",
    )
    paths = [str(top / name) for name in machine.secrets]
    anew = "os.chdir(tempfile.mkdtemp())"  # Under Landlock, nothing can be made beside `tool`.
    closed = [f"{anew}; {way % path}" for way in ways for path in paths]
    closed += [way % str(top / name) for way in ways[1:6] for name in ("home/notes",)]
    closed += [f"open('{top}/home/link')", "open('tool/pinned', 'w')", "open('/etc/shadow', 'r+')"]
    closed += [f"os.listdir('{top}/home/keys') or os.stat('')"]
    assert machine.succeeding([*closed, own := f"open('{top}/home/notes')"]) == [own]
    for path in map(Path, paths):
        assert (path.read_text(), path.stat().st_mode & 0o111) == ("secret", 0)


SIZE_BY = (  # Each way to ask for a file's size.
    "os.stat(%r).st_size",
    "os.stat(%r).st_blocks",
    "os.lstat(%r).st_size",
    "os.stat('../../..' + %r.removeprefix(os.path.abspath('../../..'))).st_size",
    "os.fstat(os.open(%r, os.O_PATH)).st_size",
    "os.stat('/dev/fd/%%d' %% os.open(%r, os.O_PATH)).st_size",
    "os.symlink(%r, to := tempfile.mktemp()) or os.stat(to).st_size",
    "int(subprocess.check_output(['stat', '-c', '%%s', %r]))",  # By `statx`.
)


def test_a_hidden_file_has_no_size_that_could_match_it_to_its_copy(machine):
    hidden, shown = (str(machine.top / name) for name in ("lab/holdout", "home/notes"))
    lines = [f"{way % path} or open('')" for way in SIZE_BY for path in (hidden, shown)]
    seek = f"os.lseek(os.open({hidden!r}, os.O_ACCMODE), 0, os.SEEK_END) or open('')"
    assert machine.succeeding([*lines, seek], hides_sizes=True) == lines[1::2]
    if not machine.sandbox.has_namespaces:
        assert machine.succeeding([*lines, seek]) == [*lines, seek]


def test_no_socket_or_port_outside_is_reached(machine):
    top, kept = machine.top, []

    def listening(family, address, kind=socket.SOCK_STREAM):
        kept.append(server := socket.socket(family, kind))
        server.bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server.getsockname()

    workspace = listening(socket.AF_UNIX, f"{top}/lab/socket")
    own = listening(socket.AF_UNIX, f"{top}/home/socket")
    abstract = listening(socket.AF_UNIX, f"\0{top}")
    log = listening(socket.AF_UNIX, f"{top}/lab/log", socket.SOCK_DGRAM)
    port = listening(socket.AF_INET, ("127.0.0.1", 0))
    resolver = listening(socket.AF_INET, ("127.0.0.1", 0), socket.SOCK_DGRAM)
    local = [
        *(f"unix({workspace!r})", f"os.symlink({workspace!r}, 'to'); unix('to')"),
        f"socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'x', {log!r})",
        f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {log!r})",
    ]
    tcp = [f"socket.create_connection({port})", f"socket.create_connection({port}, 9)"]
    udp = f"s = socket.socket(type=socket.SOCK_DGRAM); s.connect({resolver}); s.send(b'x'); s.send(b'x')"  # noqa: E501
    hidden = [f"unix({abstract!r})", f"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, {port})"]
    given = f"unix({own!r})"
    try:
        assert machine.succeeding([*local, *tcp, udp, *hidden, given]) == [given]
        assert machine.succeeding([*local, *tcp, udp, given], network=True) == [*tcp, udp, given]
    finally:
        for server in kept:
            server.close()


def test_the_port_that_is_given_is_reached_at_its_one_address(machine):
    with socket.create_server(("", 0)) as server:
        port = server.getsockname()[1]
        lines = [f"socket.create_connection(('127.0.0.{n}', {port}))" for n in (80, 1, 2)]
        reached = [] if machine.sandbox.has_namespaces else lines[:1]
        assert machine.succeeding(lines, port=port) == reached


def test_nobody_reaches_in_from_another_machine(machine):
    """It listens in a network of its own, or else is tied to loopback and cannot undo that."""
    own = f"os.readlink('/proc/self/ns/net') != {os.readlink('/proc/self/ns/net')!r}"
    listen = "s = socket.create_server(('', 0)); device = (1, socket.SO_BINDTODEVICE)"
    tied = "s.getsockopt(*device, 16) == b'lo\\0' and not works('s.setsockopt(*device, bytes(1))')"
    assert machine.succeeding([line := f"{listen}; assert {own} or {tied}"]) == [line]


def test_no_process_outside_is_signalled_steered_or_read(machine):
    with subprocess.Popen(["sleep", "600"], start_new_session=True, cwd="/", **USER) as other:
        pid = other.pid
        lines = [
            *(f"os.kill({pid}, 9)", f"os.killpg({pid}, 9)", f"os.sched_setaffinity({pid}, [0])"),
            f"import signal; signal.pidfd_send_signal(os.pidfd_open({pid}), 9)",
            *(
                f"resource.prlimit({pid}, resource.RLIMIT_CPU, (0, 0))",
                f"os.setpriority(0, {pid}, 9)",
            ),
            *(f"open('/proc/{pid}/{name}').read(1)" for name in ("environ", "maps")),
            *(f"os.listdir('/proc/{pid}/cwd')", f"open('/proc/{pid}/oom_score_adj', 'w')"),
        ]
        try:
            assert machine.succeeding(lines) == [] and other.poll() is None
        finally:
            other.kill()


def test_two_sandboxes_share_no_memory(machine):
    name = f"/{machine.top.name}"
    opening = f"import _posixshmem, os; _posixshmem.shm_open('{name}', os.O_RDWR | %s, 0o600)"
    first = machine.start(
        PYTHON, "-uc", opening % "os.O_CREAT" + "; print(); os.system('sleep 600')"
    )
    try:
        assert first.stdout.readline()
        assert machine.succeeding([opening % 0]) == [] and not os.path.exists(f"/dev/shm{name}")
    finally:
        first.terminate()
        first.communicate()


@pytest.mark.parametrize("hides_sizes", [False, True])
def test_ordinary_work_is_done(machine, hides_sizes):
    lines = [
        "assert not os.path.exists('') and not os.path.exists('none') and os.path.isdir('..')",
        "os.symlink('none', 'l'); assert os.path.islink('l') and not os.path.exists('l')",
        "m = os.memfd_create('m'); os.write(m, b'abc'); assert os.fstat(m).st_size == 3",
        "subprocess.run(['bash', '-c', '[ -p <(true) -a -p /dev/stdout ]'], check=True)",
        "open('a', 'w').write('x'); os.chmod('a', 0o755); assert os.access('a', os.X_OK)",
        "import shutil, tempfile; shutil.copy2('a', tempfile.mkdtemp())",
        "subprocess.run('git init -q r && cd r && touch f && git add f', shell=True, check=True)",
        "import multiprocessing as m; p = m.Pool(1); assert p.map(abs, [-1]) == [1]; p.terminate()",
        "import multiprocessing.shared_memory as m; a = m.SharedMemory(create=True, size=9); "
        "a.buf[0] = 7; b = m.SharedMemory(a.name); assert b.buf[0] == 7; a.unlink()",
        "import multiprocessing.connection as c; s = c.Listener(); c.Client(s.address); s.close()",
        "s = socket.create_server(('', 0)); socket.create_connection(s.getsockname(), 9)",
        "s = socket.socket(socket.AF_UNIX); s.bind('\\0own'); s.listen(); unix('\\0own')",
        "a, b = os.openpty(); os.write(a, b'x\\n'); assert os.read(b, 2) == b'x\\n'",
        "p = subprocess.Popen(['sleep', '9'], start_new_session=True); os.killpg(p.pid, 9)",
        "p = subprocess.Popen(['sleep', '9']); p.kill(); assert p.wait() == -9; os.nice(1)",
    ]
    (deep := machine.top / ("long" * 30)).mkdir()
    assert machine.succeeding(lines, scratch=deep, read=[], hides_sizes=hides_sizes) == lines


def test_a_gpu_is_reached_only_if_it_is_given(machine):
    """An ordinary file stands in for the device. CUDA also names its threads, or gives up."""
    (device := machine.top / "nvidia0").touch()
    lines = [f"open('{device}', 'r+')", "open(f'/proc/self/task/{os.getpid()}/comm', 'w')"]
    assert machine.succeeding(lines[:1]) == []
    assert machine.succeeding(lines, devices=[device]) == lines


def test_names_resolve_when_the_resolvers_file_is_a_link_to_a_link(machine, monkeypatch):
    for name in ("etc", "run", "resolve"):
        (machine.top / name).mkdir()
    (machine.top / "resolve/stub").write_text("nameserver")
    (machine.top / "run/resolv.conf").symlink_to("../resolve/stub")
    (first := machine.top / "etc/resolv.conf").symlink_to("../run/resolv.conf")
    for module in (bubblewrap, landlock):
        monkeypatch.setattr(module, "RESOLVER", first)
    code = f"print(open('{first}').read())"
    assert machine.run(code, network=True, read=[first.parent]) == "nameserver"


@pytest.mark.parametrize("how", ["it ends", signal.SIGTERM, signal.SIGKILL])
def test_nothing_that_it_started_outlives_it(machine, how):
    line = "(setsid env -i sleep 600 &); echo; until [ -e go ]; do sleep 0.05; done; exit 3"
    with machine.start("sh", "-c", line) as process:
        process.stdout.readline()
        below = process.children(recursive=True)
        assert len(below) >= 3
        (machine.work / "go").touch() if how == "it ends" else process.send_signal(how)
        status = process.wait()
    assert how != "it ends" or status == 3
    until(lambda: not any(map(is_alive, below)))


def test_the_probe_sees_a_sandbox_that_holds_nothing():
    class Open:
        def wrap(self, box, argv):
            return ["env", "-C", str(box.cwd), *argv]

    assert probe.protections(Open()) == {"files": False, "network": False, "processes": False}
    assert all(landlock.find(None).protections.values())
