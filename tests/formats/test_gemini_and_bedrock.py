"""Gemini and Bedrock carry a tool's result in a user message, and count tokens their way."""

import pytest

from runnerup.formats.providers import bedrock, gemini, gemini_interactions
from runnerup.formats.reply import Reply
from runnerup.selection import Message, Step

GEMINI_CALL = {"role": "model", "parts": [{"functionCall": {"name": "search", "args": {}}}]}


def gemini_step(*contents):
    return Step(gemini.read_conversation({"contents": list(contents)}), ())


def said(*texts, role="user"):
    return {"role": role, "parts": [{"text": text} for text in texts]}


def test_text_beside_a_gemini_result_opens_no_new_turn():
    result = {"functionResponse": {"name": "search", "response": {"found": 1}}}

    step = gemini_step(
        said("A mug"), GEMINI_CALL, {"role": "user", "parts": [result, {"text": "Go"}]}
    )

    assert step.index == 1
    assert step.messages[-1] == Message("tool", '{"found": 1}\nGo')


def test_the_chunks_of_a_gemini_reply_are_one_step_and_thoughts_are_left_out():
    thought = {"role": "model", "parts": [{"text": "Hmm", "thought": True}]}

    step = gemini_step(said("A mug"), thought, said("Looking", role="model"), GEMINI_CALL)

    assert step.index == 1
    assert step.messages[-1].content == "Looking"


def test_what_adk_sends_in_the_users_name_is_not_the_users():
    instruction = said("<<<BEGIN_SYSTEM_INSTRUCTION>>>\nBe brief\n<<<END_SYSTEM_INSTRUCTION>>>")
    relayed = said("For context:", "[triage] called tool `transfer_to_agent`")

    step = gemini_step(instruction, said("A mug"), relayed, relayed)

    assert [message.role for message in step.messages] == ["system", "user", "assistant"]
    assert step.user_text == "A mug"
    assert gemini_step(said("A mug"), relayed, GEMINI_CALL).index == 2


def test_a_user_may_begin_with_the_same_words():
    assert gemini_step(said("For context: I collect mugs")).is_opening


def test_bedrocks_guarded_text_and_json_results():
    result = {"toolResult": {"toolUseId": "1", "content": [{"json": {"found": 1}}]}}
    messages = [
        {"role": "user", "content": [{"guardContent": {"text": {"text": "A mug"}}}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "search"}}]},
        {"role": "user", "content": [result, {"cachePoint": {"type": "default"}}]},
    ]

    step = Step(bedrock.read_conversation({"system": [{"text": "Sell"}], "messages": messages}), ())

    assert step.messages[0] == Message("system", "Sell")
    assert step.user_text == "A mug"
    assert step.messages[-1] == Message("tool", '{"found": 1}', tool_call_id="1")


GEMINI_USAGE = {"promptTokenCount": 100, "cachedContentTokenCount": 90}
GEMINI_USAGE |= {"candidatesTokenCount": 5, "thoughtsTokenCount": 2}
INTERACTION_USAGE = {"total_input_tokens": 100, "total_cached_tokens": 90}
INTERACTION_USAGE |= {"total_output_tokens": 5, "total_thought_tokens": 2}
BEDROCK_USAGE = {"inputTokens": 4, "cacheReadInputTokens": 90, "cacheWriteInputTokens": 6}
BEDROCK_USAGE |= {"outputTokens": 7}


@pytest.mark.parametrize(
    ("wire_format", "item"),
    [
        (gemini, {"usageMetadata": GEMINI_USAGE}),
        (gemini_interactions, {"status": "completed", "usage": INTERACTION_USAGE}),
        (bedrock, {"usage": BEDROCK_USAGE}),
        (bedrock, {"metadata": {"usage": BEDROCK_USAGE}}),
    ],
)
def test_cached_and_thinking_tokens_are_counted_once(wire_format, item):
    reply = Reply()

    wire_format.read_reply(item, reply)

    assert reply.input_tokens == 100
    assert reply.cache_read_tokens == 90
    assert reply.output_tokens == 7
