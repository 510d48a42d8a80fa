"""Serve a GGUF chat model on loopback in OpenAI's format, obeying tool_choice.

At temperature 0, replies are cached on disk with the CPU seconds that they took. A cached reply is
held back for that long, so the cache never makes a call look faster than one core made it.
"""

import argparse
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import llama_cpp
import numpy as np
import template

MAX_REPLY_TOKENS = 64


class Model:
    """Decodes on one thread, so that CPU seconds are the seconds of a quiet machine."""

    def __init__(self, path: Path, temperature: float) -> None:
        self._temperature = temperature
        self._random = np.random.default_rng()
        self._llama = llama_cpp.Llama(
            str(path), n_ctx=2048, n_threads=1, n_threads_batch=1, verbose=False
        )
        vocabulary = range(self._llama.n_vocab())
        self._may_open_a_call = [t for t in vocabulary if b"<" in self._llama.detokenize([t])]

    def _tokens(self, text: str) -> list[int]:
        return self._llama.tokenize(text.encode(), add_bos=False, special=True)

    def _read(self, tokens: list[int]) -> None:
        """Make `tokens` the context, keeping the keys and values of what is already there."""
        held = self._llama.input_ids[: self._llama.n_tokens].tolist()
        self._llama.n_tokens = self._llama.longest_token_prefix(held, tokens[:-1])
        self._llama.eval(tokens[self._llama.n_tokens :])

    def _write(self, prompt: list[int], *, words_only: bool) -> tuple[str, int]:
        self._read(prompt)
        written: list[int] = []
        text = ""
        while len(written) < MAX_REPLY_TOKENS and not text.endswith(template.END_OF_CALL):
            if written:
                self._llama.eval(written[-1:])
            pointer = llama_cpp.llama_get_logits_ith(self._llama.ctx, -1)
            logits = np.ctypeslib.as_array(pointer, (self._llama.n_vocab(),)).copy()
            if words_only:
                logits[self._may_open_a_call] = -np.inf
            # With Gumbel noise added, the largest is a sample from the softmax.
            noise = self._temperature * self._random.gumbel(size=len(logits))
            token = int((logits + noise).argmax())
            if token == self._llama.token_eos():
                break
            written.append(token)
            text = self._llama.detokenize(written).decode(errors="ignore")
        return text, len(written)

    def complete(self, body: dict) -> dict:
        instructions = template.instructions(body)
        choice = body.get("tool_choice")
        opening = template.opening(choice)
        prompt = self._tokens(instructions + template.conversation(body) + opening)
        if not any(message["role"] == "assistant" for message in body["messages"]):
            # Every conversation starts from the instructions alone, and they are not timed.
            # Otherwise an arm would gain from the arm before it having read the same message.
            self._read(self._tokens(instructions))
        wall, cpu = time.perf_counter(), time.thread_time()
        text, count = self._write(prompt, words_only=choice == "none")
        if "".join(text.split()).startswith(template.CALL + "[]"):
            # An empty list is how this model says that it wants no tool. Let it speak.
            text, more = self._write(prompt, words_only=True)
            count += more
        return {
            "text": opening + text,
            "prompt_tokens": len(prompt),
            "completion_tokens": count,
            "wall_seconds": time.perf_counter() - wall,
            "cpu_seconds": time.thread_time() - cpu,
        }


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, arguments: argparse.Namespace) -> None:
        super().__init__(("127.0.0.1", arguments.port), Handler)
        self.name = arguments.model.stem
        self._model = Model(arguments.model, arguments.temperature)
        self._cache = arguments.cache
        self._holds_back = not arguments.no_wait
        self._lock = threading.Lock()
        if self._cache:
            self._cache.mkdir(parents=True, exist_ok=True)

    def completion(self, body: dict) -> dict:
        if not self._cache:
            with self._lock:
                return self._model.complete(body)
        prompt = template.instructions(body) + template.conversation(body)
        key = json.dumps([self.name, MAX_REPLY_TOKENS, prompt, body.get("tool_choice") or "auto"])
        path = self._cache / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
        asked = time.perf_counter()
        if not path.exists():
            with self._lock:
                self._generate(body, path)
        completion = json.loads(path.read_text())
        if self._holds_back:
            time.sleep(max(0, asked + completion["cpu_seconds"] - time.perf_counter()))
        return completion

    def _generate(self, body: dict, path: Path) -> None:
        if not path.exists():  # An identical request may have been ahead in the queue.
            completion = self._model.complete(body)
            print("generated", json.dumps(completion), flush=True)
            draft = path.with_suffix(f".{self.server_port}")  # Servers can share a cache.
            draft.write_text(json.dumps(completion))
            draft.replace(path)


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if body.get("stream"):
            self.send_error(400, "This server does not stream")
            return
        completion = self.server.completion(body)
        message = template.read_reply(completion["text"], turn=len(body["messages"]))
        usage = {name: completion[name] for name in ("prompt_tokens", "completion_tokens")}
        finish = "length" if usage["completion_tokens"] >= MAX_REPLY_TOKENS else "stop"
        finish = "tool_calls" if "tool_calls" in message else finish
        reply = {
            "id": "0",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": self.server.name,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": usage | {"total_tokens": sum(usage.values())},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the file that convert.py wrote")
    decoding = parser.add_mutually_exclusive_group(required=True)
    decoding.add_argument("--cache", type=Path, help="a folder for the replies")
    decoding.add_argument("--temperature", type=float, default=0.0, help="sample, with no cache")
    parser.add_argument("--port", type=int, default=8321)
    parser.add_argument(
        "--no-wait", action="store_true", help="send cached replies at once; times mean nothing"
    )
    server = Server(parser.parse_args())
    print(f"serving {server.name} at http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
