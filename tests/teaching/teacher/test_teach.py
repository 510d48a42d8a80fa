import json
import re
from collections import Counter
from pathlib import Path

import pytest

import runnerup
from runnerup.cli.terminal import FRONTEND
from runnerup.models.local.fitted_file import read_fitted
from runnerup.records.files.text import Decoder
from runnerup.selection import Message, Step, Tool
from runnerup.teaching.asking.chat import OfflineChat
from runnerup.teaching.asking.replies import ReplyFile
from runnerup.teaching.fitting.case_file import read_case_file
from runnerup.teaching.teacher.agents import Agent, agents_in, read_tool_file
from runnerup.teaching.teacher.cases import Case, without_repeats, write_cases
from runnerup.teaching.teacher.parsing import read_cases
from runnerup.teaching.teacher.teacher import Teacher
from runnerup.teaching.teacher.writing import writing_requests
from tests.support.chat_models import completion, prompt_of
from tests.support.decisions import span, write_log
from tests.support.kennel import PETS, REQUESTS, TOOLS, talk
from tests.support.loopback import Response

SCHEMA = {"type": "object", "properties": {"pet": {"type": "string"}}}
GROOM = Tool("groom", "Wash a dog.", SCHEMA)
OPTIONS = {"groom_dog": "groom", "reply_to_user": None}


def write(request):
    """A teacher that knows the kennel's house words."""
    task = prompt_of(request)[1]
    if "Which action comes next?" in task:
        return '{"actions": ["buy", "search"]}'
    action = re.search(r'The action is (?:\{"name": )?"(\w+)"', task)[1]
    text = REQUESTS[None] if action == "reply_to_user" else REQUESTS.get(action, action + " {}")
    said = [text.format(pet) for pet in PETS]
    examples = [{"user": each, "next": [action]} for each in said]
    examples.append({"user": "Hi", "assistant": "Hello", "follow_up": said[0], "next": [action]})
    examples.append({"user": said[0], "result": {"ok": True}, "next": ["reply_to_user"]})
    return "\n".join(map(json.dumps, examples))


@pytest.fixture
def command(teacher, encoder_files):
    Path("tools.json").write_text(json.dumps(TOOLS))
    teacher.answer = write
    return ("fit", "tools.json", *teacher.flags, "--output", "kennel.json", "--examples", 10)


def lines_in(path="kennel.cases.jsonl"):
    return list(map(json.loads, Path(path).read_text().splitlines()))


def cases_in():
    return [line for line in lines_in() if "messages" in line]


def test_from_a_file_of_tools_to_a_model_that_knows_them(cli, teacher, command):
    assert cli(*command) == 0

    sent = sum(len(text) for request in teacher.requests for text in prompt_of(request))
    said = re.search(r"in 3 calls, about ([\d,]+) input tokens", cli.err)
    assert sent / 5 < int(said[1].replace(",", "")) < sent / 3
    assert len(teacher.requests) == 3
    kinds = {"opening": 30, "follow_up": 3, "after_result": 2}
    assert Counter(case["kind"] for case in cases_in()) == kinds
    assert Path("kennel.cases.jsonl").read_text().count("Wash and trim a dog.") == 1
    assert "%" not in cli.out
    assert "says nothing of accuracy on your traffic" in " ".join(cli.out.split())
    assert read_fitted("kennel.json").teacher == "chat:wise"
    asked = talk("Put Toby on the moonlight plan")
    assert runnerup.decide(asked, TOOLS, model="local:kennel.json").choice == "board"


def test_nothing_is_paid_for_twice_and_edited_cases_are_kept(cli, teacher, command):
    teacher.answer = lambda request: 401 if len(teacher.requests) == 2 else write(request)
    assert "status 401" in cli.refusal(*command, "--concurrency", 1)
    assert cli.json(*command)["teaching"]["calls"] == 2
    edited = "".join(f"{json.dumps(line)}\n" for line in lines_in()[:-1])
    Path("kennel.cases.jsonl").write_text(edited)

    assert "has been edited" in cli.refusal(*command)
    again = cli.json("fit", "kennel.cases.jsonl", "--output", "kennel.json")

    assert (again["steps"], again["tested_on"], again["teacher"]) == (34, "invented", "chat:wise")
    assert Path("kennel.cases.jsonl").read_text() == edited
    assert len(teacher.requests) == 4


