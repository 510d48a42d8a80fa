"""The ways in which a chat server can spoil a forced request."""

from unittest import mock

from tests.support import wires
from tests.support.loopback import Raw, Response


def status(code):
    def answer(wire, request):
        error = {"code": code, "message": "Not accepted", "type": "error"}
        return Response({"error": error, "message": "Not accepted"}, code)

    return answer


def empty(wire, request):
    with mock.patch.object(wires, "TEXT", ("", "")):
        return wire.reply(request, None)


def disobedient(wire, request):
    return wire.reply(request, "check_orders")


def hung_up(wire, request):
    return Raw([])


def _cut(keep):
    def answer(wire, request):
        whole = wire.reply(request, "buy")
        pieces = [b"{"] if isinstance(whole.body, dict) else list(whole.body)[:keep]
        head = f"HTTP/1.1 200 OK\r\nContent-Type: {whole.content_type}\r\nContent-Length: 99999"
        return Raw([f"{head}\r\n\r\n".encode(), *pieces])

    return answer


cut_after_headers, cut_before_the_end = _cut(0), _cut(-2)


def spoil_second(chat, failure):
    usual = chat.respond

    def respond(request):
        is_second = len(chat.choices) == 2
        return failure(wires.wire_of(request), request) if is_second else usual(request)

    chat.respond = respond


def spoil_forced(chat, failure):
    usual = chat.respond

    def respond(request):
        wire = wires.wire_of(request)
        is_forced = wire and wire.choice(request.json) != wires.FREE
        return failure(wire, request) if is_forced else usual(request)

    chat.respond = respond
