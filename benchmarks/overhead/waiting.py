"""How much longer a call takes in verify and gate modes, with a 300 ms decision and a 1 s reply."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

import openai

import runnerup
from benchmarks.overhead import workload

_DECISION_SECONDS, _FIRST_CHUNK_SECONDS, _REPLY_SECONDS = 0.3, 0.4, 1.0
_ROUNDS = 7
_OUTCOMES = {"off": {}, "verify": {"confirmed": 1}, "gate": {"forced": 1}}
_FUNCTION = {"name": "tool_0", "arguments": '{"query": "mug"}'}
_MESSAGE = {"role": "assistant", "tool_calls": [{"index": 0, "id": "1", "function": _FUNCTION}]}


def slow(step):
    time.sleep(_DECISION_SECONDS)
    return workload.instant(step)


class _Chat(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        is_streamed = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("stream")
        time.sleep(_FIRST_CHUNK_SECONDS if is_streamed else _REPLY_SECONDS)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_streamed else "application/json")
        self.end_headers()
        if is_streamed:
            self._write("data: {}\n\n", delta=_MESSAGE)
            time.sleep(_REPLY_SECONDS - _FIRST_CHUNK_SECONDS)
            self._write("data: {}\n\n", delta={}, finish_reason="tool_calls")
        else:
            self._write("{}", message=_MESSAGE, finish_reason="tool_calls")

    def _write(self, frame, **choice):
        self.wfile.write(frame.format(json.dumps({"choices": [{"index": 0, **choice}]})).encode())

    def log_message(self, *_):
        pass


def _seconds(client, backend, mode, stream):
    """Until the reply, or until a stream's first chunk."""
    backend.instrument(mode=mode, model=f"python:{__name__}:slow")
    messages, start = [{"role": "user", "content": "Find a mug"}], time.perf_counter()
    reply = client.chat.completions.create(
        model="gpt-4.1", messages=messages, tools=workload.tools(5), stream=stream
    )
    times = [time.perf_counter() - start for _ in (reply if stream else [reply])]
    if (outcomes := backend.take()) != _OUTCOMES[mode]:
        raise RuntimeError(f"the mode {mode} did not do its work: {outcomes}")
    return times[0]


def agreeing_call():
    server, backend = ThreadingHTTPServer(("127.0.0.1", 0), _Chat), workload.Backend()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{server.server_port}", api_key="unused")
    for what, stream in ("whole reply", False), ("first chunk", True):
        rounds = [
            {mode: _seconds(client, backend, mode, stream) for mode in _OUTCOMES}
            for _ in range(_ROUNDS)
        ]
        off = median(times["off"] for times in rounds)
        for mode in ("verify", "gate"):
            taken = median(times[mode] for times in rounds)
            figure = f"{taken * 1e3:.0f} ms against {off * 1e3:.0f} ms: {taken / off:.3f}"
            yield f"{what}, {mode}", figure
    runnerup.uninstrument()
    server.shutdown()
