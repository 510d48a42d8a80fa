"""boto3: its stream object, its other calls, and what must be left alone."""

import copy
import weakref

import pytest

from tests.conformance.drivers.bedrock import Boto3, client_options
from tests.support.loopback import Response
from tests.support.shop import MESSAGE
from tests.support.wires import FREE

boto3 = pytest.importorskip("boto3")
eventstream = pytest.importorskip("botocore.eventstream")

DOCUMENT = {"name": "terms", "source": {"text": "No refunds."}, "citations": {"enabled": True}}


@pytest.fixture
def bedrock(chat):
    return Boto3(chat.url)


@pytest.mark.parametrize("mode", ["observe", "gate", "verify"])
def test_the_response_still_holds_an_event_stream(mode, bedrock, chat, traced):
    chat.pick, keywords = "buy", bedrock.keywords(MESSAGE, None)
    plain, before = bedrock.client.converse_stream(**keywords), copy.deepcopy(keywords)
    traced.start(mode=mode)

    response = bedrock.client.converse_stream(**keywords)

    assert type(response) is dict
    assert response.keys() == plain.keys()
    assert isinstance(response["stream"], eventstream.EventStream)
    first = next(iter(response["stream"]))
    assert [first, *response["stream"]] == list(plain["stream"])
    assert keywords == before
    assert traced.only()["called"] == ("buy",)


def test_closing_the_stream_gives_the_span_and_frees_the_connection(bedrock, traced):
    traced.start()
    stream = bedrock.stream(MESSAGE, None)

    stream.close()

    assert stream._raw_stream.closed
    assert "called" not in traced.only()


def test_a_dropped_stream_needs_no_garbage_collector_to_give_its_span(bedrock, traced):
    traced.start()
    proxy = weakref.ref(bedrock.stream(MESSAGE, None))

    assert proxy() is None
    assert "called" not in traced.only()


@pytest.mark.parametrize(
    "change",
    [
        {"additionalModelRequestFields": {"thinking": {"type": "enabled", "budget_tokens": 1024}}},
        {"additionalModelRequestFields": {"reasoning_config": {"type": "enabled"}}},
        {"additionalModelRequestFields": {"tools": [{"type": "bash_20250124", "name": "bash"}]}},
        {"messages": [{"role": "user", "content": [{"text": MESSAGE}, {"document": DOCUMENT}]}]},
        {"modelId": "openai.gpt-oss-120b-1:0"},
    ],
    ids=["thinking", "reasoning", "built-in tool", "citations", "model"],
)
def test_what_is_not_forced(change, bedrock, chat, traced):
    traced.start(mode="gate")

    bedrock.client.converse(**bedrock.keywords(MESSAGE, None) | change)

    assert chat.choices == [FREE]
    assert traced.only()["blocked_by"] == "unsupported"


def test_a_reply_that_a_guardrail_stopped_is_not_redone(bedrock, chat, traced):
    message = {"role": "assistant", "content": [{"text": "Not allowed."}]}
    stopped = {"output": {"message": message}, "stopReason": "guardrail_intervened"}
    chat.respond = lambda request: Response(stopped)
    traced.start(mode="verify")

    assert bedrock.run() == ([], "Not allowed.")

    assert chat.choices == [FREE]
    assert "called" not in traced.only()


def test_other_calls_to_aws_are_left_alone(chat, decisions, traced):
    traced.start(mode="force")

    reply = boto3.client("dynamodb", **client_options(chat.url)).list_tables()

    assert reply["ResponseMetadata"]["HTTPStatusCode"] == 200
    assert traced.spans() == []
    assert decisions.requests == []
