"""Requests whose options are not simply their tools' names."""

import asyncio

import pytest

from tests.conformance.drivers.langchain import LangChainGemini, LangChainOpenAI, LangChainResponses
from tests.conformance.drivers.llama_index import LlamaIndexOpenAI, LlamaIndexResponses
from tests.conformance.drivers.openai_agents import AgentsResponses
from tests.conformance.drivers.pydantic_ai import PydanticAIChat
from tests.conformance.drivers.sdks import FLAT_TOOLS, OpenAIChat, OpenAIResponses
from tests.support import wires
from tests.support.rewriting import replacing, rewrite_replies
from tests.support.shop import MESSAGE, TOOLS, buy, search
from tests.support.wires import FREE

ALLOWED = ("search", "buy")
ACTING = pytest.mark.parametrize("mode", ["force", "verify"])


def allowing(mode, names=ALLOWED):
    tools = [{"type": "function", "function": {"name": name}} for name in names]
    return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": tools}}


def through_chat(url, mode, names=ALLOWED):
    driver = OpenAIChat(url)
    driver.send(**driver.keywords(MESSAGE, None), tool_choice=allowing(mode, names))


def through_responses(url, mode):
    driver, tools = OpenAIResponses(url), [{"type": "function", "name": n} for n in ALLOWED]
    choice = {"type": "allowed_tools", "mode": mode, "tools": tools}
    driver.send(**driver.keywords(MESSAGE, None), tool_choice=choice)


def through_langchain(url, mode):
    LangChainOpenAI(url).model.bind(tools=TOOLS, tool_choice=allowing(mode)).invoke(MESSAGE)


def through_gemini(url, mode):
    word = "ANY" if mode == "required" else "VALIDATED"
    config = {"function_calling_config": {"mode": word, "allowed_function_names": list(ALLOWED)}}
    LangChainGemini(url).model.bind_tools(TOOLS, tool_config=config).invoke(MESSAGE)


def through_llama_index(url, mode):
    driver = LlamaIndexOpenAI(url)
    driver.llm.chat_with_tools(driver.tools, MESSAGE, tool_choice=allowing(mode))


def through_pydantic_ai(url, mode):
    from pydantic_ai.direct import model_request
    from pydantic_ai.settings import ToolOrOutput

    choice = list(ALLOWED) if mode == "required" else ToolOrOutput(function_tools=list(ALLOWED))
    keywords = PydanticAIChat(url).keywords(MESSAGE, None)
    asyncio.run(model_request(**keywords | {"model_settings": {"tool_choice": choice}}))


@pytest.fixture
def any_choice(monkeypatch):
    for wire in (wires.OpenAIChat, wires.OpenAIResponses, wires.Gemini):
        monkeypatch.setattr(wire, "choice", lambda self, body: FREE)


@pytest.mark.usefixtures("any_choice")
@pytest.mark.parametrize(
    "send",
    [
        *(through_chat, through_responses, through_langchain),
        *(through_gemini, through_llama_index, through_pydantic_ai),
    ],
)
def test_allowed_tools_are_the_options_and_the_request_is_left_alone(send, chat, traced):
    send(chat.url, "auto")
    plain = chat.requests[-1].body
    traced.start(mode="force")

    send(chat.url, "auto")
    sent = chat.requests[-1].body
    send(chat.url, "required")

    assert sent == plain
    assert traced.values("options") == [("buy", "search", "(none)"), ("buy", "search")]
    assert traced.values("outcome") == ["blocked", "blocked"]


@pytest.mark.usefixtures("any_choice")
@pytest.mark.parametrize("send", [through_chat, through_langchain])
def test_allowed_tools_are_not_redone(send, chat, traced):
    traced.start(mode="verify")

    send(chat.url, "auto")

    assert len(chat.requests) == 1
    assert traced.only()["blocked_by"] == "unsupported"


@pytest.mark.usefixtures("any_choice")
def test_one_allowed_tool_that_is_required_leaves_no_choice(chat, traced):
    traced.start()

    through_chat(chat.url, "required", ["buy"])

    assert traced.spans() == []


SPACES = [
    {"type": "namespace", "name": name, "description": name, "tools": FLAT_TOOLS[:1]}
    for name in ("shop", "help")
]


def in_the_sdk(url, style):
    driver = OpenAIResponses(url)
    result = driver.send(model="gpt-5", input=MESSAGE, tools=SPACES, stream=style == "stream")
    return list(result)


def in_langchain(url, style):
    model = LangChainResponses(url).model.bind(tools=SPACES)
    return list(model.stream(MESSAGE)) if style == "stream" else model.invoke(MESSAGE)


def in_agents(url, style):
    from agents import function_tool, tool_namespace

    driver = AgentsResponses(url)
    driver.tools = [
        tool
        for name in ("shop", "help")
        for tool in tool_namespace(name=name, description=name, tools=[function_tool(search)])
    ]
    return driver.run(style)


@ACTING
@pytest.mark.parametrize("style", ["sync", "stream"])
@pytest.mark.parametrize("send", [in_the_sdk, in_langchain, in_agents])
def test_tools_of_one_name_in_two_namespaces(send, style, mode, chat, decisions, traced):
    rewrite_replies(chat, replacing(('"call_id"', '"namespace": "help", "call_id"')))
    decisions.answer({"shop.search": 0.9, "help.search": 0.07}, confidence=0.85)
    traced.start(mode=mode)

    send(chat.url, style)

    assert chat.choices == [FREE]
    assert traced.only()["options"] == ("shop.search", "help.search", "(none)")
    assert traced.only()["called"] == ("help.search",)
    assert traced.only()["agreed"] is False


def with_dotted_names(driver, names):
    from llama_index.core.tools import FunctionTool

    driver.tools = [FunctionTool.from_defaults(buy, name=name) for name in names]
    return driver


@ACTING
@pytest.mark.parametrize("style", ["sync", "async_stream"])
@pytest.mark.parametrize("kind", [LlamaIndexOpenAI, LlamaIndexResponses])
def test_a_dotted_name_is_forced_as_llama_index_sends_it(
    kind, style, mode, chat, decisions, traced
):
    chat.pick = "shop_search"
    decisions.answer({"shop.buy": 0.9}, confidence=0.85)
    traced.start(mode=mode)

    with_dotted_names(kind(chat.url), ["shop.buy", "shop.search"]).run(style)

    assert chat.choices[-1] == "shop_buy"
    assert traced.only()["called"] == ("shop.buy",)
    assert traced.only().get("first_called") == (("shop.search",) if mode == "verify" else None)


@ACTING
def test_two_names_that_are_sent_alike_are_only_observed(mode, chat, decisions, traced):
    decisions.answer({"shop.buy": 0.9}, confidence=0.85)
    traced.start(mode=mode)

    with_dotted_names(LlamaIndexOpenAI(chat.url), ["shop.buy", "shop_buy"]).run()

    assert chat.choices == [FREE]
