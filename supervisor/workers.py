"""Runs slow functions in other processes, so the supervisor stays small and never stalls.

As a program, this file is the worker: it reads pickled calls and writes pickled answers.
"""

from __future__ import annotations

import gc
import os
import pickle
import pkgutil
import subprocess
import sys
import traceback
from contextlib import suppress
from typing import Any

import trio

from openlab.errors import Refusal, as_refusal, is_disk_full

_IDLE_S = 60
_LENGTH_BYTES = 8
# So that a worker gives large arrays back. Otherwise it keeps its peak for as long as it lives.
_LEAN = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_MMAP_THRESHOLD_": str(2 << 20)}


def _framed(value: object) -> bytes:
    data = pickle.dumps(value)
    return len(data).to_bytes(_LENGTH_BYTES, "big") + data


class Workers:
    def __init__(self) -> None:
        self._slots = trio.CapacityLimiter(min(max(os.cpu_count() or 1, 2), 4))
        self._idle: list[tuple[trio.Process, float]] = []

    async def call(self, function: str, /, *arguments: object, **keywords: object) -> Any:
        """Call `module:name`. It is named, not passed, so that only the worker imports it."""
        async with self._slots:
            self._idle = [each for each in self._idle if each[0].returncode is None]
            worker = self._idle.pop()[0] if self._idle else await self._start()
            try:
                assert worker.stdin
                await worker.stdin.send_all(_framed((function, arguments, keywords)))
                length = int.from_bytes(await self._receive(worker, _LENGTH_BYTES), "big")
                answer = pickle.loads(await self._receive(worker, length))
            except BaseException:
                await self._end(worker)
                raise
            self._idle.append((worker, trio.current_time()))
        if isinstance(answer, Refusal):
            raise answer
        return answer

    async def retire_idle(self) -> None:
        while True:
            await trio.sleep(_IDLE_S / 4)
            while self._idle and trio.current_time() - self._idle[0][1] > _IDLE_S:
                await self._end(self._idle.pop(0)[0])

    async def _start(self) -> trio.Process:
        command = [sys.executable, "-m", __name__]
        return await trio.lowlevel.open_process(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={**os.environ, **_LEAN}
        )

    async def _end(self, worker: trio.Process) -> None:
        worker.kill()
        with trio.CancelScope(shield=True):
            await worker.wait()

    async def _receive(self, worker: trio.Process, length: int) -> bytearray:
        assert worker.stdout
        data = bytearray()
        while len(data) < length:
            if not (chunk := await worker.stdout.receive_some(length - len(data))):
                raise Refusal(
                    "system-error",
                    "a worker process was killed",
                    "That is most often for lack of memory. What was already recorded is safe.",
                    "Free some memory or use less data, then try again.",
                )
            data += chunk
        return data


def _work() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints goes to the log.
    gc.set_threshold(50_000)  # Or looking for cycles is a fifth of the libraries' import.
    while length := sys.stdin.buffer.read(_LENGTH_BYTES):
        try:
            call = sys.stdin.buffer.read(int.from_bytes(length, "big"))
            function, arguments, keywords = pickle.loads(call)
            answer = pkgutil.resolve_name(function)(*arguments, **keywords)
        except Exception as error:
            answer = as_refusal(error, "in .openlab/supervisor.log")
            if answer is not error and not is_disk_full(error):
                traceback.print_exc()
        with suppress(BrokenPipeError):  # The supervisor has died, and the input ends too.
            answers.write(_framed(answer))
            answers.flush()
        gc.collect(1)
    os._exit(0)


if __name__ == "__main__":
    _work()
