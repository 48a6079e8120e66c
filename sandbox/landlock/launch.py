"""Starts a command in the sandbox, and ends all that it started when it ends.

    VERSION PORT DEVICES SIZES CWD SCRATCH [RIGHTS:PATH]... -- COMMAND...

The keeper's one child is the sandbox's first process, as under bubblewrap. No namespace ends with
that process, so each of the two adopts orphans, and kills them all if the other dies.
"""

from __future__ import annotations

import _socket
import os
import select
import signal
import sys

from openlab.sandbox.landlock import ANY_PORT, files, kernel, syscalls

_ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
# Programs put sockets some 40 bytes below $TMPDIR, and a socket's path may have only 107.
_SCRATCH_BYTES_MAX = 60
_pipes: list[int] = []


def _watch(parent: int) -> int:
    """Adopt orphans, and return a pipe that yields each signal. The parent's death is one."""
    reader, writer = os.pipe()
    _pipes.extend((reader, writer))
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (*_ENDINGS, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    kernel.prctl(kernel.SET_CHILD_SUBREAPER, 1)
    kernel.prctl(kernel.SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != parent:
        os._exit(128 + signal.SIGTERM)
    return reader


def _status(child: int, signals: int) -> int | None:
    """Once a signal has come: the status to exit with, or None to go on."""
    for number in set(os.read(signals, 4096)) & set(_ENDINGS):
        return 128 + number
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == child:
            status = os.waitstatus_to_exitcode(ended[1])
            return status if status >= 0 else 128 - status
    return None


def _end_the_rest() -> None:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return
    from openlab.sandbox import warden

    warden.kill_all()


def _first_process(keeper: int, words: list[str]) -> int | None:
    """Returns its child's status, and None in that child, which is then in the sandbox."""
    version, port, has_devices, hides_sizes = map(int, words[:4])
    rules = (word.partition(":") for word in words[6 : words.index("--", 6)])
    rights = {path: int(bits) for bits, _, path in rules}
    os.setsid()
    signals = _watch(keeper)
    kernel.drop_privileges()
    ours, theirs = _socket.socketpair()
    if not (child := os.fork()):
        os.setpgid(0, 0)
        os.chdir(words[4])
        files.restrict(rights, version)
        listener = syscalls.restrict(
            version, port == ANY_PORT, bool(has_devices), bool(hides_sizes)
        )
        sent = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.to_bytes(4, sys.byteorder))
        theirs.sendmsg([b"."], [sent])
        signal.set_wakeup_fd(-1)
        for number in (*_ENDINGS, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        ours.close()
        theirs.close()
        for descriptor in (listener, *_pipes):  # With the first, it could answer its own calls.
            os.close(descriptor)
        return None
    theirs.close()
    received = ours.recvmsg(1, _socket.CMSG_SPACE(4))[1]
    waiting, broker = select.poll(), None
    for descriptor in (signals, *(int.from_bytes(each[2], sys.byteorder) for each in received)):
        waiting.register(descriptor, select.POLLIN)
    while True:
        for descriptor, events in waiting.poll():
            if descriptor == signals:
                if (status := _status(child, signals)) is not None:
                    return status
            elif events & select.POLLIN:
                from openlab.sandbox.landlock.broker import Broker  # Many steps never need it.

                broker = broker or Broker(descriptor, rights, port)
                broker.answer_one()
            else:
                waiting.unregister(descriptor)


def enter(words: list[str]) -> None:
    """It returns only in the sandbox. The two processes above that one exit here."""
    keeper, status, short, is_inside = os.getpid(), None, None, False
    try:
        signals = _watch(os.getppid())
        if os.environ.get("TMPDIR") == words[5] and len(os.fsencode(words[5])) > _SCRATCH_BYTES_MAX:
            short = os.environ["TMPDIR"] = f"/tmp/openlab-tmp-{os.urandom(6).hex()}"
            os.symlink(words[5], short)
        if not (first := os.fork()):
            status = _first_process(keeper, words)
            is_inside = status is None
        while first and status is None:
            status = _status(first, signals)
    except Exception as error:
        print(f"openlab: the sandbox: {error}", file=sys.stderr, flush=True)
    finally:
        if not is_inside:
            _end_the_rest()
            if short and os.getpid() == keeper and os.path.lexists(short):
                os.unlink(short)
            os._exit(1 if status is None else status)


def main() -> None:
    words = sys.argv[1:]
    enter(words)
    command = words[words.index("--", 6) + 1 :]
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"openlab: the sandbox: {OSError(error.errno, error.strerror, command[0])}")
