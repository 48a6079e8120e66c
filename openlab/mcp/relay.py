"""`openlab mcp`: passes bytes between standard streams and the supervisor's socket."""

from __future__ import annotations

import json
import os
import select
import sys
from contextlib import suppress

from openlab.operations.client import Client


def relay(client: Client) -> None:
    connection = client.connect(start=True)
    assert connection
    socket = connection.socket
    socket.sendall(json.dumps({"mcp": True, **client.about(spawns=True)}).encode() + b"\n")
    sources = [0, socket.fileno()]
    with suppress(ConnectionError):
        while True:
            for source in select.select(sources, [], [])[0]:
                data = os.read(source, 1 << 16)
                if source != 0:
                    if not data:
                        sys.exit(0)
                    sys.stdout.buffer.write(data)
                    sys.stdout.buffer.flush()
                elif data:
                    socket.sendall(data)
                else:  # Answers may still be on their way.
                    sources.remove(0)
                    socket.shutdown(1)
    sys.exit(0)
