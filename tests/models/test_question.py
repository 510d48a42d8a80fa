"""What a hosted model is shown of a long conversation and of many tools."""

from hypothesis import given, settings
from hypothesis import strategies as st

from runnerup.formats.fields import to_json
from runnerup.models.hosted import openai
from runnerup.models.hosted.question import Limits, Question
from runnerup.models.hosted.transcript import transcript
from runnerup.selection import Message, Step, Tool, ToolCall


def calls(*made):
    return Message("assistant", tool_calls=tuple(ToolCall(name, id=id) for name, id in made))


def result(text, id):
    return Message("tool", text, tool_call_id=id)


def test_results_find_their_calls_whatever_the_ids():
    messages = [
        result("orphan", "z"),
        *(calls(("a", "1"), ("b", "2")), result("B", "2"), result("A", "1")),
        *(calls(("c", ""), ("d", "")), result("C", ""), result("D", "")),
        *(calls(("e", "1"), ("lost", "2")), result("E", "1")),
        *(calls(("f", "2")), calls(("g", "2")), result("F", "2"), result("G", "2")),
    ]

    found = {entry.tool: entry.text for entry in transcript(messages, 10_000)}

    assert found == {name: name.upper() for name in "abcdefg"} | {"lost": "(no result)"}


def test_a_long_turn_keeps_the_instructions_the_request_and_the_latest_results():
    messages = [Message("system", "Rules"), Message("user", "Old"), Message("user", "Request")]
    for number in range(100):
        messages += [calls(("search", "1")), result(f"{number} " + "x" * 1000, "1")]

    kept = [entry.text.split()[0] for entry in transcript(messages, 5000)]

    assert kept == ["Rules", "Request", "96", "97", "98", "99"]


texts = st.builds(str.__mul__, st.text('a"\x00文😀\ud800', max_size=3), st.sampled_from([1, 900]))
ids = st.sampled_from(["", "1", "2"])
any_message = st.one_of(
    st.builds(Message, st.sampled_from(["system", "user", "assistant"]), texts),
    st.builds(result, texts, ids),
    st.builds(lambda text, id: Message("assistant", "", (ToolCall("t", text, id),)), texts, ids),
)


@settings(max_examples=50)
@given(st.lists(any_message, max_size=12))
def test_any_conversation_fits_its_budget_in_whole_pairs(messages):
    items = list(openai._items(transcript(messages, 4096)))

    assert items
    assert len(to_json(items).encode()) <= 4096
    asked, answered = (
        [item["call_id"] for item in items if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    assert asked == answered
    assert len(set(asked)) == len(asked)


def test_the_shortlist_holds_the_likely_tools_in_the_callers_order():
    filler = [Tool(f"get_{n}", f"Get the record number {n} of the user") for n in range(100)]
    likely = [
        Tool("cancelOrder"),
        Tool("zzz"),
        Tool("money_back", "Refunds a payment"),
        Tool("天気"),
    ]
    said = (
        Message("system", "Get the record of the user"),
        Message("user", "天気は？"),  # noqa: RUF001
        calls(("zzz", "1")),
        Message("user", "Cancel the orders and refund me"),
    )

    asked = Question.of(Step(said, (*filler, *likely)), Limits(5, 65536))

    assert list(asked.options.values()) == [*(tool.name for tool in likely), None]
