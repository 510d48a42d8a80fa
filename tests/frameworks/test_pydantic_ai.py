"""Whole runs of Pydantic AI."""

import asyncio
import json

import pytest

from runnerup.runtime.errors import is_refusal
from tests.conformance.drivers.langchain import Query
from tests.conformance.drivers.pydantic_ai import (
    PydanticAIAnthropic,
    PydanticAIBedrock,
    PydanticAIChat,
    PydanticAIResponses,
)
from tests.support.loopback import Response
from tests.support.shop import MESSAGE, buy, search
from tests.support.wires import FREE, wire_of

pydantic_ai = pytest.importorskip("pydantic_ai")

THINKING = {"type": "enabled", "budget_tokens": 1024}


@pytest.fixture
def shop(chat):
    return PydanticAIChat(chat.url)


async def plain(agent, **options):
    return (await agent.run(MESSAGE, **options)).output


async def in_a_thread(agent):
    return (await asyncio.to_thread(agent.run_sync, MESSAGE)).output


async def streamed(agent):
    async with agent.run_stream(MESSAGE) as result:
        return await result.get_output()


async def streamed_in_a_thread(agent):
    return await asyncio.to_thread(lambda: agent.run_stream_sync(MESSAGE).get_output())


async def events(agent):
    async with agent.run_stream_events(MESSAGE) as stream:
        return [event async for event in stream][-1].result.output


async def node_by_node(agent):
    async with agent.iter(MESSAGE) as run:
        async for node in run:
            if agent.is_model_request_node(node):
                async with node.stream(run.ctx) as stream:
                    async for _ in stream:
                        pass
    return run.result.output


@pytest.mark.parametrize(
    "way", [plain, in_a_thread, streamed, streamed_in_a_thread, events, node_by_node]
)
def test_an_agent_built_before_instrumenting_is_forced_once(way, shop, chat, traced):
    agent = shop.agent(instructions="Be brief.")
    traced.start(mode="gate", gate_steps="all", capture_content=True)

    assert asyncio.run(way(agent)) == "Happy to help."

    assert (chat.choices, traced.values("framework")) == (["buy", FREE], ["pydantic_ai"] * 2)
    assert traced.values("outcome") == ["forced", "already_called"]
    assert traced.values("called") == [("buy",), ("(none)",)]
    messages = json.loads(traced.spans()[1].attributes["input.value"])["messages"]
    assert [m["content"] for m in messages] == ["Be brief.", MESSAGE, "", "Bought: mug"]


@pytest.mark.parametrize("way", [plain, streamed])
def test_an_output_tool_is_a_reply_and_keeps_working(way, shop, chat, decisions, traced):
    chat.respond = lambda r: wire_of(r).reply(r, name_in(r))
    agent = shop.agent(output_type=pydantic_ai.ToolOutput(Query, name="Query"))
    traced.start(mode="force")

    def name_in(request):
        forced = wire_of(request).choice(request.json)
        return "Query" if forced == FREE else forced

    assert asyncio.run(way(agent)) == Query(query="mug")
    decisions.answer({None: 0.9}, confidence=0.9)
    assert asyncio.run(way(agent)) == Query(query="mug")

    assert chat.choices == ["buy", FREE, FREE]
    assert traced.values("outcome") == ["forced", "blocked", "no_tool"]
    assert traced.values("called") == [("buy",), ("(none)",), ("(none)",)]
    assert "Query" not in traced.values("options")[0]
    assert len({json.dumps(request.json["tools"]) for request in chat.requests}) == 1


def test_a_message_after_a_typed_reply_opens_a_new_turn(shop, chat, traced):
    chat.respond = lambda request: wire_of(request).reply(request, "Query")
    agent = shop.agent(output_type=pydantic_ai.ToolOutput(Query, name="Query"))
    traced.start()

    history = asyncio.run(agent.run("Hello")).all_messages()
    asyncio.run(plain(agent, message_history=history))

    assert traced.values("step") == [0, 0]
    assert len(set(traced.values("conversation"))) == 1


