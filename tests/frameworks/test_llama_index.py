import asyncio
import gc

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.llms import ChatMessage, CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.program import FunctionCallingProgram

from tests.conformance.drivers.langchain import Query
from tests.conformance.drivers.llama_index import (
    LlamaIndexAnthropic,
    LlamaIndexOpenAI,
    LlamaIndexResponses,
)
from tests.support.shop import FUNCTIONS, MESSAGE
from tests.support.wires import FREE


@pytest.fixture
def driver(chat):
    return LlamaIndexOpenAI(chat.url)


class Reciting(CustomLLM):
    lines: list[str]

    @property
    def metadata(self):
        return LLMMetadata()

    def complete(self, prompt, formatted=False, **kwargs):
        return CompletionResponse(text=self.lines.pop(0))

    def stream_complete(self, prompt, formatted=False, **kwargs):
        yield self.complete(prompt)


def run(agent):
    async def ask():
        return str(await agent.run(MESSAGE))

    return asyncio.run(ask())


@pytest.mark.parametrize("streaming", [True, False])
@pytest.mark.parametrize("in_workflow", [True, False])
def test_a_function_agent_is_forced_once(streaming, in_workflow, driver, chat, traced):
    traced.start(mode="gate")
    agent = FunctionAgent(tools=FUNCTIONS, llm=driver.llm, streaming=streaming)

    assert run(AgentWorkflow([agent]) if in_workflow else agent) == "Happy to help."

    assert chat.choices == ["buy", FREE]
    assert traced.values("called") == [("buy",), ("(none)",)]
    assert traced.values("step") == [0, 1]


def test_predict_and_call_runs_the_forced_tool(driver, traced):
    traced.start(mode="gate")

    assert str(driver.llm.predict_and_call(driver.tools, MESSAGE)) == "Bought: mug"
    assert traced.only()["outcome"] == "forced"


def test_no_tool_is_not_forced_where_it_would_raise(driver, decisions, traced):
    decisions.answer({None: 0.9}, confidence=0.9)
    traced.start(mode="force")

    assert str(driver.llm.predict_and_call(driver.tools, MESSAGE)) == "Found: mug"
    assert str(asyncio.run(driver.llm.apredict_and_call(driver.tools, MESSAGE))) == "Found: mug"
    assert traced.values("outcome") == ["no_tool", "no_tool"]


def test_a_resend_adds_the_users_message_to_the_history_once(driver, chat, traced):
    chat.refuses_forcing_with = 400
    traced.start(mode="gate")
    history = [ChatMessage(role="system", content="Sell.")]

    driver.llm.chat_with_tools(driver.tools, MESSAGE, history)

    assert [len(request.json["messages"]) for request in chat.requests] == [2, 2]
    assert len(history) == 2


def test_a_stream_that_is_never_read_still_gives_its_span(driver, traced):
    traced.start()

    driver.stream(MESSAGE, None)
    gc.collect()

    assert "called" not in traced.only()


def test_anthropics_parallel_flag_is_restated(chat, traced):
    pytest.importorskip(LlamaIndexAnthropic.needs)
    traced.start(mode="gate")

    LlamaIndexAnthropic(chat.url).run()

    expected = {"type": "tool", "name": "buy", "disable_parallel_tool_use": True}
    assert chat.requests[0].json["tool_choice"] == expected


def test_a_react_agent_is_observed_with_its_results(decisions, traced):
    lines = [
        'Thought: Look first.\nAction: search\nAction Input: {"query": "mug"}',
        "Thought: Done.\nAnswer: We have one.",
    ]
    traced.start(mode="force")

    assert run(ReActAgent(tools=FUNCTIONS, llm=Reciting(lines=lines), streaming=False)) == (
        "We have one."
    )

    assert traced.values("called") == [("search",), ("(none)",)]
    assert traced.values("blocked_by") == ["unsupported", "later_step"]
    assert any(r.json["input"][-1].get("output") == "Found: mug" for r in decisions.requests)


def test_streamed_structured_output_is_no_selection(driver, chat, decisions, traced):
    chat.pick = "Query"
    decisions.answer({None: 0.9}, confidence=0.9)
    traced.start(mode="force")
    program = FunctionCallingProgram.from_defaults(Query, MESSAGE, llm=driver.llm)

    async def read():
        return [partial async for partial in await program.astream_call()]

    assert list(program.stream_call())[-1].query == asyncio.run(read())[-1].query == "mug"
    assert (chat.choices, traced.spans()) == ([FREE, FREE], [])


def test_a_forced_call_finishes_as_a_free_one_does(driver, chat, traced):
    traced.start(mode="gate")

    whole, (*_, last) = driver.call(MESSAGE, None), driver.stream(MESSAGE, None)

    assert chat.choices == ["buy", "buy"]
    assert whole.raw.choices[0].finish_reason == last.raw.choices[0].finish_reason == "tool_calls"


def test_history_that_the_server_holds_stops_forcing(chat, traced):
    traced.start(mode="gate")

    LlamaIndexResponses(chat.url, previous_response_id="resp_0").run()

    assert (chat.choices, traced.only()["blocked_by"]) == ([FREE], "unsupported")


def test_a_wrapped_model_is_not_written_out_as_the_name(driver, traced):
    class Wrapper(Reciting):
        model: object

    llm = Wrapper(model=driver.llm, lines=["Thought: Done.\nAnswer: Yes."])
    traced.start()

    run(ReActAgent(tools=FUNCTIONS, llm=llm, streaming=False))

    assert traced.only()["chat_model"] == "Wrapper"
