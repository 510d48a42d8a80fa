"""Routers, shortlists and handoffs, and the agents that chose."""

from pathlib import Path

import pytest

from runnerup.records.traces.runs import runs_of
from runnerup.report.verdict.recommendation import recommend
from runnerup.settings import Settings
from tests.support.decisions import row, span, write_log


def shortlist(likely, confidence=0.9, **more):
    return span(likely, ["search", "orders"], confidence, point="shortlist", message="Hi", **more)


def test_a_shortlist_that_dropped_the_likely_tool_is_listed_and_counts_nowhere_else(cli):
    lists = [shortlist("buy", span_id="a"), shortlist("orders"), shortlist("(none)")]
    write_log(Path("log"), [*lists, shortlist("buy", 0.1), span("buy", "buy", message="Hi")])
    Path("labels").write_text("message,expected\nHi,buy")

    found = cli.json("report", "log", "--labels", "labels")

    (dropped,) = found["shortlists"]["dropped_likely_tool"]
    assert (dropped["span_id"], dropped["tool"], dropped["kept"][0]) == ("a", "buy", "search")
    assert (found["decisions"], found["labels"], found["agreement"]) == (1, 1, 1)
    assert found["suspicious"] == []
    assert found["recommendation"]["trials"][0]["disagreements"] == 0
    assert cli.json("grade", "log", "--labels", "labels")["runs"] == 1
    cli("report", "log")
    assert "1 of 4 shortlists dropped the likely tool: buy (1)" in cli.out


def test_a_log_of_shortlists_alone(cli):
    log = write_log(Path("log"), [shortlist("buy")])
    Path("labels").write_text("message,expected\nHi,buy")

    assert cli("report", log, "--html", "report.html") == 0
    assert "only shortlists" in cli.refusal("grade", log, "--labels", "labels")


def test_figures_by_agent_and_kind_of_choice(cli):
    spans = [span(agent="billing"), span("buy", "buy", agent="billing"), shortlist("buy")]
    spans.append(span("buy", "buy", agent="triage", point="router"))

    found = cli.json("report", write_log(Path("log"), spans))

    assert {tuple(each.values()) for each in found["by_agent"]} == {
        ("billing", "tool", 2, 0.5, 1, 0),
        ("triage", "router", 1, 1, 0, 0),
        ("", "shortlist", 1, None, 1, 0),
    }
    assert found["suspicious"][0]["agent"] == "billing"


def test_what_a_gate_on_routers_would_save_and_get_wrong(cli):
    picks = [("buy", "buy", 0.9), ("buy", "search", 0.8), ("buy", "buy", 0.6)]
    spans = [span(*pick, point="router", span_id=f"r{n}") for n, pick in enumerate(picks)]
    spans += [span(point="router", blocked_by="unsupported"), span()]
    Path("labels").write_text("span_id,expected\nr0,buy\nr1,search")

    cli("report", write_log(Path("log"), spans), "--labels", "labels")

    assert "saves 2 of 3 chat calls, and routes 1 differently" in cli.out
    assert "Of 2 labelled, it gets 1 wrong" in cli.out
    saved = [each["calls_saved"] for each in cli.json("report", "log")["routers"]["by_threshold"]]
    assert saved == [3, 3, 3, 2, 2, 2, 2, 1, 1, 0]


def test_a_router_inside_a_run_does_not_take_its_later_steps():
    first, router = row(conversation="a"), row(conversation="a", point="router")
    second = row(conversation="a", step=1)

    assert runs_of([first, router, second]) == [[first, second], [router]]


def test_a_label_is_for_the_choice_that_offers_what_it_names(cli):
    routes = {"options": ["billing", "sales"], "probabilities": [0.9, 0.1], "point": "router"}
    same = {"message": "Hi", "trace_id": "ab" * 16}
    write_log(Path("log"), [span("billing", "sales", **routes, **same), span(**same)])

    for key, value in same.items():
        Path("labels").write_text(f"{key},expected\n{value},search")
        assert cli.json("report", "log", "--labels", "labels")["suspicious_summary"]["wrong"] == 0
        Path("labels").write_text(f"{key},expected\n{value},search\n{value},billing")
        summary = cli.json("report", "log", "--labels", "labels")["suspicious_summary"]
        assert (summary["labelled"], summary["wrong"]) == (2, 1)


@pytest.mark.parametrize(("label", "wrong"), [("handoff", 0), ("handoff:billing", 1)])
def test_a_label_that_names_the_handoff_alone_covers_every_target(label, wrong, cli):
    options = ["handoff:billing", "handoff:sales"]
    write_log(Path("log"), [span(*options, options=options, probabilities=[0.9, 0.1], span_id="a")])
    Path("labels").write_text(f"span_id,expected\na,{label}")

    summary = cli.json("report", "log", "--labels", "labels")["suspicious_summary"]

    assert (summary["labelled"], summary["wrong"]) == (1, wrong)


@pytest.mark.parametrize(("point", "mode"), [("tool", "verify"), ("router", "gate")])
def test_the_calls_that_a_gate_skips_count_in_the_choice_of_mode(point, mode):
    rows = [row("buy", called, point=point) for called in ["search"] * 20 + ["buy"] * 180]
    for each in rows:
        each.seconds = 0.4

    assert recommend(rows, {each.span_id: ("buy",) for each in rows}, Settings()).mode == mode


def test_agents_may_differ_in_setup_and_a_route_is_not_sent_to_check(cli):
    spans = [span(point="router", setup="a"), span("buy", "buy", agent="shop", setup="b")]

    cli("report", write_log(Path("log"), spans), "--html", "page.html")

    assert "1 called search instead of buy" in cli.out
    assert "runnerup check" not in cli.out + Path("page.html").read_text(encoding="utf-8")
    assert cli.json("report", "log")["warnings"] == []
