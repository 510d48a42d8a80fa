"""A chat server on loopback that takes one second, and picks a route by keyword."""

import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECONDS = 1.0
_KEYWORDS = {2: r"return|refund|back|broken", 3: r"pay|card|invoice|cash"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        question = re.search(r"question: '(.*)'", request["messages"][-1]["content"])[1]
        choice = next((n for n, words in _KEYWORDS.items() if re.search(words, question, re.I)), 1)
        content = json.dumps([{"choice": choice, "reason": "By keyword."}])
        message = {"role": "assistant", "content": content}
        body = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
        self.server.calls += 1
        time.sleep(SECONDS)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def slow_chat_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.calls, server.url = 0, f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
