import json
import re
from collections import Counter
from pathlib import Path

import pytest

import runnerup
from runnerup.models.local.fitted_file import read_fitted
from runnerup.records.files.text import Decoder
from runnerup.selection import Message, Step, Tool
from runnerup.teaching.teacher.agents import Agent, agents_in, read_tool_file
from runnerup.teaching.teacher.parsing import Reader
from runnerup.teaching.teacher.writing import writing_requests
from tests.support.chat_models import prompt_of
from tests.support.decisions import span, write_log
from tests.support.kennel import PETS, REQUESTS, TOOLS, talk

SCHEMA = {"type": "object", "properties": {"pet": {"type": "string"}}}
GROOM = Tool("groom", "Wash a dog.", SCHEMA)
READER = Reader(Agent("", (GROOM,)), GROOM, {"groom_dog": "groom", "reply_to_user": None})


def write(request):
    """A teacher that knows the kennel's house words."""
    task = prompt_of(request)[1]
    if "Which action comes next?" in task:
        return '{"actions": ["buy", "search"]}'
    tool = re.search(r'calls? "(\w+)"', task)
    text = REQUESTS.get(tool[1], f"Please {tool[1]} {{}}") if tool else REQUESTS[None]
    said = [text.format(pet) for pet in PETS]
    if '"follow_up"' in task:
        return json.dumps([{"user": "Hi", "assistant": "Hello", "follow_up": said[0]}])
    if '"result"' in task:
        after = {"arguments": {}, "result": {"ok": True}, "next": "reply_to_user"}
        return json.dumps([{"user": said[0], **after}])
    return json.dumps([f"{said[0]} only"] if "mistaken" in task else said)


@pytest.fixture
def command(teacher, encoder_files):
    Path("tools.json").write_text(json.dumps(TOOLS))
    teacher.answer = write
    return ("fit", "tools.json", *teacher.flags, "--output", "kennel.json", "--examples", 10)


def cases_in(path="kennel.cases.jsonl"):
    return list(map(json.loads, Path(path).read_text().splitlines()))


def test_from_a_file_of_tools_to_a_model_that_knows_them(cli, teacher, command):
    result = cli.json(*command)

    assert "in 10 calls" in cli.err
    assert len(teacher.requests) == 10
    kinds = {"opening": 30, "near_miss": 2, "follow_up": 3, "after_result": 2}
    assert Counter(case["kind"] for case in cases_in()) == result["teaching"]["kinds"] == kinds
    assert result["recommendation"] is None
    assert "not accuracy on your traffic" in result["notes"][0]
    assert read_fitted("kennel.json").teacher == "chat:wise"
    asked = talk("Put Toby on the moonlight plan")
    assert runnerup.decide(asked, TOOLS, model="local:kennel.json").choice == "board"


def test_nothing_is_paid_for_twice_and_edited_cases_are_kept(cli, teacher, command):
    teacher.answer = lambda request: 401 if len(teacher.requests) == 4 else write(request)
    assert "status 401" in cli.refusal(*command, "--concurrency", 1)
    assert cli.json(*command)["teaching"]["calls"] == 7
    edited = "".join(f"{json.dumps(case)}\n" for case in cases_in()[1:])
    Path("kennel.cases.jsonl").write_text(edited)

    assert "has been edited" in cli.refusal(*command)
    again = cli.json("fit", "kennel.cases.jsonl", "--output", "kennel.json")

    assert again["after"]["steps"] == 36
    assert again["teacher"] == "chat:wise"
    assert "not accuracy on your traffic" in again["notes"][0]
    assert Path("kennel.cases.jsonl").read_text() == edited
    assert len(teacher.requests) == 11


def test_one_logged_decision_is_enough_and_gives_no_verdict(cli, teacher, command):
    asked = [{"role": "system", "content": "Sell kites."}, {"role": "user", "content": "PRIVATE"}]
    write_log(Path("log"), [span(message=asked)])

    assert cli("fit", "log", *command[2:], "--examples", 4, "--teacher", "anthropic:wise") == 0

    assert "no verdict" in cli.out
    assert "the text of 1 logged step" in cli.err
    assert [b"PRIVATE" in request.body for request in teacher.requests].count(True) == 1
    assert all(b"Sell kites." in request.body for request in teacher.requests)
    (logged,) = (case for case in cases_in() if case["kind"] == "logged")
    assert (logged["messages"], logged["expected"]) == (asked, ["buy", "search"])
    assert Path("kennel.cases.jsonl").stat().st_mode & 0o077 == 0


