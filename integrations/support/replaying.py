"""Runs the traced agent while runnerup observes it, for a replay to be compared with."""

import itertools
import sys
from pathlib import Path

from integrations.support.environments import Environment
from tests.support import replays
from tests.support.servers import ChatServer

THIS_ENVIRONMENT = Environment(Path(sys.prefix))


class _NumberedReplies(ChatServer):
    """OpenLLMetry takes responses with one id for one response."""

    _numbers = itertools.count()

    def respond(self, request):
        response = super().respond(request)
        unique = f"resp_{next(self._numbers)}x"
        if isinstance(response.body, dict):
            response.body["id"] = unique
        else:
            response.body = (piece.replace(b"resp_1", unique.encode()) for piece in response.body)
        return response


def observe(environment, folder, *python_arguments, **variables):
    """Runs Python with the chat server's address last. Returns the calls in the live log."""
    log = folder / "live.jsonl"
    with _NumberedReplies() as chat:
        done = environment.run(
            *("python", "-m", "runnerup", "run", environment.python, *python_arguments, chat.url),
            RUNNERUP_MODEL=replays.MODEL,
            RUNNERUP_TIMEOUT=20,
            RUNNERUP_LOG=log,
            RUNNERUP_CAPTURE_CONTENT="log",
            **variables,
        )
    assert done.returncode == 0, done.stderr
    return replays.calls_in(log)


def trace(environment, folder, client, instrumentors, **variables):
    """Returns the calls in the live log, and the instrumentors' file of OTLP JSON."""
    traces = folder / "traces.jsonl"
    flags = [f"--instrumentor={name}" for name in instrumentors]
    program = ("-m", "tests.support.traced_agent", f"--traces={traces}", *flags, client)
    return observe(environment, folder, *program, **variables), traces


def replay(cli, source, *flags):
    """Returns the summary, and the calls in the log."""
    summary = cli.json("replay", source, "--output", "log.jsonl", "--model", replays.MODEL, *flags)
    return summary, replays.calls_in("log.jsonl")


def as_protobuf(traces):
    from google.protobuf.json_format import Parse
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    return Parse(traces.read_text(), ExportTraceServiceRequest()).SerializeToString()
