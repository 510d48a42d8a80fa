"""Shapes that the stand-in servers do not send."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runnerup.formats.providers import anthropic, chat_completions, responses
from runnerup.formats.reply import Reply
from runnerup.selection import Message, Step, ToolCall


def reply_from(wire_format, *received):
    reply = Reply()
    for item in received:
        wire_format.read_reply(item, reply)
    return reply.message()


def function_call(name):
    return {"type": "function_call", "call_id": name, "name": name, "arguments": "{}"}


def test_responses_items_of_one_reply_make_one_step():
    said = [
        {"role": "user", "content": [{"type": "input_text", "text": "Two mugs"}]},
        {"type": "reasoning", "summary": []},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
        function_call("search"),
        {"type": "web_search_call", "id": "ws_1"},
        {"type": "shell_call", "call_id": "shell"},
        {"type": "function_call_output", "call_id": "search", "output": "Found"},
        {"type": "shell_call_output", "call_id": "shell", "output": []},
    ]

    messages = responses.read_conversation({"instructions": "Be brief.", "input": said})

    assert [m.role for m in messages] == ["system", "user", "assistant", "tool", "tool"]
    assert [call.name for call in messages[2].tool_calls] == ["search", "shell"]
    assert (Step(messages, ()).index, Step(messages, ()).user_text) == (1, "Two mugs")


@pytest.mark.parametrize("status", ["queued", "in_progress", "failed"])
def test_an_unfinished_response_says_nothing_of_what_was_called(status):
    assert reply_from(responses, {"status": status, "output": []}) is None


def test_a_last_event_without_its_items_takes_those_sent_before():
    done = {"type": "response.output_item.done", "item": function_call("buy")}
    last = {"type": "response.completed", "response": {"output": []}}

    assert reply_from(responses, done) is None
    assert reply_from(responses, done, last).tool_calls == (ToolCall("buy", "{}", "buy"),)


def test_anthropics_own_tools_are_calls_and_thinking_is_no_text():
    def block(index, start, delta):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}

    query = {"type": "input_json_delta", "partial_json": '{"q": 1}'}

    assert reply_from(
        anthropic,
        *block(0, {"type": "thinking"}, {"type": "thinking_delta", "thinking": "Hm"}),
        *block(1, {"type": "server_tool_use", "name": "web_search", "id": "s"}, query),
        *block(2, {"type": "tool_use", "name": "buy", "id": "t"}, query),
    ) == Message(
        "assistant", "", (ToolCall("web_search", id="s"), ToolCall("buy", '{"q": 1}', "t"))
    )


@given(st.lists(st.integers(), min_size=1, max_size=4), st.data())
def test_parallel_calls_join_up_however_their_pieces_interleave(all_arguments, data):
    calls = [
        ToolCall(f"tool_{n}", json.dumps({"n": a}), f"id_{n}") for n, a in enumerate(all_arguments)
    ]
    pieces = [
        {"index": n, "id": call.id, "function": {"name": call.name}} for n, call in enumerate(calls)
    ]
    left = [list(call.arguments) for call in calls]
    turns = [n for n, characters in enumerate(left) for _ in characters]
    for n in data.draw(st.permutations(turns)):
        pieces.append({"index": n, "function": {"arguments": left[n].pop(0)}})
    chunks = [{"choices": [{"index": 0, "delta": {"tool_calls": [piece]}}]} for piece in pieces]

    assert reply_from(chat_completions, *chunks).tool_calls == tuple(calls)


def test_only_a_choice_that_stopped_after_a_call_is_mended():
    calling = {"tool_calls": [{"function": {"name": "buy"}}]}
    choices = [
        {"index": 0, "message": calling, "finish_reason": "stop"},
        {"index": 1, "message": {"content": "Hello"}, "finish_reason": "stop"},
        {"index": 2, "message": calling, "finish_reason": "length"},
    ]

    chat_completions.FinishReasonFixer()({"choices": choices})

    assert [choice["finish_reason"] for choice in choices] == ["tool_calls", "stop", "length"]
