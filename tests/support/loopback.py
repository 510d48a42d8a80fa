"""An HTTP server on loopback that keeps every request it gets."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    client_port: int = 0
    connection: object = None

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    body: object
    """JSON data, bytes, or an iterator of bytes to send piece by piece."""
    status: int = 200
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Pieces of bytes to write as they are, status line included, before closing."""

    pieces: object


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {k.lower(): v for k, v in self.headers.items()}
        request = Request(self.path, headers, body, self.client_address[1], self.connection)
        self.server.owner.requests.append(request)
        self._send(self.server.owner.respond(request))

    do_GET = do_HEAD = do_CONNECT = do_POST

    def _send(self, response):
        if isinstance(response, Raw):
            self.close_connection = True
            for piece in response.pieces:
                self.wfile.write(piece)
            return
        body = response.body
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
        self.send_response(response.status)
        for name, value in {"Content-Type": response.content_type, **response.headers}.items():
            self.send_header(name, value)
        if not self.server.owner.keeps_alive:
            self.send_header("Connection", "close")
        if isinstance(body, bytes):
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in body:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def handle(self):
        try:
            super().handle()
        except OSError:
            self.close_connection = True

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class LoopbackServer:
    """Subclasses define `respond(request)`. Use as a context manager."""

    keeps_alive = True

    def __init__(self):
        self.requests = []
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
