"""Changing a stand-in server's replies, whole or streamed, as JSON."""

import json
from unittest import mock

from tests.support import wires


def rewrite_replies(chat, change):
    """`change` takes each body or event, and returns those to send in its place."""
    usual = chat.respond

    def frames(kind, event, frame=wires.Bedrock.frame):
        return b"".join(frame(kind, changed) for changed in change(event))

    def respond(request):
        with mock.patch.object(wires.Bedrock, "frame", staticmethod(frames)):
            response = usual(request)
            pieces = None if isinstance(response.body, dict) else list(response.body)
        if pieces is None:
            (response.body,) = change(response.body)
        elif "amazon" in response.content_type:
            response.body = iter(pieces)
        else:
            response.body = iter([new for piece in pieces for new in _rewritten(piece, change)])
        return response

    chat.respond = respond


def _rewritten(piece, change):
    head, brace, rest = piece.decode().partition("{")
    if not brace:
        return [piece]
    lines = []
    for event in change(json.loads(brace + rest)):
        name = f"event: {event['type']}\n" if head.startswith("event:") else ""
        text = json.dumps(event)
        lines.append((f"{name}data: {text}\n\n" if head else f"{text}\n").encode())
    return lines


def replacing(*pairs):
    """A change that replaces text in the JSON."""

    def change(event):
        text = json.dumps(event)
        for old, new in pairs:
            text = text.replace(old, new)
        return [json.loads(text)]

    return change
