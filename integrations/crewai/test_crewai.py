from pathlib import Path

from integrations.support.environments import prepare
from tests.support.programs import logged_spans
from tests.support.shop import MESSAGE
from tests.support.wires import FREE


def test_an_unmodified_crew_is_gated_once_and_then_answers(chat, decisions, tmp_path):
    environment = prepare("crewai", "--editable", ".", "crewai")

    done = environment.run(
        *("runnerup", "run", "python", Path(__file__).with_name("crew.py"), MESSAGE),
        input="",
        cwd=tmp_path,
        HOME=tmp_path,
        CREWAI_DISABLE_TELEMETRY="true",
        CREWAI_DISABLE_TRACKING="true",
        CREWAI_DISABLE_VERSION_CHECK="true",
        CREWAI_TESTING="true",  # Else a first run collects a trace and offers to upload it.
        CREWAI_TRACING_ENABLED="false",
        ANONYMIZED_TELEMETRY="false",
        OPENAI_BASE_URL=chat.url,
        OPENAI_API_KEY="test",
        RUNNERUP_MODE="gate",
        RUNNERUP_MODEL="openai:gpt-6-luna",
        RUNNERUP_BASE_URL=decisions.url,
        RUNNERUP_TIMEOUT=20,
        RUNNERUP_LOG=tmp_path / "log",
    )

    assert (done.returncode, "Happy to help." in done.stdout) == (0, True), done.stderr
    assert chat.choices == ["buy", FREE]
    assert chat.requests[-1].json["messages"][-1]["content"] == "Bought: mug"
    names = ("framework", "step", "outcome", "called")
    assert [
        [span["attributes"][f"tool_selection.{name}"] for name in names]
        for span in logged_spans(tmp_path / "log")
    ] == [["openai", 0, "forced", ["buy"]], ["openai", 1, "blocked", ["(none)"]]]
