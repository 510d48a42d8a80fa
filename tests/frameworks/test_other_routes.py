"""Clients and providers that share an adapter with a driver of the conformance suite."""

import asyncio
import base64
import json

import pytest

from tests.conformance.drivers.bedrock import Converse
from tests.conformance.drivers.litellm import LiteLLMOpenAI
from tests.conformance.drivers.sdks import Anthropic
from tests.support import failures, wires
from tests.support.loopback import Request, Response
from tests.support.shop import FUNCTIONS, MESSAGE
from tests.support.wires import FREE

each_mode = pytest.mark.parametrize(
    ("mode", "choices"), [("observe", [FREE]), ("gate", ["buy"]), ("verify", [FREE, "buy"])]
)
each_style = pytest.mark.parametrize("style", ["sync", "stream"])


class AnthropicOnBedrock(Anthropic):
    def __init__(self, url):
        import anthropic

        keys = {"aws_access_key": "test", "aws_secret_key": "test", "aws_region": "us-east-1"}
        self.client = anthropic.AnthropicBedrock(base_url=url, max_retries=0, **keys)


class AnthropicOnVertex(Anthropic):
    def __init__(self, url):
        import anthropic

        keys = {"access_token": "test", "project_id": "test", "region": "us-east5"}
        self.client = anthropic.AnthropicVertex(base_url=url, max_retries=0, **keys)


class LiteLLMBedrock(LiteLLMOpenAI):
    chat_model = f"bedrock/converse/{Converse.chat_model}"

    def __init__(self, url):
        super().__init__(url)
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        self.options |= {"aws_region_name": "us-east-1", **keys}


class LiteLLMOllama(LiteLLMOpenAI):
    chat_model = "ollama_chat/llama3.2"


class HostedAnthropic(wires.Anthropic):
    """The model is in the path, and Bedrock wraps each event of a stream in one of its own."""

    def reply(self, request, tool):
        body = {"model": "claude", "stream": request.path.endswith("-stream"), **request.json}
        response = super().reply(Request(request.path, {}, json.dumps(body).encode()), tool)
        if not request.path.endswith("-stream"):
            return response
        events = (base64.b64encode(event.partition(b"data: ")[2]) for event in response.body)
        frames = (wires.Bedrock.frame("chunk", {"bytes": event.decode()}) for event in events)
        return Response(frames, content_type="application/vnd.amazon.eventstream")


@each_mode
@each_style
@pytest.mark.parametrize("route", [AnthropicOnBedrock, AnthropicOnVertex, LiteLLMBedrock])
def test_one_span_and_the_pick(route, style, mode, choices, chat, traced, monkeypatch):
    for path in ("/invoke", "awPredict"):
        monkeypatch.setitem(wires.BY_PATH, path, HostedAnthropic())
    traced.start(mode=mode)

    with route.opened(chat.url) as driver:
        called, _ = driver.run(style)

    assert chat.choices == choices
    assert called == ["search" if mode == "observe" else "buy"]
    assert traced.only()["called"] == tuple(called)
    assert traced.only()["framework"] == route.framework


@each_style
def test_litellm_asks_ollama_again(style, chat, traced):
    failures.spoil_second(chat, lambda wire, request: wire.reply(request, "buy"))
    traced.start(mode="verify")

    with LiteLLMOllama.opened(chat.url) as driver:
        assert driver.run(style)[0] == ["buy"]

    assert traced.only()["outcome"] == "redone"


def test_pydantic_ais_function_model_is_observed(traced):
    pydantic_ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.function import FunctionModel

    model = FunctionModel(lambda *_: pydantic_ai.ModelResponse([pydantic_ai.TextPart("Hello")]))
    traced.start(mode="verify")

    asyncio.run(pydantic_ai.Agent(model, tools=FUNCTIONS).run(MESSAGE))

    assert traced.only()["called"] == ("(none)",)
    assert traced.only()["blocked_by"] == "unsupported"
