"""A scripted stand-in for a chat model, served on loopback in OpenAI's format.

A keyword in the message says what is wanted, and it picks the tool whose description says that too.
It obeys `tool_choice`. It shows the mechanics, and proves nothing.
"""

import json
import os
import re
import sys
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAME = "scripted-stand-in"

_KEYWORDS = [
    (r"cancel.*\d{4}", "cancel"),
    (r"\borders?\b|parcel|delivery", "status"),
    (r"tell me|how (big|much)|details", "details"),
    # Like many real models, it looks a product up when the customer has asked to buy it.
    (r"buy|purchase|sell|have|looking", "catalogue"),
]


def _wanted(messages: list[dict], request: str) -> str | None:
    if messages[-1]["role"] == "user":
        return next((word for words, word in _KEYWORDS if re.search(words, request, re.I)), None)
    has_looked_up = messages[-1]["content"].startswith("order ")
    return "cancel" if has_looked_up and "cancel" in request.lower() else None


def _described_by(word: str | None, tools: list[dict]) -> str | None:
    functions = [tool["function"] for tool in tools] if word else []
    return next((f["name"] for f in functions if word in f["description"].lower()), None)


def _arguments(tool: str, request: str, latest: str) -> dict:
    if tool == "cancel_order":
        return {"order_number": int(max(re.findall(r"\d{4}", latest), default=0))}
    if tool == "check_orders":
        return {}
    return {"query" if tool == "search_products" else "product": request}


def _reply(body: dict) -> dict:
    messages = body["messages"]
    request = next(m["content"] for m in reversed(messages) if m["role"] == "user")
    latest = messages[-1]["content"]
    match body.get("tool_choice"):
        case {"function": {"name": name}}:
            tool = name
        case "none":
            tool = None
        case _:
            tool = _described_by(_wanted(messages, request), body.get("tools", []))
    if tool is None and latest.startswith("This call was not run"):
        return {"role": "assistant", "content": "I have changed nothing yet. Which order is it?"}
    if tool is None:
        text = latest if messages[-1]["role"] == "tool" else "Hello! How can I help?"
        return {"role": "assistant", "content": text}
    function = {"name": tool, "arguments": json.dumps(_arguments(tool, request, latest))}
    call = {"id": f"call_{len(messages)}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        message = _reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        finish = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "message": message, "finish_reason": finish}
        completion = {"id": "0", "object": "chat.completion", "model": NAME, "choices": [choice]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(completion).encode())

    def log_message(self, *_: object) -> None:
        pass


@cache
def serve() -> str:
    """Start the stand-in, and return its address."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


if not os.environ.get("TOY_SHOP_MODEL"):
    print(
        "The chat model is a scripted stand-in. Set TOY_SHOP_MODEL to use a real one.",
        file=sys.stderr,
    )
