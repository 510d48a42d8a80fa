"""However a stream is cut into chunks, we read the calls that the provider's own SDK assembles."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runnerup.formats.providers import anthropic, chat_completions, responses
from runnerup.formats.reply import Reply
from runnerup.selection import Tool

NAMES = ("search", "search_orders", "buy", "dodo", "x")
OFFERED = [Tool(name) for name in NAMES]
ARGUMENTS = st.dictionaries(st.sampled_from("ab"), st.sampled_from(["}", "{}", "é", {}, 1]))
CALLS = st.lists(st.tuples(st.sampled_from(NAMES), ARGUMENTS.map(json.dumps)), max_size=4)
HEAD = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}


def cut(text, random):
    places = sorted(random.sample(range(1, len(text)), random.randint(0, min(len(text) - 1, 3))))
    return [text[a:b] for a, b in zip([0, *places], [*places, len(text)], strict=True)]


def read(reader, events):
    reply = Reply(offered=OFFERED)
    for event in events:
        reader(event, reply)
    return [(call.name, json.loads(call.arguments)) for call in reply.message().tool_calls]


def pieces_of(index, name, arguments, random):
    *early, last = cut(name, random)
    functions = [{"name": piece} for piece in (*early, last)]
    rest = [{"arguments": piece} for piece in cut(arguments, random)]
    if random.random() < 0.5:
        functions[-1] |= rest.pop(0)
    pieces = [{"index": index, "function": function} for function in (*functions, *rest)]
    pieces[0] |= {"id": f"call_{index}", "type": "function"}
    return pieces


def chunks_of(pieces, random):
    deltas = [{"role": "assistant", "content": "One moment."}]
    for piece in pieces:
        if "tool_calls" not in deltas[-1] or random.random() < 0.7:
            deltas.append({"tool_calls": []})
        deltas[-1]["tool_calls"].append(piece)
    choices = [{"index": 0, "delta": delta} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": "tool_calls" if pieces else "stop"})
    return [{**HEAD, "choices": [choice]} for choice in choices]


def assembled_by_openai(chunks):
    from openai.lib.streaming.chat import ChatCompletionStreamState
    from openai.types.chat import ChatCompletionChunk

    state = ChatCompletionStreamState()
    for chunk in chunks:
        state.handle_chunk(ChatCompletionChunk.model_validate(chunk))
    calls = state.get_final_completion().choices[0].message.tool_calls or ()
    return [(call.function.name, json.loads(call.function.arguments)) for call in calls]


@settings(max_examples=60)
@given(CALLS, st.randoms(use_true_random=False))
def test_chat_completions_with_calls_interleaved(calls, random):
    waiting = [pieces_of(index, *call, random) for index, call in enumerate(calls)]
    pieces = [own.pop(0) for own in waiting]
    while waiting := [own for own in waiting if own]:
        pieces.append(random.choice(waiting).pop(0))
    chunks = chunks_of(pieces, random)

    assert read(chat_completions.read_reply, chunks) == assembled_by_openai(chunks)


@pytest.mark.parametrize("indexes", ["own", "all 0", "none", "first piece only"])
@pytest.mark.parametrize("ids", ["first piece only", "every piece", "none"])
@settings(max_examples=25)
@given(CALLS, st.booleans(), st.randoms(use_true_random=False))
def test_chat_completions_with_labels_missing(indexes, ids, calls, repeats_names, random):
    """The SDK needs indexes and joins repeated names, so it gets the stream as it should be."""
    proper = [pieces_of(index, *call, random) for index, call in enumerate(calls)]
    expected = assembled_by_openai(chunks_of([p for own in proper for p in own], random))
    pieces = []
    for (name, _), own in zip(calls, proper, strict=True):
        for position, piece in enumerate(own):
            function = piece["function"] | ({"name": name} if repeats_names else {})
            labels = {
                "own": {"index": piece["index"]},
                "all 0": {"index": 0},
                "first piece only": {} if position else {"index": piece["index"]},
            }.get(indexes, {})
            if ids == "every piece" or (ids == "first piece only" and not position):
                labels["id"] = own[0]["id"]
            pieces.append({**labels, "function": function})

    assert read(chat_completions.read_reply, chunks_of(pieces, random)) == expected


@settings(max_examples=40)
@given(CALLS, st.randoms(use_true_random=False))
def test_anthropics_messages(calls, random):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "content": [], "usage": usage}
    events = [{"type": "message_start", "message": message}]
    for index, (name, arguments) in enumerate(calls):
        block = {"type": "tool_use", "id": f"toolu_{index}", "name": name, "input": {}}
        pieces = [] if arguments == "{}" else ["", *cut(arguments, random)]
        deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in pieces)
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]

    assert read(anthropic.read_reply, events) == assembled_by_anthropic(events)


def assembled_by_anthropic(events):
    from anthropic.lib.streaming._messages import accumulate_event

    message, buffers = None, {}
    for event in events:
        message = accumulate_event(event=event, current_snapshot=message, json_bufs=buffers)
    return [(block.name, block.input) for block in message.content]


@settings(max_examples=40)
@given(CALLS, st.booleans(), st.randoms(use_true_random=False))
def test_responses(calls, repeats_output, random):
    from openai import omit
    from openai._models import construct_type
    from openai.lib.streaming.responses import ResponseStreamState
    from openai.types.responses import ResponseStreamEvent

    events, output = [{"type": "response.created", "response": {"output": []}}], []
    for index, (name, arguments) in enumerate(calls):
        item = {"type": "function_call", "id": f"fc_{index}", "call_id": f"c{index}", "name": name}
        at = {"output_index": index, "item_id": item["id"]}
        kind = "response.function_call_arguments.delta"
        output.append({**item, "arguments": arguments})
        events += [
            {"type": "response.output_item.added", "item": {**item, "arguments": ""}, **at},
            *({"type": kind, "delta": piece, **at} for piece in cut(arguments, random)),
            {"type": "response.output_item.done", "item": output[-1], **at},
        ]
    state = ResponseStreamState(input_tools=omit, text_format=omit)
    for event in events:
        state.handle_event(construct_type(type_=ResponseStreamEvent, value=event))
    ended = {"status": "completed", "output": output}
    last = {"type": "response.completed", "response": ended}
    (done,) = state.handle_event(construct_type(type_=ResponseStreamEvent, value=last))
    ended["output"] = output if repeats_output else []

    expected = [(item.name, json.loads(item.arguments)) for item in done.response.output]
    assert read(responses.read_reply, [*events, last]) == expected
