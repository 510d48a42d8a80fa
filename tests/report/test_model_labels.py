"""A verdict from a model's labels, and the spot check that decides it."""

import csv
import json
from pathlib import Path

import pytest

from benchmarks.spot_check.run import LABELLERS, simulate
from runnerup.models.local.fitted_file import FittedFile
from runnerup.records.annotations import read_annotations
from runnerup.records.labels.matching import Matched, ModelLabel, match_labels
from runnerup.records.labels.reading import Label
from runnerup.report.stats import binomial_cdf
from runnerup.report.verdict.evidence import LEVEL
from runnerup.report.verdict.recommendation import recommend
from runnerup.report.verdict.spot_check import MOST_LABELS, sequential_p_value
from runnerup.report.verdict.units import choose_units
from runnerup.settings import Settings
from runnerup.settings.model_kinds import ModelSpec
from tests.support.decisions import row, span, write_log
from tests.support.loopback import LoopbackServer, Response

MODEL = "chat:gpt-4.1"
WIN, LOSS, ABSTAIN = ("buy",), ("search",), ()


def advise(by_model, by_person=(), *, labeller=MODEL, **attributes):
    """Both label the same disagreements, in the verdict's order. `None` skips one."""
    rows = [row(confidence=0.99, **attributes) for _ in by_model]
    asked, labels = choose_units(rows, Settings()).to_label, Matched()
    for who, given in ((labeller, by_model), ("", by_person)):
        for one, tools in zip(asked, given, strict=False):
            if tools is not None:
                labels.add(one.span_id, tools, who)
    return recommend(rows, labels.expected, Settings(), by_model=labels.by_model)


def test_a_models_labels_alone_never_say_gate():
    advice = advise([WIN] * 200)
    assert (advice.verdict, advice.threshold, advice.variables) == ("need_more_labels", None, {})
    assert advice.headline == "A model's labels favour forcing at 0.95: spot-check 10 to confirm it"
    assert advice.caveats == ["This rests on 200 labels that a model wrote."]


@pytest.mark.parametrize(
    ("checks", "verdict", "status"),
    [
        ([WIN] * 6, "need_more_labels", "open"),
        ([WIN] * 7, "gate", "confirmed"),
        ([LOSS] + [WIN] * 8, "need_more_labels", "open"),
        ([LOSS] + [WIN] * 9, "gate", "confirmed"),
        ([WIN, None] + [WIN] * 20, "need_more_labels", "open"),
        ([WIN, LOSS] * 5, "need_more_labels", "contradicted"),
        ([LOSS] * 20, "do_not_gate", "contradicted"),
    ],
)
def test_the_spot_check_decides(checks, verdict, status):
    advice = advise([WIN] * 200, checks)
    assert (advice.verdict, advice.spot_check.status) == (verdict, status)


def test_a_contradicted_labellers_labels_are_set_aside():
    advice = advise([WIN] * 200, [WIN, LOSS] * 5)
    assert advice.trials[0].labelled == 10
    assert "sets aside its 190 labels" in advice.caveats[0]


def test_a_labeller_that_sides_with_the_chat_model_is_overruled_too():
    unchecked, checked = advise([LOSS] * 200), advise([LOSS] * 200, [WIN] * 10)
    assert (unchecked.verdict, len(unchecked.spot_check.to_label)) == ("do_not_gate", 10)
    assert unchecked.caveats == ["This rests on 200 labels that a model wrote."]
    assert (checked.verdict, checked.spot_check.status) == ("gate", "contradicted")


def test_a_models_labels_do_not_take_away_a_persons_verdict():
    assert advise([None] * 50 + [LOSS] * 200, [WIN] * 50).verdict == "gate"
    assert advise([WIN] * 8, [WIN] * 8).spot_check is None


def test_abstentions_are_checked_too_and_are_no_gap_in_the_order():
    advice = advise([ABSTAIN, WIN] * 50, [WIN] * 7)
    assert advice.verdict == "gate"
    assert not any("exported order" in caveat for caveat in advice.caveats)
    assert advise([ABSTAIN, WIN] * 50, [None, WIN] * 10).spot_check.labelled == 0


def test_agreement_counts_labels_that_share_a_tool():
    advice = advise([WIN, WIN, WIN, ABSTAIN, WIN], [WIN, ("orders", "buy"), LOSS, WIN])
    said = f"{MODEL} wrote 4 labels, and abstained on 1. You agreed with 2 of the 3 you checked."
    assert said in advice.reasons


