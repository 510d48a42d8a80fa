"""A stand-in for a chat model that is asked a question, in OpenAI's and Anthropic's formats."""

import math

from tests.support.loopback import LoopbackServer, Response


def completion(text, tokens=None, **more):
    """`tokens` has, for each token, the probabilities in its place, the one taken first."""

    def entry(token, probability):
        return {"token": token, "logprob": math.log(probability), "bytes": list(token.encode())}

    def place(taken):
        listed = [entry(*pair) for pair in taken.items()]
        return {**listed[0], "top_logprobs": listed}

    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": text, **more},
        "logprobs": {"content": list(map(place, tokens))} if tokens else None,
    }
    return {
        "id": "c1",
        "object": "chat.completion",
        "created": 1,
        "model": "wise-2026",
        "choices": [choice],
        "usage": {"prompt_tokens": 120, "completion_tokens": 3, "total_tokens": 123},
    }


def message(text, stop_reason="end_turn"):
    thought = {"type": "thinking", "thinking": '{"search": 1}', "signature": "s"}
    return {
        "id": "m1",
        "type": "message",
        "role": "assistant",
        "model": "wise-2026",
        "content": [thought, {"type": "text", "text": text}],
        "stop_reason": stop_reason,
        "usage": {"input_tokens": 20, "cache_read_input_tokens": 100, "output_tokens": 3},
    }


def prompt_of(request):
    """The instructions and the content."""
    body = request.json
    texts = [body.get("system"), *(each["content"] for each in body["messages"])]
    return tuple(text if isinstance(text, str) else text[0]["text"] for text in texts if text)


class QuestionServer(LoopbackServer):
    """`answer` gets the request, and returns text, tokens, a status or a response."""

    keeps_alive = False

    def __init__(self, answer=None):
        super().__init__()
        self.answer = answer

    def respond(self, request):
        answer = self.answer(request)
        if isinstance(answer, int):
            return Response({"error": {"message": "No", "type": "invalid_request_error"}}, answer)
        if isinstance(answer, list):
            return Response(completion("".join(next(iter(place)) for place in answer), answer))
        if isinstance(answer, str):
            return Response((message if request.path.endswith("/messages") else completion)(answer))
        return answer
