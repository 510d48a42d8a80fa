"""Servers that take fewer options, or less text, than their wire shape allows."""

import pytest

from runnerup import DecisionError, models
from runnerup.selection import Message, Step, Tool
from runnerup.settings import read_settings
from tests.support.loopback import Response

BUY = Tool("buy", "Buy a product")
REQUEST = Message("user", "I want to buy it")
MANY_TOOLS = Step((REQUEST,), (*(Tool(f"tool_{n}", "Does a thing") for n in range(60)), BUY))
LONG_TALK = Step(
    (*[Message("user", "Tell me more " * 99), Message("assistant", "More " * 300)] * 20, REQUEST),
    (*(Tool(f"tool_{n}", "Does a thing. " * 70) for n in range(8)), BUY),
)


@pytest.fixture
def load(decisions):
    def load(model="typesafe:jev", **more):
        return models.load(read_settings(model=model, base_url=decisions.url, **more)[0])

    return load


def rejecting(server, is_too_much, message="No"):
    server.handler = lambda request: (
        Response({"error": message}, 400)
        if is_too_much(request)
        else Response(server.reply_to(request))
    )


def options_in(request):
    return len(request.json["questions"]["next_action"]["criteria"])


def test_a_server_with_26_options_is_found_out_once(load, decisions, caplog):
    rejecting(decisions, lambda request: options_in(request) > 26)
    model = load()

    choices = [models.ask(model, MANY_TOOLS, 20).choice for _ in range(2)]

    assert choices == ["buy", "buy"]
    assert list(map(options_in, decisions.requests)) == [62, 26, 26]
    assert caplog.text.count("Set RUNNERUP_MAX_OPTIONS=26 to") == 1


def test_a_small_context_keeps_the_request_and_every_tool(load, decisions, caplog):
    rejecting(decisions, lambda request: len(request.body) > 2050 * 3)
    model = load()
    models.ask(model, LONG_TALK, 20)
    decisions.requests.clear()

    decision = models.ask(model, LONG_TALK, 20)

    (request,) = decisions.requests
    assert REQUEST.content.encode() in request.body
    assert len(decision.probabilities) == 10
    assert "RUNNERUP_MAX_INPUT_TOKENS=" in caplog.text


@pytest.mark.parametrize("tokens", [1024, 2050, 16384])
@pytest.mark.parametrize("step", [MANY_TOOLS, LONG_TALK], ids=["tools", "talk"])
def test_the_setting_makes_the_first_request_fit(tokens, step, load, decisions):
    assert models.ask(load(max_input_tokens=tokens), step, 20).choice == "buy"

    (request,) = decisions.requests
    assert len(request.body) <= tokens * 3
    assert REQUEST.content.encode() in request.body


def test_a_rejection_that_size_does_not_cure_shrinks_nothing(load, decisions, caplog):
    rejecting(decisions, lambda request: True)
    model = load()
    with pytest.raises(DecisionError, match="400"):
        models.ask(model, LONG_TALK, 20)
    assert len(decisions.requests) <= 6
    decisions.handler = None

    models.ask(model, LONG_TALK, 20)

    assert decisions.requests[-1].body == decisions.requests[0].body
    assert "smaller" not in caplog.text


def test_full_size_is_tried_again_later(load, decisions, monkeypatch):
    monkeypatch.setattr("runnerup.models.hosted.shrinking._REMEMBERED_SECONDS", 0)
    rejecting(decisions, lambda request: len(decisions.requests) == 1)
    model = load()

    for _ in range(2):
        models.ask(model, MANY_TOOLS, 20)

    assert list(map(options_in, decisions.requests)) == [62, 26, 62]


def test_a_provider_with_known_limits_is_asked_again_only_if_it_says_too_long(load, decisions):
    rejecting(decisions, lambda request: len(request.body) > 20_000, "Bad key")
    with pytest.raises(DecisionError):
        models.ask(load("openai:luna"), LONG_TALK, 20)
    assert len(decisions.requests) == 1

    rejecting(decisions, lambda request: len(request.body) > 20_000, "Over the context length")

    assert models.ask(load("openai:luna"), LONG_TALK, 20).choice == "buy"
