"""A loopback server that answers in place of a chat model, from answers that were recorded.

Requests that have no answer yet are saved, so that a model that cannot be reached can answer them.
"""

from __future__ import annotations

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


def id_of(request: dict[str, Any]) -> str:
    text = "".join(message["content"] or "" for message in request["messages"])
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def serve(folder: Path) -> str:
    """Reads `answers.jsonl` (`id`, `message`), writes `requests.jsonl`, and gives its API root."""
    folder.mkdir(parents=True, exist_ok=True)
    stored, unanswered = folder / "answers.jsonl", folder / "requests.jsonl"
    lines = stored.read_text("utf-8").splitlines() if stored.exists() else []
    answers = {answer["id"]: answer["message"] for answer in map(json.loads, lines)}
    unanswered.write_text("")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not (message := answers.get(id_of(request))):
                with unanswered.open("a", encoding="utf-8") as file:
                    file.write(json.dumps({"id": id_of(request), **request}) + "\n")
            self.send_response(200 if message else 404)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"
