"""What a hand-started session's hooks run: passes the event to the supervisor, and obeys it.

It runs twice for each tool call, under `python -I -S`, so the usual path imports next to nothing,
and nothing of Openlab's. Only the supervisor's answer can refuse or hold: any fault here exits
with 1, after which both CLIs go on.
"""

import _socket
import posix
import sys
import zlib

_NOTHING_TO_SAY = b'{"ok": true, "data": {}}\n'
_PAYLOAD_BYTES_MAX = 1 << 20
_GREETING_S = 5
_ANSWER_S = 20  # A supervisor that holds a session says "again" well before this.


def main(folder: str, harness: str, mode: str = "") -> None:
    if b"OPENLAB_SOCKET" in posix.environ:
        return  # A spawned agent, which is in the tree already.
    if mode == "wake" and posix.environ.get(b"CLAUDE_CODE_SESSION_ATTENDED") != b"1":
        return  # Headless, Claude Code would wait for this hook and not run it in the background.
    posix.chdir(folder)
    cli, payload, failures = posix.getppid(), _payload(), 0
    waker = posix.getpid() if mode == "wake" else "null"
    request = (
        '{"operation": "session hook", "arguments": '
        f'{{"harness": "{harness}", "pid": {cli}, "waker": {waker}}}, "payload": '
    ).encode() + payload
    while True:
        try:
            line = _exchange(request + b"}\n")
        except OSError as error:
            line = b"hung" if isinstance(error, TimeoutError) else b"absent"
        if line == _NOTHING_TO_SAY:
            posix._exit(0)  # A tidy exit takes a tenth of the whole time.
        import json
        import time

        if line.startswith(b'{"ok": true'):
            answer, failures = json.loads(line)["data"], 0
        elif mode == "wake":  # It starts no supervisor: whoever sends a message does.
            answer = {"again": True}
            time.sleep(1)
        else:
            failures += 1
            answer = json.loads(_rescue(harness, cli, payload, line == b"absent" and failures < 3))
        if "wake" in answer:
            sys.stderr.buffer.write(answer["wake"].encode(errors="replace"))
            sys.exit(2)
        if "output" in answer:
            print(json.dumps(answer["output"]))
        if "again" not in answer or posix.getppid() != cli:
            return


def _payload() -> bytes:
    """As one line, of a size that the supervisor takes."""
    payload = sys.stdin.buffer.read()
    if len(payload) > _PAYLOAD_BYTES_MAX:
        import json

        def clipped(entries: dict[str, object]) -> dict[str, object]:
            cut = {k: v[:20_000] if isinstance(v, str) else v for k, v in entries.items()}
            return {**cut, "tool_response": ""} if "tool_response" in cut else cut

        payload = json.dumps(json.loads(payload, object_hook=clipped)).encode()
    return payload.replace(b"\n", b" ")


def _exchange(request: bytes) -> bytes:
    """The path and its check are those of `openlab.wire`, whose imports take as long as Python."""
    home = f"/tmp/openlab-{posix.getuid()}"
    status = posix.lstat(home)
    if status.st_uid != posix.getuid() or status.st_mode & 0o077:
        raise PermissionError
    name = f"{zlib.crc32(posix.getcwdb()):08x}-{posix.stat('.').st_ino:x}"
    socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        socket.settimeout(_GREETING_S)
        socket.connect(f"{home}/{name}/workspace")
        socket.sendall(request)
        received = b""
        while received.count(b"\n") < 2:  # The greeting, then the answer.
            if not (chunk := socket.recv(1 << 16)):
                raise ConnectionResetError
            received += chunk
            socket.settimeout(_ANSWER_S)
        return received.partition(b"\n")[2]
    finally:
        socket.close()


def _rescue(harness: str, cli: int, payload: bytes, may_start: bool) -> bytes:
    import subprocess

    words = [posix.getcwd(), harness, str(cli), "start" if may_start else "alone"]
    command = [sys.executable, "-m", "openlab.cli.rescue", *words]
    return subprocess.check_output(command, input=payload, cwd="/", timeout=50)
