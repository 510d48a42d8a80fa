import pytest

import runnerup
from runnerup.settings import Settings, load_settings, read_settings
from runnerup.settings.model_kinds import LOCAL, ModelSpec


def test_spaces_case_and_empty_values(monkeypatch):
    for name, value in {
        "MODE": " Gate ",
        "THRESHOLD": "  ",
        "MODEL": "OpenAI:GPT-6-luna",
        "NEVER_FORCE": "buy_*, cancel ,",
        "FORCE_NO_TOOL": "TRUE",
        "CAPTURE_CONTENT": "Log",
    }.items():
        monkeypatch.setenv(f"RUNNERUP_{name}", value)

    expected = Settings(
        mode="gate",
        model=ModelSpec("openai", "GPT-6-luna"),
        never_force=("buy_*", "cancel"),
        force_no_tool=True,
        capture_content="log",
    )
    assert read_settings() == (expected, [])


def test_a_keyword_wins_even_over_a_bad_variable(monkeypatch):
    monkeypatch.setenv("RUNNERUP_THRESHOLD", "high")

    assert read_settings(mode="gate", threshold=0.9) == (Settings(mode="gate", threshold=0.9), [])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("THRESHOLD", "70"),
        ("THRESHOLD", "nan"),
        ("TIMEOUT", "0"),
        ("MODEL", "gpt-6-luna"),
        ("MODEL", "python:module"),
        ("CAPTURE_CONTENT", "always"),
        ("GATE_STEPS", "2"),
    ],
)
def test_a_bad_variable_warns_once_and_stops_the_gate(name, value, monkeypatch, caplog):
    monkeypatch.setenv("RUNNERUP_MODE", "force")
    monkeypatch.setenv(f"RUNNERUP_{name}", value)

    assert load_settings() == load_settings() == Settings()

    (warning,) = caplog.messages
    assert f"RUNNERUP_{name}={value!r} is not valid; use " in warning


def test_a_bad_address_sends_nothing_to_the_public_one(monkeypatch):
    monkeypatch.setenv("RUNNERUP_MODEL", "openai:gpt-6-luna")
    monkeypatch.setenv("RUNNERUP_BASE_URL", "me:secret@localhost:8000")

    settings, (problem,) = read_settings()

    assert settings.model == LOCAL
    assert "secret" not in problem


def test_an_unknown_variable_gets_a_suggestion(monkeypatch):
    monkeypatch.setenv("RUNNERUP_TRESHOLD", "0.9")

    assert "did you mean RUNNERUP_THRESHOLD?" in read_settings()[1][0]


@pytest.mark.parametrize("keywords", [{"mode": "gated"}, {"treshold": 0.5}, {"rollout": True}])
@pytest.mark.parametrize("function", [runnerup.instrument, runnerup.override])
def test_a_bad_keyword_raises(function, keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        function(**keywords)


@pytest.mark.parametrize(
    ("variables", "keywords", "key"),
    [
        ({"MODEL": "openai:a"}, {"model": "anthropic:b"}, None),
        ({"MODEL": "litellm:groq/a"}, {"model": "litellm:xai/b"}, None),
        ({"MODEL": "openai:a"}, {"model": "anthropic:b", "api_key": "given"}, "given"),
        ({"MODEL": "openai:a"}, {"model": "openai:b"}, "set"),
        ({"MODEL": "openai:a", "BASE_URL": "http://localhost:1"}, {"model": "chat:b"}, "set"),
        ({"MODEL": "local"}, {"model": "anthropic:b"}, "set"),
        ({}, {"model": "anthropic:b"}, "set"),
    ],
)
def test_a_model_named_by_keyword_does_not_get_another_providers_key(
    variables, keywords, key, monkeypatch
):
    for name, value in {**variables, "API_KEY": "set"}.items():
        monkeypatch.setenv(f"RUNNERUP_{name}", value)

    assert read_settings(**keywords)[0].api_key == key


def test_a_relative_path_with_no_working_directory_is_a_bad_variable(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("RUNNERUP_LOG", "log.jsonl")
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()

    runnerup.instrument()

    assert "RUNNERUP_LOG='log.jsonl' is not valid" in caplog.text
