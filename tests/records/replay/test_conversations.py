import json

import pytest

from tests.support import shop

FUNCTIONS = [tool["function"] for tool in shop.TOOLS]
SYSTEM, ASKED = {"role": "system", "content": "Sell."}, {"role": "user", "content": "Un café"}
DONE = {"role": "assistant", "content": "Here it is."}
CALL = {"name": "search", "arguments": '{"q": "x"}'}
CALLING = {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "function": CALL}]}
OPENAI = {
    "tools": shop.TOOLS,
    "messages": [
        SYSTEM,
        ASKED,
        CALLING,
        {"role": "tool", "tool_call_id": "c", "content": "7"},
        DONE,
    ],
}
USE = {"type": "tool_use", "id": "c", "name": "search", "input": {"q": "x"}}
RESULT = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "7"}]}
FORMS = {
    "openai": OPENAI,
    "lists as text": {key: json.dumps(value) for key, value in OPENAI.items()},
    "functions": {
        "functions": FUNCTIONS,
        "messages": [
            *(SYSTEM, ASKED, {"role": "assistant", "function_call": CALL}),
            *({"role": "function", "name": "search", "content": "7"}, DONE),
        ],
    },
    "the tool's name for a role": OPENAI
    | {"messages": [SYSTEM, ASKED, CALLING, {"role": "search", "content": 7}, DONE]},
    "roles in capitals": OPENAI
    | {"messages": [m | {"role": m["role"].title()} for m in OPENAI["messages"]]},
    "responses": OPENAI
    | {
        "messages": [
            *(
                SYSTEM,
                ASKED,
                {"type": "reasoning"},
                {"type": "function_call", "call_id": "c", **CALL},
            ),
            *({"type": "function_call_output", "call_id": "c", "output": "7"}, DONE),
        ]
    },
    "anthropic": {
        "system": [{"type": "text", "text": "Sell."}],
        "tools": [{"name": f["name"], "input_schema": f["parameters"]} for f in FUNCTIONS],
        "messages": [
            ASKED,
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, USE]},
            {"role": "user", "content": [RESULT]},
            {"role": "assistant", "content": [{"type": "text", "text": "Here it is."}]},
        ],
    },
}


def lines(*conversations):
    return "".join(f"{json.dumps(one, ensure_ascii=False)}\n" for one in conversations)


@pytest.mark.parametrize("conversation", FORMS.values(), ids=FORMS)
def test_every_assistant_message_is_a_step(conversation, replay):
    summary = replay(lines(conversation))

    first, second = replay.rows
    assert (summary["warnings"], summary["skipped"]) == ([], {})
    assert [(row.step, row.called) for row in (first, second)] == [
        (0, ("search",)),
        (1, ("(none)",)),
    ]
    assert first.content.step.options == ("search", "buy", "check_orders", None)
    assert first.content.reply.tool_calls[0].arguments == CALL["arguments"]
    said = [(message.role, message.content) for message in second.content.step.messages]
    assert said == [("system", "Sell."), ("user", "Un café"), ("assistant", ""), ("tool", "7")]


def test_each_line_is_one_trace_and_one_conversation_even_if_two_are_alike(replay):
    replay(lines(OPENAI, OPENAI, OPENAI | {"id": "ab" * 16, "model": "m"}))

    rows = replay.rows
    for ids in ([row.trace_id for row in rows], [row.conversation for row in rows]):
        assert ids[0::2] == ids[1::2]
        assert len(set(ids)) == 3
    assert (rows[-1].trace_id, rows[-1].chat_model) == ("ab" * 16, "m")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_ids_outlast_new_lines_and_saving_on_windows(encoding, replay):
    replay(lines(OPENAI))

    summary = replay(lines(FORMS["anthropic"], OPENAI).replace("\n", "\r\n").encode(encoding))

    assert (summary["already_decided"], summary["decided"]) == (2, 2)


def test_two_replies_in_a_row_are_two_steps_and_a_greeting_to_nobody_is_explained(replay):
    summary = replay(lines(OPENAI | {"messages": [DONE, ASKED, DONE, CALLING, DONE]}))

    assert [row.step for row in replay.rows] == [0, 1, 2]
    assert summary["skipped"]["nothing_said"]["spans"] == 1


def test_an_unknown_speaker_is_not_taken_for_the_user(replay):
    narrated = OPENAI | {"messages": [ASKED, {"role": "narrator", "content": "Later"}, DONE]}

    assert "in an unknown form" in replay.refusal(lines(narrated))


def test_a_call_that_the_provider_ran_is_not_taken_for_no_tool(replay):
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    reply = {"role": "assistant", "content": [search, {"type": "text", "text": "No."}]}

    replay(lines(OPENAI | {"messages": [ASKED, reply]}))

    assert replay.rows[0].called == ("web_search",)


def test_report_points_to_replay(replay, cli):
    replay.arguments(lines(OPENAI))

    assert "runnerup replay" in cli.refusal("report", replay.traces)
