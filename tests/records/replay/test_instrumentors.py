"""Real instrumentors trace a run while runnerup observes it, and the replay has to agree."""

import pkgutil
from contextlib import ExitStack

import pytest
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import runnerup
from tests.support import replays, shop, traced_agent

OPENAI = "openinference.instrumentation.openai:OpenAIInstrumentor"
ANTHROPIC = "openinference.instrumentation.anthropic:AnthropicInstrumentor"
LANGCHAIN = "openinference.instrumentation.langchain:LangChainInstrumentor"
MANY_TOOLS = shop.TOOLS + [
    {"type": "function", "function": {"name": f"tool_{n}", "description": "", "parameters": {}}}
    for n in range(150)
]


@pytest.fixture
def record(traced, chat, tmp_path):
    """Runs an agent, and returns other people's spans as OTLP. The live log is `.log`."""

    def record(agent, *instrumentors, with_decisions=False, **settings):
        with ExitStack() as stack:
            for name in instrumentors:
                instrumentor = pkgutil.resolve_name(name)()
                instrumentor.instrument(tracer_provider=traced.provider)
                stack.callback(instrumentor.uninstrument)
            traced.start(**{"log": record.log, "capture_content": "log", **settings})
            agent(chat.url)
            runnerup.flush(30)
            runnerup.uninstrument()
        spans = traced.exporter.get_finished_spans()
        return traced_agent.otlp_line(
            [span for span in spans if with_decisions or span.name != "tool_selection"]
        )

    record.log = tmp_path / "live.jsonl"
    return record


@pytest.mark.parametrize(
    ("agent", "instrumentors"),
    [
        (traced_agent.openai_chat, [OPENAI]),
        (traced_agent.openai_responses, [OPENAI]),
        (traced_agent.anthropic, [ANTHROPIC]),
        (traced_agent.langchain, [LANGCHAIN]),
        (traced_agent.langchain, [LANGCHAIN, OPENAI]),
    ],
)
def test_a_replay_agrees_with_live_observation(agent, instrumentors, record, replay):
    summary = replay(record(agent, *instrumentors))

    assert summary["decided"] == 4
    assert replays.calls_in(replay.log) == replays.calls_in(record.log)


def test_pydantic_ais_own_spans_agree_on_a_typed_answer(record, replay, traced, chat):
    from pydantic_ai import Agent
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.models.instrumented import InstrumentationSettings
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from typing_extensions import TypedDict

    def agent(url):
        model = OpenAIChatModel("gpt-4.1", provider=OpenAIProvider(base_url=url, api_key="-"))
        tracing = Instrumentation(InstrumentationSettings(tracer_provider=traced.provider))
        answer = TypedDict("Answer", {"query": str})  # noqa: UP013
        Agent(model, tools=shop.FUNCTIONS, output_type=answer, capabilities=[tracing]).run_sync(
            "Hi"
        )

    chat.pick = "final_result"
    replay(record(agent))

    (live,), (replayed,) = replays.rows_of(record.log), replay.rows
    assert replayed.offered == live.offered == {"search", "buy", "check_orders", "(none)"}
    assert replayed.called == live.called == ("(none)",)


def test_a_thread_id_names_the_conversation_as_it_does_live(record, replay):
    def agent(url):
        traced_agent.langchain(
            url, configurable={"thread_id": "t-1"}, metadata={"thread_id": "t-1"}
        )

    replay(record(agent, LANGCHAIN))

    assert len({row.conversation for row in replay.rows}) == 1
    assert replay.rows[0].conversation == replays.rows_of(record.log)[0].conversation


@pytest.mark.parametrize("capture", ["log", "true"])
def test_a_call_that_was_also_decided_live_counts_once_and_keeps_its_id(capture, record, replay):
    traces = record(traced_agent.langchain, LANGCHAIN, with_decisions=True, capture_content=capture)

    summary = replay(traces)

    # The model is called on its own in the last two, where the live span has a trace of its own.
    kept = 4 if capture == "true" else 2
    live = replays.rows_of(record.log)
    assert summary["decided"] == 4
    assert [row.span_id for row in replay.rows[:kept]] == [row.span_id for row in live[:kept]]


