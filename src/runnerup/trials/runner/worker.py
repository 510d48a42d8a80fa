"""A process that runs the agent on one message at a time, so every decision in it is that run's.

It reads tasks and writes events, one JSON object a line. A task gives any number of `selection`
events, then `ended` when the agent has returned or raised, then `recorded`. Under a check
the run ends at its first choice, and takes its process with it.
"""

from __future__ import annotations

import faulthandler
import json
import logging
import os
import secrets
import sys
import threading
import time
from functools import partial
from queue import SimpleQueue
from typing import Any, NoReturn

from opentelemetry.context import Context

from runnerup.formats.fields import to_json
from runnerup.records.experiment_results import Selection
from runnerup.runtime import engine
from runnerup.runtime.recording.recorder import recorder
from runnerup.selection import DecisionError, UsageError
from runnerup.support import diagnostics
from runnerup.telemetry.attributes import span_attributes
from runnerup.telemetry.content import content_attributes
from runnerup.telemetry.emitter import listeners
from runnerup.telemetry.masks import read_masks
from runnerup.telemetry.record import Record
from runnerup.trials.runner.agent import Agent, describe, model_variables
from runnerup.trials.runner.arms import Arms
from runnerup.trials.runner.choices import Ending
from runnerup.trials.runner.copies import Copies, end_process_group
from runnerup.trials.runner.stopping import Stopper

_GRACE_SECONDS = 30


class _Channel:
    """Takes the standard streams over: the agent reads nothing, and prints to standard error."""

    def __init__(self) -> None:
        self.tasks: SimpleQueue[dict[str, Any]] = SimpleQueue()
        self._incoming = os.fdopen(os.dup(0), "rb", buffering=0)
        self._outgoing = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        threading.Thread(target=self._listen, name="runnerup-experiment", daemon=True).start()

    def send(self, event: str, **values: Any) -> None:
        line = f"\n{to_json({'event': event, **values})}\n".encode()
        with self._lock:
            try:
                self._outgoing.write(line)
                self._outgoing.flush()
            except OSError:
                end_process_group()

    def _listen(self) -> None:
        for line in self._incoming:
            self.tasks.put(json.loads(line))
        end_process_group()  # However the parent ended, its end of the pipe closed.


class _Warnings(logging.Handler):
    """The parent shows each of runnerup's warnings once, however many workers have it."""

    def __init__(self, channel: _Channel) -> None:
        super().__init__(logging.WARNING)
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        self._channel.send("warning", text=record.getMessage().removeprefix("runnerup: "))


def _selection_of(record: Record) -> Selection:
    masks = engine.active.emitter.masks if engine.active else read_masks()
    content = content_attributes(record, masks, with_text=True)
    return {
        "span_id": secrets.token_hex(8),
        "started": record.start_ns / 1e9,
        "seconds": record.seconds,
        "attributes": span_attributes(record, Context()) | content,
        "chat_input_tokens": record.chat_input_tokens,
        "chat_output_tokens": record.chat_output_tokens,
        "chat_cache_read_tokens": record.chat_cache_read_tokens,
        "chat_cache_write_tokens": record.chat_cache_write_tokens,
    }


def _run(agent: Agent, message: str, timeout: float) -> dict[str, Any]:
    # The parent enforces the timeout. This is for an orphan that is stuck holding the GIL.
    faulthandler.dump_traceback_later(timeout + _GRACE_SECONDS, exit=True, file=2)
    started = time.perf_counter()
    try:
        ending = {"status": "ok", "reply": agent.answer(message)}
    except BaseException as error:
        ending = {"status": "error", "error": describe(error)}
    seconds = time.perf_counter() - started
    faulthandler.cancel_dump_traceback_later()
    return {**ending, "seconds": seconds}


def _serve_check(name: str, channel: _Channel) -> None:
    copies = Copies()

    def end(ending: Ending) -> NoReturn:
        try:
            first.acquire()  # For good, so that any other thread with a reply waits here.
            if agent is None:
                channel.send("unusable", text=f"importing {name} makes a chat call with tools")
            channel.send("ended", status="ok", seconds=0, reply=to_json(ending))
            copies.pass_on_imports()
        finally:
            end_process_group()

    def run(task: dict[str, Any]) -> NoReturn:
        faulthandler.dump_traceback_later(task["timeout"] + _GRACE_SECONDS, exit=True, file=2)
        assert agent
        stopper.run(partial(agent.answer, task["message"]))

    first, stopper = threading.Lock(), Stopper(end)
    stopper.install()
    agent = None
    agent = Agent(name)
    channel.send("ready", conditions={"agent": name, "agent_code": agent.code})
    while task := channel.tasks.get():
        if not copies.are_faithful:
            run(task)
        copies.run(partial(run, task))
        channel.send("recorded")


def _serve_experiment(name: str, channel: _Channel) -> None:
    arms = Arms()
    agent = Agent(name)
    settings, identity = arms.prepare()
    conditions = {
        "agent": name,
        "agent_code": agent.code,
        "model_variables": model_variables(),
        "model": str(settings.model),
        "model_identity": identity,
        "threshold": settings.threshold,
        "never_force": list(settings.never_force),
        "force_no_tool": settings.force_no_tool,
        "gate_steps": settings.gate_steps,
    }
    if settings.gate_required:  # Otherwise left out, so that 0.1.0's files keep their names.
        conditions["gate_required"] = True
    if settings.allow_force:
        conditions["allow_force"] = list(settings.allow_force)
    listeners.append(lambda record: channel.send("selection", selection=_selection_of(record)))
    channel.send("ready", conditions=conditions)
    while task := channel.tasks.get():
        arms.start_run(task["arm"])
        channel.send("ended", **_run(agent, task["message"], task["timeout"]))
        recorder.drain()
        channel.send("recorded")


def main() -> None:
    # An agent's module may parse the arguments as it is imported.
    name, job = sys.argv.pop(), sys.argv.pop()
    channel = _Channel()
    diagnostics.logger.addHandler(_Warnings(channel))
    diagnostics.logger.propagate = False
    try:
        (_serve_check if job == "check" else _serve_experiment)(name, channel)
    except (UsageError, DecisionError) as error:
        channel.send("unusable", text=str(error))


if __name__ == "__main__":
    main()
