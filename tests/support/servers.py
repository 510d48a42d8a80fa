"""Stand-ins for a chat provider, a decision API, a proxy and an OTLP backend."""

import select
import socket
import threading

from tests.support.loopback import LoopbackServer, Raw, Response
from tests.support.wires import FREE, wire_of


class ChatServer(LoopbackServer):
    """Calls `pick` unless it is forced, and answers in words once it has a tool's result."""

    keeps_alive = False  # Providers' clients cannot take a connection from one loop to the next.

    def __init__(self):
        super().__init__()
        self.pick = "search"
        self.obeys = True
        self.refuses_forcing_with = None
        self.fails_with = None

    @property
    def choices(self):
        """What each request forced: a name, `None` for no tool, or `FREE`."""
        return [wire.choice(r.json) for r in self.requests if (wire := wire_of(r))]

    def respond(self, request):
        wire = wire_of(request)
        if wire is None:  # Gemini's client may ask about the model first.
            return Response({"name": "model", "inputTokenLimit": 9999, "outputTokenLimit": 999})
        choice = wire.choice(request.json)
        if status := self.fails_with or (choice != FREE and self.refuses_forcing_with):
            error = {"code": status, "message": "Not accepted", "type": "invalid_request_error"}
            headers = {"x-amzn-ErrorType": "ValidationException"}
            return Response({"error": error, "message": "Not accepted"}, status, headers=headers)
        if choice == FREE or not self.obeys:
            choice = None if wire.has_result(request.json) else self.pick
        return wire.reply(request, choice)


class DecisionServer(LoopbackServer):
    """Every decision API. Set `handler` to answer otherwise; clear `open` to hold answers."""

    def __init__(self):
        super().__init__()
        self.answer({"buy": 0.84, "search": 0.1}, confidence=0.81)
        self.handler = None
        self.open = threading.Event()
        self.open.set()

    def answer(self, probabilities, confidence):
        """`None` stands for no tool. Options that are not named share what is left."""
        self.probabilities, self.confidence = probabilities, confidence

    def respond(self, request):
        self.open.wait(30)
        return self.handler(request) if self.handler else Response(self.reply_to(request))

    def spread_over(self, options):
        given = {name or "reply_to_user": p for name, p in self.probabilities.items()}
        named = {option: given[option] for option in options if option in given}
        rest = (1 - sum(named.values())) / max(len(options) - len(named), 1)
        return {option: named.get(option, round(rest, 2)) for option in options}

    def reply_to(self, request):
        is_keyed = isinstance(request.json["questions"], dict)
        return self._keyed_reply(request) if is_keyed else self._openai_reply(request)

    def _keyed_reply(self, request):
        ((name, question),) = request.json["questions"].items()
        spread = self.spread_over(list(question["criteria"]))
        answer = {
            "type": "choice",
            "choice": max(spread, key=spread.get),
            "confidence": self.confidence,
            "probabilities": spread,
        }
        if request.path.endswith("/systemone"):
            usage = {"input_tokens": 120, "output_tokens": 1}
            return {"model": "jev-1.13.0", "answers": {name: answer}, "usage": usage}
        usage = {"total_input_tokens": 120, "total_output_tokens": 1}
        return {"answers": {name: answer}, "usage": usage}

    def _openai_reply(self, request):
        (question,) = request.json["questions"]
        spread = self.spread_over([choice["value"] for choice in question["choices"]])
        answer = {
            "type": "choice",
            "name": question["name"],
            "choice": max(spread, key=spread.get),
            "confidence": self.confidence,
            "probabilities": [{"value": v, "probability": p} for v, p in spread.items()],
        }
        usage = {
            "input_tokens": 120,
            "output_tokens": 1,
            "total_tokens": 121,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        return {"model": "gpt-6-luna-2026-11-01", "answers": [answer], "usage": usage}

    def __exit__(self, *error):
        self.open.set()
        super().__exit__(*error)


class Tunnel(LoopbackServer):
    """A proxy that answers CONNECT, and leads to one other loopback server only."""

    def __init__(self, destination):
        super().__init__()
        self._address = destination._server.server_address
        self.refuses = False

    def respond(self, request):
        return Response({}, 407) if self.refuses else Raw(self._relay(request.connection))

    def _relay(self, client):
        with socket.create_connection(self._address) as server:
            yield b"HTTP/1.1 200 OK\r\n\r\n"
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (piece := source.recv(65536)):
                    return
                (server if source is client else client).sendall(piece)


class OtlpServer(LoopbackServer):
    def respond(self, request):
        return Response(b"", content_type="application/x-protobuf")

    @property
    def spans(self):
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
            ExportTraceServiceRequest,
        )

        return [
            span
            for request in self.requests
            if request.path == "/v1/traces"
            for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]
