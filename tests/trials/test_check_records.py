import json
from pathlib import Path

import pytest

from runnerup.formats.resending import can_resend, made_portable
from runnerup.selection import Message, Step, Tool, ToolCall
from tests.support.shop import RESULT, SECOND_STEP, TOOLS


@pytest.fixture
def check(cli, chat):
    """Six conversations of two steps each: a search, and then an answer."""
    system, answer = {"role": "system", "content": "Help."}, {"role": "assistant", "content": "Ok"}
    lines = [
        [system, {"role": "user", "content": f"mug {n}"}, *SECOND_STEP[1:], answer]
        for n in range(6)
    ]
    Path("runs.jsonl").write_text(
        "".join(json.dumps({"model": "big", "tools": TOOLS, "messages": m}) + "\n" for m in lines)
    )

    def run(*flags, model="chat:small"):
        asked = ("--chat-model", model, "--chat-model-url", f"{chat.url}/v1")
        status = cli("check", "runs.jsonl", *asked, *flags, "--json")
        return status, cli.out and json.loads(cli.out)

    return run


@pytest.mark.parametrize("model", ["chat:small", "anthropic:small", "litellm:openai/small"])
def test_every_step_is_sent_with_its_history(check, cli, chat, model):
    status, found = check(model=model)

    assert (status, found["verdict"], found["flipped"], found["runs"]) == (0, "same", [], 12)
    assert sum(RESULT in request.body.decode() for request in chat.requests) == 6
    assert all(len(request.json["tools"]) == 3 for request in chat.requests)
    assert "in 12 calls, about" in cli.err


def test_new_tools_and_instructions_reach_the_wire_and_are_named(check, chat):
    chat.pick = "shop_buy"
    Path("tools.json").write_text(
        json.dumps([TOOLS[0], {"name": "shop.buy", "description": "Buy"}])
    )
    Path("prompt.txt").write_text("Sell.\n")

    status, found = check("--tools", "tools.json", "--instructions", "prompt.txt")

    assert (status, found["verdict"]) == (1, "changed")
    assert [(f["before"], f["after"]) for f in found["flipped"]] == [("search", "shop.buy")] * 6
    assert {request.json["messages"][0]["content"] for request in chat.requests} == {"Sell."}
    assert [tuple(change.values()) for change in found["setup_changes"]] == [
        ("instructions", "changed", ""),
        ("model", "changed", "big -> small"),
        ("tool", "removed", "buy"),
        ("tool", "removed", "check_orders"),
        ("tool", "added", "shop.buy"),
    ]


@pytest.mark.parametrize(("right", "ending"), [("buy", (0, "better")), ("search", (1, "worse"))])
def test_labels_say_which_way_it_moved(check, chat, right, ending):
    chat.pick = "buy"
    Path("labels.csv").write_text(
        "message,expected\n" + "".join(f"mug {n},{right}\n" for n in range(5))
    )

    check("--labels", "labels.csv", "--markdown", "check.md")
    status, found = check("--labels", "labels.csv", "--markdown", "check.md")

    assert ((status, found["verdict"]), found["cases"]) == (ending, 5)


def test_the_sample_is_bounded(check, chat):
    assert check("--sample", 3)[1]["cases"] == len(chat.requests) == 3


def test_an_outage_gives_no_verdict(check, cli, chat, monkeypatch):
    monkeypatch.setattr("runnerup.support.retrying._PAUSES", ())
    chat.fails_with = 503

    assert check() == (2, "")
    assert "no verdict" in cli.err


def test_results_find_their_calls_with_or_without_ids():
    calls = Message("assistant", "", (ToolCall("a", id="x"), ToolCall("b", id="y"), ToolCall("c")))
    results = [Message("tool", "", tool_call_id=answered) for answered in ("y", "x", "")]
    step = Step((Message("user", "hi"), calls, *results), (Tool("a"),))

    _, called, *answers = made_portable(step)[0].messages

    names = {call.id: call.name for call in called.tool_calls}
    assert [names[answer.tool_call_id] for answer in answers] == ["b", "a", "c"]
    assert can_resend(step)
    assert not can_resend(Step(step.messages[:-1], step.tools))
    assert not can_resend(Step((step.messages[0], Message("assistant"), *results), step.tools))