def test_what_a_tool_adds_to_its_result_opens_no_new_turn(shop, chat, traced):
    def buy(query: str):
        """Buy a product."""
        chat.pick = None
        return pydantic_ai.ToolReturn("Bought", content="Here is the receipt.")

    traced.start(mode="gate")

    asyncio.run(plain(shop.agent(tools=[search, buy])))

    assert (chat.choices, traced.values("step")) == (["buy", FREE], [0, 1])


@pytest.mark.parametrize("steps", ["first", "all"])
def test_a_request_to_correct_the_output_opens_no_new_turn(steps, shop, chat, traced):
    agent = shop.agent()

    @agent.output_validator
    def ask_again(output: str) -> str:
        chat.pick = None
        if len(chat.requests) == 2:
            raise pydantic_ai.ModelRetry("Be brief.")
        return output

    traced.start(mode="gate", gate_steps=steps)

    history = asyncio.run(agent.run(MESSAGE)).all_messages()
    asyncio.run(plain(agent, message_history=history))

    assert chat.choices == ["buy", FREE, FREE, "buy", FREE]
    assert traced.values("step") == [0, 1, 2, 0, 1]


@pytest.mark.parametrize("way", [plain, streamed])
def test_an_agent_run_by_a_tool_gets_its_own_decisions(way, shop, chat, traced):
    async def buy(query: str) -> str:
        """Have the buyer place the order."""
        return await way(shop.agent())

    traced.start(mode="gate")

    asyncio.run(way(shop.agent(tools=[search, buy])))

    assert chat.choices == ["buy", "buy", FREE, FREE]
    assert traced.values("step") == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("driver", "options"),
    [
        (PydanticAIChat, {"profile": {"supports_forced_tool_choice": False}}),
        (PydanticAIChat, {"profile": {"openai_supports_tool_choice_required": False}}),
        (PydanticAIAnthropic, {"profile": {"anthropic_supports_forced_tool_choice": False}}),
        (
            PydanticAIChat,
            {
                "profile": {"supports_forced_tool_choice_with_thinking": False},
                "settings": {"thinking": "low"},
            },
        ),
        (PydanticAIAnthropic, {"settings": {"anthropic_thinking": {"type": "adaptive"}}}),
        (PydanticAIAnthropic, {"settings": {"anthropic_previous_message_id": "auto"}}),
        (PydanticAIAnthropic, {"settings": {"anthropic_thinking": THINKING, "thinking": False}}),
        (
            PydanticAIBedrock,
            {"settings": {"bedrock_additional_model_requests_fields": {"thinking": THINKING}}},
        ),
        (PydanticAIResponses, {"settings": {"openai_native_tools": [{"type": "web_search"}]}}),
    ],
)
def test_the_models_profile_and_thinking_are_respected(driver, options, chat, traced):
    shop = driver(chat.url)
    traced.start(mode="force")

    asyncio.run(plain(shop.agent(model=shop.build(chat.url, **options))))

    assert (chat.choices, traced.values("blocked_by")[0]) == ([FREE, FREE], "unsupported")


@pytest.mark.parametrize(
    ("name", "sent"),
    [("meta.llama3-3-70b-instruct-v1:0", FREE), ("us.amazon.nova-pro-v1:0", "buy")],
)
def test_only_some_of_bedrocks_models_can_be_forced(name, sent, chat, traced, monkeypatch):
    monkeypatch.setattr(PydanticAIBedrock, "chat_model", name)
    traced.start(mode="gate")

    assert asyncio.run(plain(PydanticAIBedrock(chat.url).agent())) == "Happy to help."

    assert chat.choices == [sent, FREE]