def test_a_forced_call_is_not_taken_for_the_chat_models_pick(record, replay, traced):
    def agent(url):
        with traced.provider.get_tracer("app").start_as_current_span("request"):
            traced_agent.langchain(url)

    replay(record(agent, LANGCHAIN, with_decisions=True, mode="gate"))

    assert ("buy",) in [row.called for row in replays.rows_of(record.log)]
    assert ("buy",) not in [row.called for row in replay.rows]


def limit_attributes(traced, **limits):
    traced.provider = TracerProvider(span_limits=SpanLimits(**limits), shutdown_on_exit=False)
    traced.provider.add_span_processor(SimpleSpanProcessor(traced.exporter))


def one_langchain_call(url, tools, earlier_turns):
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="gpt-4.1", base_url=url, api_key="-").bind_tools(tools)
    model.invoke([*shop.SECOND_STEP, ("assistant", "Found")] * earlier_turns + [("user", "Hi")])


def test_a_span_over_the_attribute_limit_is_read_from_its_whole_request(record, replay):
    traces = record(lambda url: traced_agent.openai_chat(url, MANY_TOOLS), OPENAI)

    replay(traces)

    assert "droppedAttributesCount" in traces
    assert replays.calls_in(replay.log) == replays.calls_in(record.log)


def test_so_is_a_span_near_the_limit_whose_container_hides_what_was_dropped(record, replay, traced):
    record(lambda url: one_langchain_call(url, MANY_TOOLS[:92], 1), LANGCHAIN)
    (span,) = [s for s in traced.exporter.get_finished_spans() if s.name != "tool_selection"]

    replay(span.to_json())

    assert 120 <= len(span.attributes) <= 128
    assert replays.calls_in(replay.log) == replays.calls_in(record.log)


def test_a_span_over_the_limit_with_no_whole_request_is_explained(record, replay):
    traces = record(lambda url: one_langchain_call(url, shop.TOOLS, 15), LANGCHAIN)

    assert "Skipped 1 span that may have lost tools" in replay.refusal(traces)


def test_values_cut_short_are_explained(record, replay, traced):
    limit_attributes(traced, max_span_attribute_length=80)

    refusal = replay.refusal(record(traced_agent.openai_chat, OPENAI))

    assert "Skipped 4 spans whose tools or messages were cut short" in refusal


@pytest.mark.parametrize(
    ("variable", "cause"),
    [
        ("OPENINFERENCE_HIDE_INPUTS", "with the content hidden"),
        ("OPENINFERENCE_HIDE_INPUT_TEXT", "with the content hidden"),
        ("OPENINFERENCE_HIDE_LLM_TOOLS", "with no tools recorded"),
    ],
)
def test_masked_spans_are_explained(variable, cause, record, replay, monkeypatch):
    monkeypatch.setenv(variable, "true")

    assert f"Skipped 4 spans {cause}" in replay.refusal(record(traced_agent.openai_chat, OPENAI))


def test_a_required_tool_leaves_no_tool_out_of_the_options(record, replay):
    replay(record(lambda url: traced_agent.openai_chat(url, tool_choice="required"), OPENAI))

    assert replays.calls_in(replay.log) == replays.calls_in(record.log)
    assert "(none)" not in replay.rows[0].offered


def test_a_choice_that_the_caller_fixed_is_skipped(record, replay):
    choice = {"type": "function", "function": {"name": "buy"}}

    def agent(url):
        import openai

        client = openai.OpenAI(base_url=url, api_key="-")
        asked = [{"role": "user", "content": shop.MESSAGE}]
        client.chat.completions.create(
            model="chat", messages=asked, tools=shop.TOOLS, tool_choice=choice
        )

    assert "left the chat model no choice" in replay.refusal(record(agent, OPENAI))
