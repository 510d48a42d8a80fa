"""Each command on the README's path says what comes next, and notices a step done wrong."""

import itertools
import json
import shlex
from pathlib import Path

import pytest

from runnerup.records import inputs
from runnerup.records.traces.containers.otlp import spans_in_line
from runnerup.records.traces.phoenix import Phoenix
from runnerup.telemetry import names
from tests.support.decisions import line, span, write_log


def log_by(model, count=40, *, text=True, asked_for=None, **more):
    """Disagreements, which `labels.csv` settles for the decision model."""
    message = "I would very much like the large red kite from the window, number {}"
    spans = [span(message=message.format(n) if text else None, **more) for n in range(count)]
    for attribute in (each for one in spans for each in one["attributes"]):
        if attribute["key"] == names.MODEL_NAME:
            attribute["value"] = {"stringValue": model}
    for one, (key, value) in itertools.product(spans, (asked_for or {}).items()):
        one["attributes"].append({"key": key, "value": {"stringValue": value}})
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
    assert "Next: add --html report.html and open it, to label 34" in cli.out


def test_a_log_with_no_text_says_how_to_record_it(cli):
    log_by("local", text=False)

    cli("report", "log")

    assert "RUNNERUP_CAPTURE_CONTENT=log" in cli.out
    assert "runnerup fit" not in cli.out


def test_too_little_traffic_says_how_much_more(cli):
    calls = ["search"] * 2 + ["buy"] * 8
    write_log(Path("log"), [span("buy", called, message=f"{n}") for n, called in enumerate(calls)])

    cli("report", "log")

    assert "about 34 disagreements" in cli.out
    assert "about 160 more conversations" in cli.out


@pytest.mark.parametrize("model", ["local", "local:agent.json"])
@pytest.mark.parametrize("text", [True, False])
@pytest.mark.parametrize("more", [(), ("--labels", "labels.csv"), ("--export-labels", "out.csv")])
def test_the_answer_fits_a_screen_and_gives_one_next_step(model, text, more, cli):
    log_by(model, text=text)

    cli("report", "log", *more)

    lines = cli.out.splitlines()
    assert sum(line.startswith("Next: ") for line in lines) == 1
    assert sum(len(line) // 100 + 1 for line in lines) <= 24


def test_phoenix_needs_text_on_the_exported_spans(cli, monkeypatch):
    monkeypatch.setattr(Phoenix, "__init__", lambda self: None)
    monkeypatch.setattr(Phoenix, "spans", lambda *_, **__: spans_in_line(line(span()).encode()))
    monkeypatch.setattr(Phoenix, "spans_by_id", lambda *_: ())
    monkeypatch.setattr(inputs, "read_annotations", lambda *_: ([], {}))

    assert cli("report", "phoenix:shop", "--html", "report.html") == 0

    for said in (cli.out, Path("report.html").read_text(encoding="utf-8")):
        assert "RUNNERUP_CAPTURE_CONTENT=true" in said
        assert "CAPTURE_CONTENT=log" not in said


def test_a_long_message_stays_on_its_row(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    log_by("local", 1)

    cli("report", "log")

    (line,) = (line for line in cli.out.splitlines() if "I would very" in line)
    assert len(line) <= 60


def settings_to_paste(cli):
    advice = cli.json("report", "log", "--labels", "labels.csv")["recommendation"]
    return advice["variables"], " ".join(advice["caveats"])


def test_the_settings_to_paste_name_the_fitted_file(cli, monkeypatch):
    log_by("local:agent.json")
    variables, caveats = settings_to_paste(cli)
    assert variables["RUNNERUP_MODEL"] == "local:agent.json"
    assert "agent.json is not in this folder" in caveats

    Path("agent.json").touch()
    assert settings_to_paste(cli)[0]["RUNNERUP_MODEL"] == f"local:{Path.cwd()}/agent.json"

    monkeypatch.setenv("RUNNERUP_MODEL", "local:models/agent.json")
    assert settings_to_paste(cli)[0]["RUNNERUP_MODEL"] == f"local:{Path.cwd()}/models/agent.json"


@pytest.mark.parametrize("model", ["openai:gpt-6-luna", "chat:qwen3:8b", "python:my.rules:decide"])
def test_the_settings_to_paste_name_the_model_that_was_asked_for(model, cli):
    kind, name = model.split(":", 1)
    log_by(f"{name}-2026-01-01", asked_for={names.SYSTEM: kind, names.REQUEST_MODEL_NAME: name})

    assert settings_to_paste(cli)[0]["RUNNERUP_MODEL"] == model


@pytest.mark.parametrize(("taught", "verdict"), [(38, "need_more_labels"), (4, "gate")])
def test_messages_that_were_taught_do_not_count(taught, verdict, cli):
    messages = log_by("local:agent.json")[:taught]
    cases = [json.dumps({"messages": [{"role": "user", "content": text}]}) for text in messages]
    Path("agent.cases.jsonl").write_text("\n".join(["not JSON", *cases]))

    advice = cli.json("report", "log", "--labels", "labels.csv")["recommendation"]

    assert (advice["verdict"], advice["left_out"]) == (verdict, {"fitted_on": taught})