@pytest.mark.parametrize(("media_type", "sent"), [("text/plain", FREE), ("image/png", "buy")])
@pytest.mark.parametrize("driver", [PydanticAIAnthropic, PydanticAIBedrock])
def test_a_request_with_documents_to_cite_is_only_observed(driver, media_type, sent, chat, traced):
    agent = driver(chat.url).agent(model_settings={"citations": True, "max_tokens": 99})
    prompt = [MESSAGE, pydantic_ai.BinaryContent(b"Mugs", media_type=media_type)]
    traced.start(mode="gate")

    assert asyncio.run(agent.run(prompt)).output == "Happy to help."

    assert chat.choices == [sent, FREE]


def test_a_background_response_is_observed_once_however_often_it_is_polled(chat, traced):
    def queue(request):
        first = chat.requests[0]
        done = {**wire_of(first).reply(first, None).body, "background": True}
        return Response({**done, "status": "queued", "output": []} if request.body else done)

    chat.respond = queue
    agent = PydanticAIResponses(chat.url).agent(model_settings={"openai_background": True})
    traced.start(mode="gate")

    assert asyncio.run(plain(agent)) == "Happy to help."

    assert (len(chat.requests), traced.only()["blocked_by"]) == (2, "unsupported")


@pytest.mark.parametrize("way", [plain, streamed])
def test_a_fallback_model_never_sees_a_refusal(way, shop, chat, traced):
    from pydantic_ai.models.fallback import FallbackModel

    chat.refuses_forcing_with = 400
    model = FallbackModel(shop.model, PydanticAIAnthropic(chat.url).model)
    traced.start(mode="gate")

    asyncio.run(way(shop.agent(model=model)))

    assert [request.json["model"] for request in chat.requests] == ["gpt-4.1"] * 3
    assert traced.values("outcome") == ["rejected", "blocked"]


def test_a_model_that_cannot_be_forced_is_observed(shop, traced):
    from pydantic_ai.models.test import TestModel

    traced.start(mode="force")

    asyncio.run(plain(shop.agent(model=TestModel(call_tools=["search"]))))

    assert traced.values("called") == [("search",), ("(none)",)]
    assert traced.values("blocked_by") == ["unsupported", "later_step"]


def test_its_own_check_is_a_refusal_and_its_other_errors_are_not():
    assert is_refusal(pydantic_ai.UserError("This model takes no tool_choice"))
    assert not is_refusal(pydantic_ai.UnexpectedModelBehavior("No reply"))


@pytest.mark.parametrize("is_approved", [False, True])
def test_what_the_user_says_on_resuming_a_run_opens_a_turn(
    is_approved, shop, chat, decisions, traced
):
    tools = [pydantic_ai.Tool(search, requires_approval=True), buy]
    agent = shop.agent(tools=tools, output_type=[str, pydantic_ai.DeferredToolRequests])
    paused = asyncio.run(agent.run(MESSAGE))
    answer = pydantic_ai.DeferredToolResults(approvals={"call_1": is_approved})
    history, chat.pick = paused.all_messages(), None
    traced.start(mode="gate", gate_steps="all")

    asyncio.run(agent.run("Buy nothing", message_history=history, deferred_tool_results=answer))

    assert traced.only()["step"] == 0
    assert b"Buy nothing" in decisions.requests[0].body
    assert chat.choices == [FREE, FREE]


def test_a_message_enqueued_during_a_run_reaches_the_decision_model(shop, chat, decisions, traced):
    def search(context: pydantic_ai.RunContext, query: str):
        """Search the catalogue."""
        chat.pick = None
        context.enqueue("Buy nothing")
        return "Found"

    traced.start()

    asyncio.run(plain(shop.agent(tools=[search, buy])))

    assert traced.values("step") == [0, 1]
    assert any(b"Buy nothing" in request.body for request in decisions.requests)


@pytest.mark.parametrize("way", [plain, streamed])
def test_a_span_names_its_agent(way, shop, traced):
    traced.start()

    asyncio.run(way(pydantic_ai.Agent(shop.model, name="clerk", tools=[search, buy])))

    assert traced.values("agent") == ["clerk", "clerk"]
