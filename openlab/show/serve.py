"""`openlab show`: listens on loopback, says where, and serves until it is interrupted."""

from __future__ import annotations

import errno
import os
import secrets
import signal
import socket
from collections.abc import Iterator
from pathlib import Path

import trio
from hypercorn.config import Config
from hypercorn.trio import serve

from openlab.errors import Refusal, usage
from openlab.operations.client import Client, person_required
from openlab.operations.show.replies import Address
from openlab.operations.show.source import Source
from openlab.show.routes import application
from openlab.workspace import Workspace

_HOST = "127.0.0.1"
_USUAL_PORT = 8765


def show(client: Client, port: float | None, at: str | None) -> Iterator[Address]:
    if client.root is None:
        raise person_required("show", "this is a spawned agent")
    os.chdir(client.root)  # The paths that a page sends start there.
    source = Source(Workspace(Path(client.root)), at)
    try:
        with source.reading():  # So that the first page finds the tree built and checked.
            pass
        source.require_sound()
    except Refusal as refusal:
        if refusal.code != "record-altered":  # That, the pages can say.
            raise
    if port is not None and port not in range(65536):
        raise usage(f"there is no port {port:g}", "Give a whole number up to 65535.")
    listener = _listen(None if port is None else int(port))
    token = secrets.token_urlsafe(24)  # In this process's memory alone.
    app, port = application(source, token), listener.getsockname()[1]
    config = Config()
    config.bind, config.loglevel = [f"fd://{listener.detach()}"], "WARNING"
    config.graceful_timeout, config.include_server_header = 0, False
    yield {"url": f"http://{_HOST}:{port}/?token={token}", "port": port}
    trio.run(lambda: serve(app, config, shutdown_trigger=_interrupted))  # type: ignore[arg-type]


async def _interrupted() -> None:
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        await anext(signals)


def _listen(port: int | None) -> socket.socket:
    """Without a port of the person's, the usual one or any that is free."""
    try:
        return socket.create_server((_HOST, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return socket.create_server((_HOST, 0))
        raise Refusal(
            "system-error",
            f"the port {port or _USUAL_PORT} cannot be used: {error.strerror}",
            "Nothing is being served.",
            "Give another --port, or none, and a free one is taken.",
        ) from None
