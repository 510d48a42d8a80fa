"""A seeded script for the chat model, the decision model and the judge, with known results."""

import csv
import json
import random
import re
from dataclasses import dataclass

from tests.support.judge import says
from tests.support.loopback import LoopbackServer, Response
from tests.support.servers import DecisionServer

PROMISE = "Let me look that up for you."
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}


@dataclass(frozen=True)
class Line:
    chat: str | None
    pick: str | None
    confidence: float
    gagged: str = ""
    """The reply when "no tool" is forced."""


def _lines():
    """Each expects `buy`. The baseline gets 6 of 12 right, force 9 and the gate 8."""
    lines = [
        *[Line("buy", "buy", 0.9)] * 2,
        *[Line("search", "buy", 0.9)] * 3,
        *[Line("search", "buy", 0.5)] * 2,
        Line("buy", "search", 0.9),
        Line("buy", None, 0.5),
        Line("buy", None, 0.9),
        Line("buy", None, 0.5, PROMISE),
        Line(None, "search", 0.5),
    ]
    random.Random(5).shuffle(lines)
    return {f"<b>case {number}</b>": line for number, line in enumerate(lines)}


LINES = _lines()
AGENTS = "tests.trials.agents"


def write_cases(path, cases=None):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [("message", "expected"), *(cases or [(m, "buy") for m in LINES])]
        )
    return path


def _line_of(request):
    return LINES[re.search(r"<b>case \d+</b>", json.dumps(request.json))[0]]


def _completion(message):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
    return Response({"id": "0", "model": "gpt-4.1-mini", "choices": [choice], "usage": USAGE})


class ScriptedChat(LoopbackServer):
    refuses = None
    """A tool whose forcing gets a 400."""

    def respond(self, request):
        line, choice = _line_of(request), request.json.get("tool_choice")
        if request.json["messages"][-1]["role"] == "tool":
            return _completion({"content": "Done."})
        if choice == "none":
            return _completion({"content": line.gagged})
        tool = choice["function"]["name"] if isinstance(choice, dict) else line.chat
        if isinstance(choice, dict) and tool == self.refuses:
            return Response({"error": {"message": "Not accepted"}}, 400)
        if tool is None:
            return _completion({"content": "Hello!"})
        function = {"name": tool, "arguments": '{"query": "mug"}'}
        return _completion({"tool_calls": [{"id": "1", "type": "function", "function": function}]})


class ScriptedDecisions(DecisionServer):
    def respond(self, request):
        line, reply = _line_of(request), self.reply_to(request)
        (answer,) = reply["answers"]
        answer |= {"choice": line.pick or "reply_to_user", "confidence": line.confidence}
        for option in answer["probabilities"]:
            option["probability"] = 0.7 if option["value"] == answer["choice"] else 0.1
        return Response(reply)

    @property
    def variables(self):
        model = {"RUNNERUP_MODEL": "openai:gpt-6-luna", "RUNNERUP_TIMEOUT": "30"}
        return model | {"RUNNERUP_BASE_URL": f"{self.url}/v1"}


def passes_any_call(record):
    """What the judge answers."""
    return says("calls" in record["run"][0])
