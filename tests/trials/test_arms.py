"""The command on real frameworks and clients, against the script's known results."""

import pytest

from runnerup.cli import main
from tests.support.judge import JudgeServer
from tests.trials.script import AGENTS, LINES, passes_any_call

LANGCHAIN = f"{AGENTS}.with_langchain:answer"


def column(report, name):
    return [report["arms"][arm][name] for arm in ("baseline", "force", "gate")]


@pytest.mark.parametrize(
    ("framework", "flags"), [("langchain", ["--concurrency", "2"]), ("llama_index", [])]
)
def test_each_arm_has_its_known_results(experiment, monkeypatch, framework, flags):
    monkeypatch.setenv("RUNNERUP_ROLLOUT", "0")
    monkeypatch.setenv("RUNNERUP_SAMPLE_RATE", "0")
    report = experiment(f"{AGENTS}.with_{framework}:answer", "--repeats", "2", *flags)

    assert "tools will really run" in experiment.stderr
    (warning,) = report["warnings"]  # Four forces got an empty reply, and were sent again.
    assert warning.startswith("For 4 decisions, the chat model could not be forced")
    assert column(report, "runs") == [24, 24, 24]
    assert column(report, "first_tool_accuracy") == pytest.approx([6 / 12, 9 / 12, 8 / 12])
    assert column(report, "empty_replies") == [0, 0, 0]
    assert column(report, "unfinished_replies") == [0, 2, 0]
    assert column(report, "forced_runs") == [0, 20, 12]
    decisions, calls = [23 / 12] * 3, [23 / 12, 25 / 12, 23 / 12]
    assert column(report, "mean_chat_tokens") == pytest.approx([1100 * n for n in calls])
    assert column(report, "mean_decision_tokens") == pytest.approx([121 * n for n in decisions])
    assert column(report, "mean_chat_cost") == pytest.approx([0.00056 * n for n in calls])
    change = report["arms"]["gate"]["versus_baseline"]["first_tool_accuracy"]
    assert (change["difference"], change["messages"]) == (pytest.approx(2 / 12), 12)
    assert change["low"] < 0 < change["high"]
    differing = [LINES[entry["message"]] for entry in report["differing"]]
    assert len(differing) == 8
    assert (differing[0].chat, differing[0].pick) == ("buy", "search")
    advice = report["recommendation"]
    at_the_gate = next(trial for trial in advice["trials"] if trial["threshold"] == 0.7)
    assert (at_the_gate["wins"], at_the_gate["losses"]) == (3, 1)
    assert advice["verdict"] == "need_more_labels"


def test_the_judge_is_paid_once_and_the_page_and_terminal_agree(experiment, tmp_path, capfd):
    with JudgeServer(passes_any_call) as judge:
        flags = ["--judge", "judge", "--judge-url", judge.url]
        report = experiment(LANGCHAIN, *flags)
        assert column(report, "judge_accuracy") == pytest.approx([11 / 12] * 3)
        assert column(report, "first_tool_accuracy") == pytest.approx([6 / 12, 9 / 12, 8 / 12])
        again = ["cases.csv", "--agent", LANGCHAIN, "--repeats", "1", "--html", "page.html"]
        assert main(["experiment", *again, "--reuse", *flags]) == 0
        assert len(judge.requests) == 36 * 3

    shown = " ".join(capfd.readouterr().out.split())
    assert "First tool right 50% 75% 67% Judged right 92% 92% 92%" in shown
    assert "The gate arm ran at the configured threshold, 0.7." in shown
    page = (tmp_path / "page.html").read_text()
    assert "<td>First tool right</td><td>50%</td><td>75%</td><td>67%</td>" in page
    assert page.count("&lt;b&gt;case") == 8
    assert "<b>case" not in page
    assert (tmp_path / "page.html").stat().st_mode & 0o777 == 0o600


def test_an_agents_never_force_holds_and_a_refusal_stays_in_its_arm(experiment, scripted):
    def message_with(pick, confidence):
        return next(m for m, x in LINES.items() if (x.pick, x.confidence) == (pick, confidence))

    scripted.refuses = "search"
    messages = [message_with("buy", 0.9), message_with("search", 0.5), message_with("search", 0.9)]
    report = experiment(f"{AGENTS}.with_langchain:guarded", cases=[(m, "buy") for m in messages])

    _, force, gate = column(report, "outcomes")
    assert force["never_force"] == gate["never_force"] == 1
    # The gate meets the refusal itself, although the force arm met it a message earlier.
    assert force["rejected"] == gate["rejected"] == 1
    assert any("rejected or ignored the force" in warning for warning in report["warnings"])


def test_a_verify_arm_joins_saved_runs_and_pays_for_both_attempts(experiment, scripted, tmp_path):
    before = experiment(LANGCHAIN, "--arms", "gate")
    sent = len(scripted.requests)
    report = experiment(LANGCHAIN, "--reuse", "--arms", "verify,gate", "--html", "page.html")

    assert list(before["arms"]) == ["baseline", "gate"]
    assert list(report["arms"]) == ["baseline", "gate", "verify"]
    assert report["warnings"] == []
    verify = report["arms"]["verify"]
    assert len(scripted.requests) - sent == 23 + 4
    assert verify["first_tool_accuracy"] == pytest.approx(8 / 12)
    assert (verify["outcomes"]["redone"], verify["outcomes"]["confirmed"]) == (4, 2)
    assert (verify["redone_runs"], verify["forced_runs"], verify["empty_replies"]) == (4, 0, 0)
    assert verify["mean_discarded_tokens"] == pytest.approx(1100 * 4 / 12)
    assert verify["mean_chat_tokens"] == pytest.approx(1100 * 27 / 12)
    assert verify["mean_chat_cost"] == pytest.approx(0.00056 * 27 / 12)
    assert verify["versus_baseline"]["first_tool_accuracy"]["difference"] == pytest.approx(2 / 12)
    page = (tmp_path / "page.html").read_text()
    assert "<td>Runs with a second request</td><td>0</td><td>0</td><td>4</td>" in page
    assert "Verify did worse" in page
    assert "Force did worse" not in page


@pytest.mark.parametrize(
    ("arms", "problem"), [("gate,verfy", "did you mean verify?"), ("baseline", "needs an arm")]
)
def test_bad_arms_run_nothing(experiment, scripted, arms, problem):
    assert problem in experiment(LANGCHAIN, "--arms", arms, status=2)
    assert not scripted.requests


def test_no_arm_forces_a_write_that_is_not_allowed(experiment, scripted, monkeypatch):
    monkeypatch.delenv("RUNNERUP_ALLOW_FORCE")
    cases = [(text, "buy") for text, line in LINES.items() if line.pick == "buy"][:4]

    report = experiment(
        f"{AGENTS}.with_langchain:answer", "--arms", "force,gate,verify", cases=cases
    )

    assert [arm["runs"] for arm in report["arms"].values()] == [4] * 4
    assert {request.json.get("tool_choice") for request in scripted.requests} == {None}
