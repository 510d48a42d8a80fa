"""A stand-in for an LLM judge."""

import json

from tests.support.loopback import LoopbackServer, Response


def says(correct):
    return json.dumps({"explanation": "Because.", "verdict": "correct" if correct else "incorrect"})


class JudgeServer(LoopbackServer):
    """`answer` gets the record of a run, and returns the reply's text or an HTTP status."""

    def __init__(self, answer):
        super().__init__()
        self.answer = answer

    def respond(self, request):
        answer = self.answer(json.loads(request.json["messages"][-1]["content"]))
        if isinstance(answer, int):
            return Response({"error": {"message": "No"}}, answer)
        return Response({"choices": [{"message": {"role": "assistant", "content": answer}}]})
