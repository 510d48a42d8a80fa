"""A chat model that follows a script, and a reviewer that doubts whatever mentions "wrong"."""

import json
import threading

from tests.support.loopback import LoopbackServer, Response
from tests.support.wires import _events

REASON = "The user asked for the blue mug."


class ScriptedChat(LoopbackServer):
    """Each reply in `script` is a list of (tool, query). After the last, it answers in words."""

    keeps_alive = False

    def __init__(self):
        super().__init__()
        self.script = []
        self.text = None
        self.call_id = lambda reply, position: f"call_{reply}_{position}"

    @property
    def results(self):
        """The tools' results that the latest request holds."""
        return [
            str(m["content"]) for m in self.requests[-1].json["messages"] if m["role"] == "tool"
        ]

    def respond(self, request):
        number = len(self.requests) - 1
        planned = self.script[number] if number < len(self.script) else []
        calls = [
            {
                "index": position,
                "id": self.call_id(number, position),
                "type": "function",
                "function": {"name": name, "arguments": json.dumps({"query": query})},
            }
            for position, (name, query) in enumerate(planned)
        ]
        message = {"role": "assistant", "content": self.text if calls else "Done."}
        finish = "tool_calls" if calls else "stop"
        head = {"id": f"chat_{number}", "created": 1, "model": "gpt-4o"}
        if not request.json.get("stream"):
            message |= {"tool_calls": calls} if calls else {}
            choices = [{"index": 0, "message": message, "finish_reason": finish}]
            return Response({**head, "object": "chat.completion", "choices": choices})
        deltas = [message, *({"tool_calls": [call]} for call in calls)]
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": finish})
        chunks = [{**head, "object": "chat.completion.chunk", "choices": [c]} for c in choices]
        return _events(chunks, done=True)


class ReviewerServer(LoopbackServer):
    """Set `handler` to answer otherwise; clear `open` to hold answers."""

    def __init__(self):
        super().__init__()
        self.handler = None
        self.asked = threading.Event()
        self.open = threading.Event()
        self.open.set()

    @property
    def questions(self):
        return [json.loads(request.json["messages"][-1]["content"]) for request in self.requests]

    def respond(self, request):
        self.asked.set()
        self.open.wait(30)
        if self.handler and (response := self.handler(request)):
            return response
        call = json.loads(request.json["messages"][-1]["content"])["call"]
        doubt = 0.9 if "wrong" in json.dumps(call) else 0.1
        return saying(json.dumps({"reason": REASON, "doubt": doubt}))

    def __exit__(self, *error):
        self.open.set()
        super().__exit__(*error)


def saying(text, finish="stop"):
    choices = [{"message": {"role": "assistant", "content": text}, "finish_reason": finish}]
    return Response({"choices": choices, "usage": {"prompt_tokens": 700, "completion_tokens": 30}})