def test_one_logged_decision_is_enough_and_gives_no_verdict(cli, teacher, command):
    asked = [{"role": "system", "content": "Sell kites."}, {"role": "user", "content": "PRIVATE"}]
    write_log(Path("log"), [span(message=asked)])

    assert cli("fit", "log", *command[2:], "--teacher", "anthropic:wise") == 0

    assert "no verdict" in cli.out
    assert "the text of 1 logged step" in cli.err
    assert [b"PRIVATE" in request.body for request in teacher.requests].count(True) == 1
    assert all(b"Sell kites." in request.body for request in teacher.requests)
    (logged,) = (e for e in read_case_file("kennel.cases.jsonl", Decoder()) if not e.is_invented)
    assert [message.content for message in logged.step.messages] == ["Sell kites.", "PRIVATE"]
    assert logged.right == ("buy", "search")
    assert Path("kennel.cases.jsonl").stat().st_mode & 0o077 == 0


def test_examples_lost_to_a_limit_on_tokens_are_mentioned(cli, teacher, command):
    def cut_off(request):
        body = completion(write(request)[:200])
        body["choices"][0]["finish_reason"] = "length"
        return Response(body)

    teacher.answer = cut_off

    assert "cut off 3 answers" in cli.json(*command)["warnings"][0]


def test_real_steps_alone_measure_a_fit_once_there_are_enough(cli, teacher, command):
    write_log(Path("log"), [span(message=f"A kite for {n} pounds") for n in range(30)])

    assert cli("fit", "log", *command[2:]) == 0

    assert "On 30 held-out steps" in cli.out
    assert "Same as teacher" in cli.out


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


def test_each_tool_is_written_for_once_with_the_same_instructions():
    hello = (Message("user", "Hi"),)
    tools = (GROOM, Tool("pay", "Take a payment"), Tool("get_price", "Show a price."))
    agents = agents_in([Step(hello, tools[:2]), Step(hello, tools), Step(hello, tools)])

    prompts = [request.prompt for request in writing_requests(agents, 90)]

    assert len({prompt.content for prompt in prompts}) == len(prompts) == 4 * 3
    assert len({prompt.instructions for prompt in prompts}) == 1
    negations = [re.findall(r"Write (\d+) in much the same", p.content) for p in prompts[::3]]
    assert negations == [["10"], ["10"], ["3"], []]


def test_every_whole_example_counts_however_it_is_wrapped():
    reply = """Here {are} some: ```json
    {"examples": [{"user": "Wash Rex", "arguments": {"user": "a"}, "result": [1], "next": "none"},
    {"user": "...", "next": ["groom_dog"]}
    {"user": "Invented", "next": ["groom_dog", "steal"]}
    {"user": "Unsure", "next": []}
    {"user": "Hi", "assistant": "No follow-up", "next": ["groom_dog"]}
    {"user": "run groom_dog", "next": ["Groom_Dog", "reply_to_user"]}, {"user": "Cut", "next": ["""

    cases = read_cases(Agent("", (GROOM,)), GROOM, OPTIONS, reply)

    assert [(case.kind, case.step.user_text, case.expected) for case in cases] == [
        ("after_result", "Wash Rex", ("(none)",)),
        ("opening", "run groom_dog", ("groom", "(none)")),
    ]


def test_words_written_for_two_answers_are_left_out():
    def case(text, *expected):
        return Case(Agent("", (GROOM,)).step(Message("user", text)), expected, "opening")

    written = [case("Either", "groom"), case("either ", "(none)"), *[case("Wash", "groom")] * 2]

    assert without_repeats(written) == [case("Wash", "groom")]


def test_cases_of_several_agents_come_back_as_they_were_written(tmp_path):
    pay, hello = Tool("pay", "Take a payment"), Message("user", "Hi")
    agents = [Agent("9:00", (GROOM,)), Agent("", (GROOM,)), Agent("9:01", (GROOM,))]
    steps = [agent.step(hello) for agent in (*agents, Agent("9:01", (pay,)))]
    path, chat = str(tmp_path / "cases"), OfflineChat("teacher", "wise", "http://127.0.0.1:1")
    with ReplyFile(path, chat) as replies:
        cases = [Case(step, ("(none)",), "logged") for step in steps]
        write_cases(path, cases, Teacher(chat, replies, 1, FRONTEND))
    with Path(path).open("a") as file:
        file.write(json.dumps({"messages": talk("Mine"), "tools": TOOLS, "expected": None}))

    *written, added = (example.step for example in read_case_file(path, Decoder()))

    assert written == steps
    assert (len(added.messages), len(added.tools)) == (1, 2)
    assert sum("tools" in line for line in lines_in(path)) == 3
