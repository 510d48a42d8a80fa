import gzip
import json
import random

import numpy as np
import pytest
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI

import runnerup
from runnerup.records.grades import Grade, Vote
from runnerup.teaching.fitting.descent import minimize
from tests.support import kennel
from tests.support.kennel import PETS, REQUESTS, TOOLS, talk, write_cases
from tests.support.programs import logged_spans

OUTPUT = ("--output", "kennel.json")
SPARKLE = "Give Toby the sparkle package"

pytestmark = pytest.mark.usefixtures("encoder_files")


def chat_picks(name, messages):
    calls = [{"name": name, "args": {}, "id": "1"}] if name else []
    model = FakeMessagesListChatModel(responses=[AIMessage("Woof", tool_calls=calls)])
    model.invoke(messages, tools=TOOLS)


@pytest.fixture
def observe(tmp_path):
    """Logs a chat model that makes the given picks, and returns the log's spans."""

    def observe(picks, capture_content="log"):
        runnerup.instrument(log=tmp_path / "log.jsonl", capture_content=capture_content, timeout=30)
        for name, text in picks:
            chat_picks(name, text)
            assert runnerup.flush(60)
        runnerup.uninstrument()
        return logged_spans(tmp_path / "log.jsonl")

    return observe


RIGHT_PICKS = [(name, text.format(pet)) for pet in PETS for name, text in REQUESTS.items()]


def test_cases_are_learned_and_tested_on_held_out_conversations(cli, tmp_path):
    plain = write_cases(tmp_path / "cases.jsonl", kennel.cases())
    (tmp_path / "cases.gz").write_bytes(gzip.compress(plain.read_bytes()))

    result = cli.json("fit", "cases.gz", *OUTPUT)

    assert result["before"]["accuracy"] < 0.7 < 0.95 < result["after"]["accuracy"]
    assert (result["helped"], result["conversations"], result["after"]["steps"]) == (True, 10, 30)
    assert result["recommendation"] is None


def test_labels_that_can_only_be_memorised_do_not_pass_for_learning(cli, tmp_path):
    draw = random.Random(0)
    rows = [row | {"expected": draw.choice(list(REQUESTS))} for row in kennel.cases()]
    repeated = [row | {"group": f"{row['group']} {copy}"} for row in rows for copy in range(3)]

    result = cli.json("fit", write_cases(tmp_path / "noise.jsonl", repeated), *OUTPUT)

    assert result["after"]["accuracy"] < 0.6
    assert result["after"]["wrongly_forced"] < 0.05


def test_it_unlearns_a_favourite_that_is_never_right(cli, tmp_path):
    misleading = {"board": "Wash and trim {} tonight", None: "{} is such a good dog"}

    result = cli.json("fit", write_cases(tmp_path / "c.jsonl", kennel.cases(misleading)), *OUTPUT)

    assert result["before"]["wrongly_forced"] > 0.3
    assert (result["after"]["accuracy"], result["after"]["wrongly_forced"]) == (1, 0)
    assert "only when not to pick groom" in result["notes"][0]


@pytest.mark.parametrize("before", [(), ("Hi", "Hello!")], ids=["opening", "follow-up"])
def test_fitting_on_requests_alone_does_not_unlearn_a_dont(before, cli, tmp_path):
    rows = kennel.cases(REQUESTS | {"groom": "Wash and trim {}", "board": "Keep {} overnight"})
    rows = [row | {"messages": talk(*before) + row["messages"]} for row in rows]
    cli("fit", write_cases(tmp_path / "c.jsonl", rows), *OUTPUT)

    def is_forced(text):
        decision = runnerup.decide(talk(*before, text), TOOLS, model="local:kennel.json")
        return decision.choice is not None and decision.confidence >= 0.7

    assert is_forced("Wash and trim Toby")
    assert not is_forced("Please don't wash and trim Toby")
    assert not is_forced("I decided not to keep Toby overnight")


def test_rewordings_do_not_make_a_rare_kind_of_step_familiar(cli, tmp_path):
    rows = kennel.cases()
    rows += [row | {"messages": talk("Hi", "Hello!") + row["messages"]} for row in rows[:8]]

    cli("fit", write_cases(tmp_path / "c.jsonl", rows), *OUTPUT)

    assert json.loads((tmp_path / "kennel.json").read_text())["phases"] == ["opening"]


def test_any_of_several_right_tools_will_do(cli, tmp_path):
    rows = kennel.cases()
    rows += [
        row | {"expected": ["board", "groom"], "messages": talk(f"The sparkle package for {pet}")}
        for pet, row in zip(PETS, rows[::3], strict=True)
    ]

    result = cli.json("fit", write_cases(tmp_path / "c.jsonl", rows), *OUTPUT)
    decision = runnerup.decide(
        talk("The sparkle package for Toby"), TOOLS, model="local:kennel.json"
    )

    assert result["after"]["accuracy"] > 0.95
    assert decision.choice == "groom"


