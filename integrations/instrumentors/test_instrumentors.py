"""Instrumentors that need an environment or a process of their own: replay against live."""

import pytest

from integrations.support import replaying
from integrations.support.environments import prepare
from tests.support import shop
from tests.support.replays import MODEL

GENAI_OPENAI = "opentelemetry.instrumentation.genai.openai:OpenAIInstrumentor"
GENAI_ANTHROPIC = "opentelemetry.instrumentation.genai.anthropic:AnthropicInstrumentor"
OPENLLMETRY_OPENAI = "opentelemetry.instrumentation.openai:OpenAIInstrumentor"
OPENLLMETRY_ANTHROPIC = "opentelemetry.instrumentation.anthropic:AnthropicInstrumentor"
OPENINFERENCE = "openinference.instrumentation.openai:OpenAIInstrumentor"
OPENINFERENCE_LANGCHAIN = "openinference.instrumentation.langchain:LangChainInstrumentor"
OPENLLMETRY_LANGCHAIN = "opentelemetry.instrumentation.langchain:LangchainInstrumentor"
CAPTURE = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only"}
CLIENTS = ("--editable", ".[otlp]", "openai", "anthropic")


@pytest.fixture(scope="module")
def newest():
    return prepare(
        "instrumentors",
        *CLIENTS,
        *("langchain", "langchain-openai", "langfuse"),
        "opentelemetry-instrumentation-genai-openai",
        "opentelemetry-instrumentation-genai-anthropic",
        "opentelemetry-instrumentation-openai",
        "openinference-instrumentation-openai",
    )


@pytest.fixture(scope="module")
def old_openllmetry():
    return prepare(
        "openllmetry-0.50",
        *CLIENTS,
        "opentelemetry-instrumentation-openai==0.50.1",
        "opentelemetry-instrumentation-anthropic==0.50.1",
    )


@pytest.mark.parametrize(
    ("client", "instrumentors"),
    [
        ("openai_chat", [GENAI_OPENAI]),
        ("openai_responses", [GENAI_OPENAI]),
        ("anthropic", [GENAI_ANTHROPIC]),
        ("openai_chat", [OPENLLMETRY_OPENAI]),
        ("openai_responses", [OPENLLMETRY_OPENAI]),
        ("openai_chat", [OPENINFERENCE, GENAI_OPENAI]),
    ],
)
def test_genai_spans(client, instrumentors, newest, cli, tmp_path):
    live, traces = replaying.trace(newest, tmp_path, client, instrumentors, **CAPTURE)

    assert len(live) == 4
    assert replaying.replay(cli, traces)[1] == live


@pytest.mark.parametrize("beside", [[], [OPENINFERENCE_LANGCHAIN, OPENINFERENCE]])
def test_openllmetrys_langchain_spans(beside, cli, tmp_path):
    """In a process of its own, since this instrumentor cannot be switched on a second time."""
    instrumentors = [OPENLLMETRY_LANGCHAIN, *beside]
    live, traces = replaying.trace(replaying.THIS_ENVIRONMENT, tmp_path, "langchain", instrumentors)

    assert len(live) == 4
    assert replaying.replay(cli, traces)[1] == live


@pytest.mark.parametrize(
    ("client", "instrumentor"),
    [
        ("openai_chat", OPENLLMETRY_OPENAI),
        ("anthropic", OPENLLMETRY_ANTHROPIC),
    ],
)
def test_openllmetrys_older_form(client, instrumentor, old_openllmetry, cli, tmp_path):
    live, traces = replaying.trace(old_openllmetry, tmp_path, client, [instrumentor])

    assert "gen_ai.prompt.0" in traces.read_text()
    assert replaying.replay(cli, traces)[1] == live


@pytest.mark.parametrize(
    ("client", "instrumentors"),
    [
        ("openai_chat", ["langfuse.openai"]),
        ("openai_responses", ["langfuse.openai"]),
        ("langchain_with_langfuse", []),
    ],
)
def test_langfuses_own_spans(client, instrumentors, newest, cli, tmp_path, otlp):
    keys = {"LANGFUSE_PUBLIC_KEY": "-", "LANGFUSE_SECRET_KEY": "-", "LANGFUSE_BASE_URL": otlp.url}

    live, traces = replaying.trace(newest, tmp_path, client, instrumentors, **keys)

    assert len(live) == 4
    assert replaying.replay(cli, traces)[1] == live


def test_genai_spans_have_no_content_by_default_and_the_command_says_so(newest, cli, tmp_path):
    _, traces = replaying.trace(newest, tmp_path, "openai_chat", [GENAI_OPENAI])

    refusal = cli.refusal("replay", traces, "--output", "log.jsonl", "--model", MODEL)

    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only" in refusal


def test_old_openllmetrys_responses_spans_lack_the_history_and_are_skipped(
    old_openllmetry, cli, tmp_path
):
    _, traces = replaying.trace(old_openllmetry, tmp_path, "openai_responses", [OPENLLMETRY_OPENAI])

    refusal = cli.refusal("replay", traces, "--output", "log.jsonl", "--model", MODEL)

    assert shop.RESULT not in traces.read_text()
    assert "Skipped 4 spans of the Responses API" in refusal
