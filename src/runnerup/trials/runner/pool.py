"""The worker processes, seen from the command. A timeout or a crash costs one of them."""

from __future__ import annotations

import asyncio
import json
import os
import re
import secrets
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

from runnerup.records.experiment_results import Conditions, Result, Task
from runnerup.selection import UsageError

_LONGEST_LINE = 1 << 30
_RECORDING_SECONDS = 30
_EXIT_SECONDS = 10
_POLL_SECONDS = 0.02


class _Worker:
    def __init__(self, process: asyncio.subprocess.Process, warn: Callable[[str], None]) -> None:
        self._process = process
        self._warn = warn
        self._is_cold = True
        self.is_dead = False

    async def receive(self) -> dict[str, Any]:
        """The next event. Raises `EOFError` once the process has gone."""
        assert self._process.stdout
        while line := await self._process.stdout.readline():
            # Python's own start-up may print before the worker has taken its streams over.
            if line.startswith(b'{"event"') and line.endswith(b"\n"):
                event: dict[str, Any] = json.loads(line)
                if event["event"] != "warning":
                    return event
                self._warn(event["text"])
        raise EOFError

    def _send(self, **task: Any) -> None:
        assert self._process.stdin
        self._process.stdin.write(f"{json.dumps(task)}\n".encode())

    async def run(self, task: Task, timeout: float) -> Result:
        result = Result(task=task, trace_id=secrets.token_hex(16), started=time.time())
        result.cold, self._is_cold = self._is_cold, False
        began, has_ended = time.perf_counter(), False
        self._send(message=task.message, arm=task.arm, timeout=timeout)
        try:
            async with asyncio.timeout(timeout) as deadline:
                while (event := await self.receive())["event"] != "recorded":
                    if event["event"] == "selection":
                        result.selections.append(event["selection"])
                        continue
                    has_ended = True
                    result.status, result.seconds = event["status"], event["seconds"]
                    result.reply, result.error = event.get("reply", ""), event.get("error", "")
                    deadline.reschedule(asyncio.get_running_loop().time() + _RECORDING_SECONDS)
        except (TimeoutError, EOFError) as ending:
            seconds = time.perf_counter() - began
            status = await self.kill(timeout=1 if isinstance(ending, EOFError) else 0)
            if not has_ended:
                result.seconds = seconds
                result.status, result.error = (
                    ("timeout", f"no reply within {timeout:g} s")
                    if isinstance(ending, TimeoutError)
                    else ("error", f"the agent's process ended with status {status}")
                )
        result.selections.sort(key=lambda selection: selection["started"])
        return result

    async def stop(self) -> None:
        """Let the agent's exit handlers run, so that its own exporter is flushed."""
        if not self.is_dead:
            self._send()
            await self.kill(timeout=_EXIT_SECONDS)

    async def kill(self, timeout: float = 0) -> int | None:
        """End the process and its children, once it has had this long to end by itself."""
        if not self.is_dead:
            await self._wait(timeout)
            with suppress(ProcessLookupError, PermissionError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.pid, signal.SIGKILL)
            self.is_dead = True
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.communicate(), _EXIT_SECONDS)
        return self._process.returncode

    async def _wait(self, seconds: float) -> None:
        # Not `Process.wait`, which also waits for any child that holds a pipe open.
        deadline = time.monotonic() + seconds
        while self._process.returncode is None and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)


class WorkerPool:
    """Use as a context manager. Entering it imports the agent once, and runs nothing."""

    conditions: Conditions

    def __init__(
        self,
        agent: str,
        concurrency: int,
        timeout: float,
        warn: Callable[[str], None],
        *,
        stops_at_choice: bool = False,
    ) -> None:
        """With `stops_at_choice`, each result's `reply` is its `Ending`, as JSON."""
        if not re.fullmatch(r"(\w[\w.-]*|.+\.py):[\w.]+", agent):
            raise UsageError(f"--agent {agent} must be module:function, such as app.agent:answer")
        self.agent = agent
        self._job = "check" if stops_at_choice else "experiment"
        self._concurrency = concurrency
        self._timeout = timeout
        self._warn = warn
        self._runner = asyncio.Runner()
        self._workers: list[_Worker] = []
        self._idle: list[_Worker] = []
        self._starting: list[asyncio.Task[_Worker]] = []

    def __enter__(self) -> Self:
        try:
            worker, self.conditions = self._runner.run(self._start())
        except BaseException as error:
            self.__exit__(type(error))
            raise
        self._idle.append(worker)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._runner:
            self._runner.run(self._stop_all(gently=failure is None))

    def run(self, tasks: Iterable[Task], save: Callable[[Result], None]) -> None:
        """Run the tasks in order. `save` hears of each before its worker takes another."""
        waiting = deque(tasks)

        async def serve() -> None:
            while waiting:
                worker = self._idle.pop() if self._idle else await self._next_to_start()
                while waiting and not worker.is_dead:
                    task = waiting.popleft()
                    unfinished.add(task)
                    save(await worker.run(task, self._timeout))
                    unfinished.remove(task)
                if not worker.is_dead:
                    self._idle.append(worker)
            if not unfinished:  # No need to wait for workers that are still importing.
                for other in serving:
                    other.cancel()

        async def serve_all() -> None:
            async with asyncio.TaskGroup() as group:
                count = min(self._concurrency, len(waiting))
                serving.extend(group.create_task(serve()) for _ in range(count))

        serving: list[asyncio.Task[None]] = []
        unfinished: set[Task] = set()
        try:
            self._runner.run(serve_all())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _start(self) -> tuple[_Worker, Conditions]:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-u", "-m", f"{__package__}.worker", self._job, self.agent),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=_LONGEST_LINE,
            start_new_session=True,  # Ctrl-C must not reach the agent, and be saved as its error.
        )
        worker = _Worker(process, self._warn)
        self._workers.append(worker)
        try:
            event = await worker.receive()
        except EOFError:
            status = await worker.kill(timeout=1)
            raise UsageError(f"importing {self.agent} ended Python with status {status}") from None
        if event["event"] == "unusable":
            raise UsageError(event["text"])
        return worker, event["conditions"]

    async def _next_to_start(self) -> _Worker:
        """One that is not waited for to the end goes on starting, and serves the next `run`."""
        starting = (
            self._starting.pop() if self._starting else asyncio.create_task(self._start_another())
        )
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:
            self._starting.append(starting)
            raise

    async def _start_another(self) -> _Worker:
        worker, conditions = await self._start()
        if conditions != self.conditions:
            raise UsageError(
                f"the agent's code or the decision model changed during the {self._job}; "
                "undo that to go on, or run again to start a new one"
            )
        return worker

    async def _stop_all(self, *, gently: bool) -> None:
        for starting in self._starting:
            starting.cancel()
        await asyncio.gather(*self._starting, return_exceptions=True)
        await asyncio.gather(
            *(w.stop() if gently and w in self._idle else w.kill() for w in self._workers)
        )
