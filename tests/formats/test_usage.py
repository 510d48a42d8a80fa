"""Each library's own usage object, for a prompt of 1,000 tokens of which 900 were cached."""

import pytest

from runnerup.formats.reply import Reply

CLAUDE = {"input_tokens": 100, "output_tokens": 9}
CLAUDE |= {"cache_read_input_tokens": 600, "cache_creation_input_tokens": 300}
OPENAI = {"prompt_tokens": 1000, "completion_tokens": 9, "total_tokens": 1009}
CACHED = {"cached_tokens": 600, "cache_write_tokens": 300}


def anthropic():
    by_lifetime = {"ephemeral_5m_input_tokens": 300, "ephemeral_1h_input_tokens": 0}
    return pytest.importorskip("anthropic.types").Usage(**CLAUDE, cache_creation=by_lifetime)


def chat_completions():
    types = pytest.importorskip("openai.types")
    return types.CompletionUsage(**OPENAI, prompt_tokens_details=CACHED)


def responses():
    return pytest.importorskip("openai.types.responses").ResponseUsage(
        input_tokens=1000,
        input_tokens_details=CACHED,
        output_tokens=9,
        output_tokens_details={"reasoning_tokens": 0},
        total_tokens=1009,
    )


def gateway():
    return OPENAI | {"cache_read_input_tokens": 600, "cache_creation_input_tokens": 300}


def langchain_anthropic():
    models = pytest.importorskip("langchain_anthropic.chat_models")
    return models._create_usage_metadata(anthropic())


def langchain_openai():
    models = pytest.importorskip("langchain_openai.chat_models.base")
    return models._create_usage_metadata(chat_completions().model_dump(), "priority")


def pydantic_ai():
    return pytest.importorskip("pydantic_ai.usage").RequestUsage(
        input_tokens=1000, output_tokens=9, cache_read_tokens=600, cache_write_tokens=300
    )


def counts(reply):
    return (
        reply.input_tokens,
        reply.output_tokens,
        reply.cache_read_tokens,
        reply.cache_write_tokens,
    )


@pytest.mark.parametrize("take", [Reply.set_usage, Reply.add_usage])
@pytest.mark.parametrize(
    "usage",
    [
        anthropic,
        chat_completions,
        responses,
        gateway,
        langchain_anthropic,
        langchain_openai,
        pydantic_ai,
    ],
)
def test_cached_tokens_are_counted_once(usage, take):
    take(reply := Reply(), usage())
    assert counts(reply) == (1000, 9, 600, 300)


@pytest.mark.parametrize("last", [{}, {"input_tokens": 100}, CLAUDE])
def test_a_streams_last_event_loses_no_count(last):
    reply = Reply()
    reply.set_usage(CLAUDE)
    reply.set_usage(last | {"output_tokens": 40})
    assert counts(reply) == (1000, 40, 600, 300)