@pytest.mark.parametrize(
    ("labeller", "chat_model", "also"),
    [
        ("chat:gpt-4.1", "gpt-4.1-2025-04-14", ["chat_model"]),
        ("litellm:openai/GPT-4.1", "gpt-4.1", ["chat_model"]),
        ("anthropic:claude-haiku-4-5", "claude-haiku-4-5@20251001", ["chat_model"]),
        ("chat:qwen3:8b", "qwen3:8b", ["chat_model"]),
        ("chat:qwen3:8b", "llama3:8b", []),
        ("chat:gpt-4.1", "gpt-4.1-mini", []),
        ("chat:decider", "gpt-4.1", ["decision_model"]),
    ],
)
def test_a_labeller_with_another_part_gets_a_warning(labeller, chat_model, also):
    advice = advise([WIN], labeller=labeller, chat_model=chat_model)
    assert advice.labellers[0].also == also
    assert advice.caveats[0].startswith("The labeller") == bool(also)


@pytest.mark.parametrize("folder", [".", "models"])
def test_a_labeller_that_taught_the_fitted_model_gets_a_warning(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / folder / "shop.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(FittedFile(True, {}, [], False, b"", teacher=MODEL).dumps())
    settings = Settings() if folder == "." else Settings(model=ModelSpec("local", str(path)))
    one = row()
    one.model = "local:shop.json"

    def caveats(labeller):
        by_model = {one.span_id: ModelLabel(labeller, WIN)}
        return " ".join(recommend([one], {one.span_id: WIN}, settings, by_model=by_model).caveats)

    assert "also taught the decision model" in caveats(MODEL)
    assert "also taught" not in caveats("chat:another")


def test_an_llms_annotation_in_phoenix_is_a_models_label(monkeypatch):
    def annotation(span_id, label, kind):
        named = {"name": "expected", "annotator_kind": kind, "updated_at": kind}
        return named | {"span_id": span_id, "result": {"label": label}}

    pytest.importorskip("phoenix.client")
    rows = [row(), row()]
    both, alone = (one.span_id for one in rows)
    found = [annotation(both, "search|orders", "HUMAN"), annotation(both, "buy", "LLM")]
    found.append(annotation(alone, "buy", "CODE"))
    with LoopbackServer() as server:
        projects = [{"name": "shop", "id": "1"}]
        server.respond = lambda sent: Response(
            {"data": found if "annotations" in sent.path else projects, "next_cursor": None}
        )
        monkeypatch.setenv("PHOENIX_ENDPOINT", server.url)
        labels, _ = read_annotations({"shop": [both, alone]}, lambda _: None)

    matched = match_labels(labels, rows)
    assert matched.by_person == {both: ("search", "orders")}
    assert matched.by_model.keys() == {both, alone}


@pytest.mark.parametrize("order", [1, -1])
def test_a_person_outranks_a_model_whatever_the_key_or_the_order(order):
    one = row(message="Hi")
    labels = [
        Label(expected="", span_id=one.span_id, labeller="chat:unsure"),
        Label(expected="buy", span_id=one.span_id, labeller=MODEL),
        Label(expected="search", message="Hi"),
    ]
    matched = match_labels(labels[::order], [one])
    assert matched.expected == {one.span_id: LOSS}
    assert matched.by_model == {one.span_id: ModelLabel(MODEL, WIN, checked=True)}


def test_with_a_look_after_every_label_a_fair_coin_passes_under_5_percent_of_the_time():
    chances, passed = {0: 1.0}, 0.0  # Of each count of wins, on paths that have not passed.
    for tosses in range(1, 301):
        chances = {w: (chances.get(w, 0) + chances.get(w - 1, 0)) / 2 for w in range(tosses + 1)}
        for wins in [w for w in chances if sequential_p_value(w, tosses - w) <= 0.05]:
            passed += chances.pop(wins)
    assert 0.03 < passed < 0.05


def test_within_a_spot_check_the_usual_test_is_never_the_quicker():
    for count in range(MOST_LABELS + 1):
        for losses in (n for n in range(count + 1) if binomial_cdf(n, count) <= LEVEL):
            assert sequential_p_value(count - losses, losses) <= 0.05


@pytest.mark.parametrize("name", ["Always sides with it", "Sides with it on 50%"])
def test_a_biased_labeller_gates_falsely_in_at_most_5_percent_of_trials(name):
    endings = [simulate(seed, LABELLERS[name], 60, 0.5) for seed in range(120)]
    assert sum(ending.would_gate_unchecked for ending in endings) > 90
    assert sum(ending.gates for ending in endings) <= 6
    assert max(ending.labels for ending in endings) <= MOST_LABELS


def test_a_real_gain_is_confirmed_with_few_labels():
    endings = [simulate(seed, LABELLERS["Guesses on 15%"], 100, 0.9) for seed in range(30)]
    assert sum(ending.gates for ending in endings) >= 28
    assert sorted(ending.labels for ending in endings)[15] <= 20


@pytest.fixture
def labelled_log(cli):
    spans = [span("buy", "search", 0.9, message=f"request {n}") for n in range(40)]
    write_log(Path("log"), spans)
    labels = [f"{each['spanId']},buy|orders,{MODEL}" for each in spans]
    Path("model.csv").write_text("\n".join(["span_id,expected,Labeller", *labels]))
    return ["log", "--labels", "model.csv"]


def test_from_a_models_labels_through_the_spot_check_to_a_threshold(cli, labelled_log):
    assert cli("report", *labelled_log, "--export-spot-check", "check.csv") == 0
    assert "spot-check 10 to confirm it" in cli.out
    blank = Path("check.csv").read_text(encoding="utf-8-sig")
    assert MODEL not in blank
    assert "orders" not in blank
    header, *rows = csv.reader(blank.splitlines())
    with Path("check.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *(["buy", *cells[1:]] for cells in rows)])

    advice = cli.json("report", *labelled_log, "--labels", "check.csv")["recommendation"]

    assert (advice["verdict"], advice["threshold"]) == ("gate", 0.9)
    assert advice["labellers"] == [
        {"name": MODEL, "labels": 40, "abstained": 0, "checked": 10, "agreed": 10, "also": []}
    ]


def test_a_spot_check_needs_a_models_labels(cli, labelled_log):
    assert cli("report", "log", "--export-spot-check", "check.csv") == 2
    assert "nothing to spot-check" in cli.err
    assert not Path("check.csv").exists()


def test_grades_do_not_pass_a_models_labels_off_as_a_persons(cli, labelled_log):
    assert cli("grade", *labelled_log, "--output", "grades") == 0

    stored = json.loads(Path("grades").read_text().splitlines()[0])
    advice = cli.json("report", "log", "--grades", "grades")["recommendation"]

    assert (stored["expected"], stored["labeller"]) == (["buy", "orders"], MODEL)
    assert (advice["verdict"], advice["spot_check"]["status"]) == ("need_more_labels", "open")


def sign(labeller):
    Path("model.csv").write_text(Path("model.csv").read_text().replace(MODEL, labeller), "utf-8")


@pytest.mark.parametrize("name", ["Alice", "Anne-Marie O'Neil", "me", "山田"])
def test_a_person_may_sign_their_labels(cli, labelled_log, name):
    sign(name)

    advice = cli.json("report", *labelled_log)["recommendation"]

    assert (advice["verdict"], advice["labellers"]) == ("gate", [])
    assert f"{name} was taken for a person" in " ".join(cli.err.split())


@pytest.mark.parametrize("name", ["chat:wise", "litellm:mistral/mistral-large", "gpt-4.1", "o3"])
def test_a_models_name_is_not_taken_for_a_persons(cli, labelled_log, name):
    sign(name)

    advice = cli.json("report", *labelled_log)["recommendation"]

    assert advice["verdict"] == "need_more_labels"
    assert advice["labellers"][0]["name"] == name
    assert ("taken for a model" in cli.err) == (":" not in name)


def test_the_report_says_how_to_sign_as_a_person_whose_name_has_a_digit(cli, labelled_log):
    sign("jsmith2")
    found = cli.json("report", *labelled_log)
    assert "jsmith2 was taken for a model" in str(found["warnings"])
    assert found["recommendation"]["verdict"] == "need_more_labels"

    Path("model.csv").write_text(Path("model.csv").read_text().replace("jsm", "person:jsm"))
    found = cli.json("report", *labelled_log)
    assert found["recommendation"]["labellers"] == []
    assert "taken for" not in cli.err


def test_a_row_that_a_person_signed_and_left_empty_is_no_label(cli, labelled_log):
    Path("mine.csv").write_text("message,expected,labeller\nrequest 1,,Alice\nrequest 2,buy,Alice")
    assert cli.json("report", "log", "--labels", "mine.csv")["labels"] == 1
