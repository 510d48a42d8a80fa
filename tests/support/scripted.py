"""An OpenAI chat server that says what a test has written down, and a loop for async code."""

import asyncio
import json
from itertools import count

from tests.support.chat_models import completion
from tests.support.loopback import Response
from tests.support.wires import FREE, OpenAIChat


def script(chat, *replies):
    """Each reply is text, or a tool's name and arguments. The last is repeated. A force wins."""
    left, numbers = list(replies), count()

    def respond(request):
        reply = left.pop(0) if len(left) > 1 else left[0]
        forced = OpenAIChat().choice(request.json)
        if forced != FREE and reply[0] != forced:
            reply = (forced, {"query": "mug"})
        if isinstance(reply, str):
            body = completion(reply)
        else:
            function = {"name": reply[0], "arguments": json.dumps(reply[1])}
            call = {"index": 0, "id": f"call_{next(numbers)}", "type": "function"}
            body = completion(None, tool_calls=[{**call, "function": function}])
        if not request.json.get("stream"):
            return Response(body)
        body["object"], (choice,) = "chat.completion.chunk", body["choices"]
        choice["delta"] = choice.pop("message")
        events = f"data: {json.dumps(body)}\n\ndata: [DONE]\n\n"
        return Response(events.encode(), content_type="text/event-stream")

    chat.respond = respond


def run(start):
    """For what must be started inside a running loop, as LlamaIndex's workflows must."""

    async def main():
        return await start()

    return asyncio.run(main())
