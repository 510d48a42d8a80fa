import errno
import json
import os
import socket
import threading
from importlib import metadata

import pytest

from runnerup.cli import main
from tests.support.loopback import Response


@pytest.fixture
def doctor(decisions, monkeypatch, capsys):
    decisions.answer({"get_weather": 0.9}, confidence=0.85)
    hosted = {"MODEL": "typesafe:jev-latest", "BASE_URL": decisions.url, "TIMEOUT": "20"}

    def run(*arguments, **variables):
        for name, value in ({f"RUNNERUP_{k}": v for k, v in hosted.items()} | variables).items():
            monkeypatch.setenv(name, str(value))
        status = main(["doctor", *arguments])
        output = capsys.readouterr()
        if not arguments:
            return output.out + output.err
        found = json.loads(output.out)
        assert status == (0 if found["ok"] else 1)
        return found

    return run


def problems(found):
    return [finding["message"] for finding in found["findings"] if finding["level"] == "problem"]


def test_a_sound_setup(doctor, decisions, otlp, tmp_path):
    log = tmp_path / "new" / "log.jsonl"

    found = doctor(
        "--json",
        RUNNERUP_LOG=log,
        RUNNERUP_CAPTURE_CONTENT="log",
        OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url,
    )

    assert (found["ok"], found["findings"], log.parent.exists()) == (True, [], False)
    assert (found["trial"]["choice"], len(decisions.requests)) == ("get_weather", 1)
    assert found["settings"]["RUNNERUP_MODEL"] == "typesafe:jev-latest"
    langchain = found["frameworks"][0]
    assert (langchain["version"], langchain["supported"]) == (metadata.version("langchain-core"), 1)
    goes = found["text_goes_to"]
    assert goes["decision_model"].endswith(f"{decisions.url}/systemone")
    assert ["no conversation text" in goes[place] for place in ("spans", "log")] == [True, False]
    assert "No problem found" in doctor()


@pytest.mark.parametrize(
    ("variable", "value", "explanation"),
    [
        ("RUNNERUP_MODE", "off", "RUNNERUP_MODE is off"),
        ("RUNNERUP_MOED", "gate", "did you mean RUNNERUP_MODE"),
        ("RUNNERUP_SAMPLE_RATE", "0", "RUNNERUP_SAMPLE_RATE is 0"),
        ("RUNNERUP_LOG", f"{__file__}/log", "cannot be written"),
        ("RUNNERUP_MODEL", "python:nowhere:model", "no module nowhere"),
        ("RUNNERUP_MODEL", f"python:{__name__}:leaky", f"raised KeyError (at {__file__}:"),
        ("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", "redis,runnerup", "switches runnerup off"),
        ("OTEL_SDK_DISABLED", "TRUE", "OTEL_SDK_DISABLED"),
        ("OTEL_TRACES_SAMPLER", "always_off", "a trace that it drops"),
    ],
)
def test_why_there_are_no_decisions(variable, value, explanation, doctor):
    found = doctor("--json", **{variable: value})

    (problem,) = problems(found)
    assert (explanation in problem, found["ok"], "s3cret" in problem) == (True, False, False)


def leaky(step):
    print("Loading")
    raise KeyError("s3cret")


def test_a_backend_that_is_not_running(doctor):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{not_listening.getsockname()[1]}"

        found = doctor("--json", OTEL_EXPORTER_OTLP_ENDPOINT=endpoint)

    assert problems(found) == [f"Nothing answers at the OTLP endpoint {endpoint}."]


@pytest.mark.parametrize(
    ("installed", "explanation"), [({}, "No supported"), ({"langchain-core": "0.2"}, "too old")]
)
def test_no_framework_or_an_old_one(installed, explanation, doctor, monkeypatch):
    def version(name):
        if name not in installed:
            raise metadata.PackageNotFoundError(name)
        return installed[name]

    monkeypatch.setattr(metadata, "version", version)

    (problem,) = problems(doctor("--json"))
    assert explanation in problem


def test_no_key_is_shown(doctor, decisions, otlp):
    decisions.handler = lambda request: Response(request.headers, 401)
    secrets = {
        "RUNNERUP_API_KEY": "s3cret",
        "RUNNERUP_APIKEY": "s3cret",
        "RUNNERUP_BASE_URL": decisions.url.replace("//", "//me:s3cret@") + "/v1?key=s3cret",
        "OTEL_EXPORTER_OTLP_ENDPOINT": otlp.url.replace("//", "//me:s3cret@"),
    }

    shown = doctor(**secrets) + str(doctor("--json", **secrets))

    assert ("status 401; check the API key" in shown, "s3cret" in shown) == (True, False)
    assert decisions.requests[0].path == "/v1/systemone?key=s3cret"


RELEASED = threading.Event()


def hanging(step):
    RELEASED.wait(60)
    raise ValueError


def test_a_model_that_never_answers(doctor, monkeypatch):
    monkeypatch.setattr("runnerup.doctor.trials._GRACE_SECONDS", 0)

    found = doctor("--json", RUNNERUP_MODEL=f"python:{__name__}:hanging", RUNNERUP_TIMEOUT=0.01)
    RELEASED.set()

    assert "no decision came in time" in found["trial"]["error"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_a_log_on_a_device_that_is_full(doctor):
    (problem,) = problems(doctor("--json", RUNNERUP_LOG="/dev/full"))

    assert "No space left" in problem


@pytest.mark.parametrize("exists", [False, True])
def test_a_log_on_a_disk_that_is_full(exists, doctor, tmp_path, monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    log = tmp_path / "log.jsonl"
    if exists:
        log.write_text("kept")
    monkeypatch.setattr(os, "fsync", refuse)

    (problem,) = problems(doctor("--json", RUNNERUP_LOG=log))

    assert "No space left" in problem
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"] * exists


def test_a_framework_that_we_cannot_see_into_is_named(doctor, tmp_path, monkeypatch):
    (tmp_path / "dspy.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)

    shown = doctor()

    assert "cannot see into dspy" in shown
    assert "runnerup replay" in " ".join(shown.split())
    assert "No problem found" not in shown
    assert "dspy" in doctor("--json")["unseen"]