def test_it_says_when_fitting_did_not_help(cli, tmp_path):
    obvious = {"groom": "Wash and trim my dog {}", "board": "Keep my dog {} overnight"}

    assert cli("fit", write_cases(tmp_path / "easy.jsonl", kennel.cases(obvious)), *OUTPUT) == 0

    assert "Fitting did not help" in cli.out
    assert "No answer is (none)" in cli.out


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (kennel.cases(pets=["Rex"]), "only 3 conversations"),
        (kennel.cases({"groom": "Wash {}"}), "every step's answer is groom"),
        ([kennel.cases()[0] | {"expected": "grom"}], "line 1: no tool is named 'grom'; did you"),
        ([kennel.cases()[0] | {"messages": "Hi"}], "line 1: `messages` must be"),
        ([kennel.cases()[0] | {"tools": []}], "line 1: `tools` must be"),
        ([{"message": "Hi", "expected": "groom"}], "one named messages"),
    ],
)
def test_bad_cases_are_named_and_an_earlier_file_is_kept(cli, tmp_path, rows, cause):
    (tmp_path / "kennel.json").write_text("earlier")

    assert cause in cli.refusal("fit", write_cases(tmp_path / "bad.jsonl", rows), *OUTPUT)
    assert (tmp_path / "kennel.json").read_text() == "earlier"


def test_it_does_not_write_over_its_source(cli, tmp_path):
    source = write_cases(tmp_path / "cases.jsonl", kennel.cases())

    assert "would be overwritten" in cli.refusal("fit", source, "--output", source)


def test_a_log_with_no_text_names_the_setting(cli, observe):
    observe(RIGHT_PICKS[:1], capture_content="false")

    assert "RUNNERUP_CAPTURE_CONTENT=log" in cli.refusal("fit", "log.jsonl", *OUTPUT)


def test_with_no_labels_it_learns_the_picks_and_a_gate_stays_wary(
    cli, observe, traced, chat, caplog
):
    observe(RIGHT_PICKS)

    assert cli("fit", "log.jsonl", *OUTPUT) == 0
    traced.start(mode="gate", model="local:kennel.json")
    model = ChatOpenAI(model="gpt", base_url=chat.url, api_key="-").bind_tools(TOOLS)
    model.invoke(talk("Hi", "Hello!", "Please wash and trim my dog"))

    assert "shows unusual picks, but cannot justify gating" in cli.out
    assert (traced.only()["choice"], traced.only()["blocked_by"]) == ("groom", "unfitted")
    assert any("kennel.json was fitted on no labels" in message for message in caplog.messages)


def test_grades_teach_the_runs_that_the_judge_approved(cli, observe, tmp_path):
    mistakes = [("board", f"Give {pet} the sparkle package now") for pet in PETS]
    spans = observe(RIGHT_PICKS + mistakes)
    grades = [
        Grade(span_id=span["spanId"], votes=[Vote(number < len(RIGHT_PICKS), "")] * 3).as_json()
        for number, span in enumerate(spans)
    ]

    result = cli.json("fit", "log.jsonl", "--grades", write_cases(tmp_path / "g", grades), *OUTPUT)

    assert (result["labelled"], result["after"]["steps"]) == (True, len(RIGHT_PICKS))
    decision = runnerup.decide(talk(f"{SPARKLE} now"), TOOLS, model="local:kennel.json")
    assert decision.choice == "groom"


def test_labels_on_disagreements_alone_are_joined_by_the_agreements(cli, observe, tmp_path):
    plain = [("board", f"Keep my dog {pet} overnight") for pet in PETS]
    odd = [("groom", f"Give {pet} the sparkle package") for pet in PETS]
    observe(plain + odd)
    labels = [{"message": text, "expected": name} for name, text in odd]

    result = cli.json("fit", "log.jsonl", "--labels", write_cases(tmp_path / "l", labels), *OUTPUT)

    assert "10 steps where both models agreed" in result["notes"][0]
    assert result["after"]["steps"] == len(odd)
    assert result["recommendation"]["verdict"] != "gate"
    stored = json.loads((tmp_path / "kennel.json").read_text())
    assert [tool["name"] for tool in stored["tools"]] == ["board", "groom"]


def test_a_label_that_accepts_the_chat_models_pick_too_is_no_win(
    cli, observe, tmp_path, monkeypatch
):
    monkeypatch.setenv("RUNNERUP_ALLOW_FORCE", "*")
    either = [("board", f"Give {pet} the sparkle package") for pet in PETS]
    plain = [("board", f"Keep my dog {pet} overnight") for pet in PETS]
    plain += [("groom", f"The sparkle package for {pet}, please") for pet in PETS]
    observe(either + plain)
    labels = [{"message": text, "expected": ["groom", "board"]} for _, text in either]
    labels += [{"message": text, "expected": name} for name, text in plain]

    result = cli.json("fit", "log.jsonl", "--labels", write_cases(tmp_path / "l", labels), *OUTPUT)

    widest = result["recommendation"]["trials"][0]
    assert widest["labelled"] > 0
    assert widest["wins"] == 0


def test_labels_that_match_nothing_are_not_taken_for_no_labels(cli, observe, tmp_path):
    observe(RIGHT_PICKS[:1])
    labels = write_cases(tmp_path / "l", [{"message": "Never said", "expected": "groom"}])

    assert "no label or grade" in cli.refusal("fit", "log.jsonl", "--labels", labels, *OUTPUT)


def test_descent_finds_the_floor_of_a_curved_valley():
    def rosenbrock(point):
        x, y = point
        gradient = [-2 * (1 - x) - 400 * x * (y - x * x), 200 * (y - x * x)]
        return (1 - x) ** 2 + 100 * (y - x * x) ** 2, np.array(gradient)

    assert minimize(rosenbrock, np.array([-1.2, 1.0]), 1000) == pytest.approx([1, 1], abs=1e-3)