def test_a_models_labels_name_the_teacher_and_give_no_gate_by_themselves(cli, encoder_files):
    picks = [
        (tool, f"{tool} for {pet} {n}") for tool in ("buy", "cancel") for pet in PETS for n in "ab"
    ]
    write_log(Path("log"), [span(tool, "search", message=text) for tool, text in picks])
    rows = "".join(f"{text},{tool},chat:wise\n" for tool, text in picks)
    Path("labels.csv").write_text(f"message,expected,labeller\n{rows}")

    result = cli.json("fit", "log", "--labels", "labels.csv", "--output", "shop.json")

    assert result["recommendation"]["verdict"] == "need_more_labels"
    assert "also taught" in " ".join(result["recommendation"]["caveats"])


def test_mistakes_are_named_before_anything_is_sent(cli, teacher, command):
    Path("broken.json").write_text('// Ours\n[{"name": "groom", "description": "Wash"}]')
    write_log(Path("log"), [span()])

    assert "add --teacher" in cli.refusal("fit", "tools.json", "--output", "kennel.json")
    assert "needs --teacher" in cli.refusal("fit", "log", "--output", "k.json", "--examples", 5)
    assert "not valid JSON" in cli.refusal("fit", "broken.json", *command[2:])
    assert "RUNNERUP_CAPTURE_CONTENT=log" in cli.refusal("fit", "log", *command[2:])
    assert "named twice" in cli.refusal(*command, "--cases", "tools.json")
    Path("prompt").write_text("Be kind")
    assert "named twice" in cli.refusal(*command, "--instructions", "prompt", "--output", "prompt")
    assert teacher.requests == []


def flat(schema_key):
    return {"name": "groom", "description": "Wash a dog.", schema_key: SCHEMA}


@pytest.mark.parametrize(
    ("stored", "instructions"),
    [
        ([{"type": "function", "function": flat("parameters")}], ""),
        (
            {"instructions": "Be kind", "tools": [{"type": "function", **flat("parameters")}]},
            "Be kind",
        ),
        ({"system": "Be kind", "tools": [flat("input_schema")]}, "Be kind"),
        ({"jsonrpc": "2.0", "id": 1, "result": {"tools": [flat("inputSchema")]}}, ""),
    ],
    ids=["chat completions", "responses", "anthropic", "mcp"],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_of_tools(stored, instructions, encoding, tmp_path):
    (tmp_path / "tools").write_text(json.dumps(stored, indent=2), encoding)

    assert read_tool_file(str(tmp_path / "tools"), Decoder()) == Agent(instructions, (GROOM,))


def test_each_tool_is_written_for_once_and_against_its_closest_rival():
    hello = (Message("user", "Hi"),)
    tools = (GROOM, Tool("pay", "Take a payment"), Tool("bathe", "Wash a cat."))
    agents = agents_in([Step(hello, tools[:2]), Step(hello, tools), Step(hello, tools)])

    prompts = [request.prompt for request in writing_requests(agents, 100)]

    assert len({prompt.content for prompt in prompts}) == len(prompts) == 3 * 8 + 6
    assert len({prompt.instructions for prompt in prompts}) == 1
    near_miss = 'job for "bathe", but for which the assistant should first call "groom"'
    assert any(near_miss in prompt.content for prompt in prompts)


@pytest.mark.parametrize(
    "reply",
    [
        'Here are "two" for you:\n```json\n["Wash Rex", "He is \\"muddy\\"",]\n```',
        '[\n  "Wash Rex"\n  "He is \\"muddy\\""\n  "...",\n  "groom_dog(Rex)",\n  "It was cut o',
        '{"messages": [{"id": 1, "message": "Wash Rex"}, {"message": "He is \\"muddy\\""}]}',
        '{"examples": ["Wash Rex", "He is \\"muddy\\""]}',
        'Certainly:\n1. "Wash Rex"\n2. He is "muddy"',
    ],
    ids=["fenced", "broken and cut off", "objects", "wrapped", "numbered"],
)
def test_openings_are_salvaged(reply):
    said = [case.step.user_text for case in READER.openings(reply)]

    assert said == ["Wash Rex", 'He is "muddy"']


def test_whole_conversations_are_salvaged_from_broken_ones():
    reply = """{"user": "Wash Rex" "arguments": {"user": "ann"}, "result": "Done", "next": "none"}
    {"user": "No result", "next": "groom_dog"}
    {"user": "Invented", "result": "Done", "next": "steal"}
    {"user": "And Pip", "result": [1], "next": "groom_dog",}, {"user": "Cut", "result": "Do"""

    cases = READER.after_results(reply)

    assert [(case.step.user_text, case.expected) for case in cases] == [
        ("Wash Rex", ("(none)",)),
        ("And Pip", ("groom",)),
    ]


def test_words_written_for_two_answers_are_left_out(cli, teacher, command):
    teacher.answer = lambda request: write(request).replace("]", ', "Either"]')

    assert cli(*command, "--examples", 4) == 0

    assert len(cases_in()) == 30
