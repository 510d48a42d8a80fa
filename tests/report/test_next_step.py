"""Each command on the README's path says what comes next, and notices a step done wrong."""

import json
import shlex
from pathlib import Path

import pytest

from runnerup.telemetry import names
from tests.support.decisions import span, write_log


def log_by(model, count=40, *, text=True, **more):
    """Disagreements, which `labels.csv` settles for the decision model."""
    message = "I would very much like the large red kite from the window, number {}"
    spans = [span(message=message.format(n) if text else None, **more) for n in range(count)]
    for attribute in (each for one in spans for each in one["attributes"]):
        if attribute["key"] == names.MODEL_NAME:
            attribute["value"] = {"stringValue": model}
    write_log(Path("log"), spans)
    rows = "".join(f"{one['spanId']},buy\n" for one in spans)
    Path("labels.csv").write_text(f"span_id,expected\n{rows}")
    return [message.format(n) for n in range(count)]


def test_an_unfitted_model_is_sent_to_its_teacher(cli):
    log_by("local")
    cli("report", "log", "--setup", "aaaa")
    words = shlex.split(cli.out.splitlines()[-1])
    assert words[:6] == ["runnerup", "fit", "log", "--setup", "aaaa", "--teacher"]

    log_by("local:agent.json")
    cli("report", "log")
    assert "runnerup fit" not in cli.out
    assert "runnerup label" in cli.out


def test_a_log_with_no_text_says_how_to_record_it(cli):
    log_by("local", text=False)

    cli("report", "log")

    assert "RUNNERUP_CAPTURE_CONTENT=log" in cli.out
    assert "runnerup fit" not in cli.out


def test_too_little_traffic_says_how_much_more(cli):
    write_log(Path("log"), [span(), span(), *(span("buy", "buy") for _ in range(8))])

    cli("report", "log")

    assert "about 34 disagreements" in cli.out
    assert "about 160 more conversations" in cli.out


def test_the_verdict_comes_after_the_tables(cli):
    log_by("local:agent.json")

    cli("report", "log", "--labels", "labels.csv")

    assert cli.out.index("Closest call") < cli.out.index("Gate at")


def test_a_long_message_stays_on_its_row(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    log_by("local", 1)

    cli("report", "log")

    _, row = cli.out[cli.out.index("Least likely") :].split("\n\n")[0].splitlines()
    assert "I would very" in row
    assert len(row) <= 60


def test_the_variables_to_paste_name_the_decision_model(cli, monkeypatch):
    log_by("local:agent.json")
    advice = cli.json("report", "log", "--labels", "labels.csv")["recommendation"]
    assert "Set RUNNERUP_MODEL too: this holds for local:agent.json." in advice["caveats"]

    monkeypatch.setenv("RUNNERUP_MODEL", "local:models/agent.json")
    advice = cli.json("report", "log", "--labels", "labels.csv")["recommendation"]
    assert advice["variables"]["RUNNERUP_MODEL"] == f"local:{Path.cwd()}/models/agent.json"


@pytest.mark.parametrize(("taught", "verdict"), [(38, "need_more_labels"), (4, "gate")])
def test_messages_that_were_taught_do_not_count(taught, verdict, cli):
    messages = log_by("local:agent.json")[:taught]
    cases = [json.dumps({"messages": [{"role": "user", "content": text}]}) for text in messages]
    Path("agent.cases.jsonl").write_text("\n".join(["not JSON", *cases]))

    advice = cli.json("report", "log", "--labels", "labels.csv")["recommendation"]

    assert (advice["verdict"], advice["left_out"]) == (verdict, {"fitted_on": taught})
