"""What becomes of routers, shortlists and handoffs in logs, labels and fitted files."""

import json
from pathlib import Path

import pytest
from llama_index.core.selectors import LLMMultiSelector

import runnerup
from runnerup import models
from runnerup.formats.tools import write_tool
from runnerup.selection import Message, Step, Tool, ToolCall
from runnerup.settings import load_settings
from tests.frameworks import test_llama_index_routers as routers
from tests.frameworks.test_handoffs import AGENTS, hands_to, workflow
from tests.support import decisions as made_up
from tests.support import replays
from tests.support.programs import logged_spans
from tests.support.scripted import run, script
from tests.support.shop import MESSAGE

llm = routers.llm
HANDOFF = Tool("handoff", f"Pass it on: {AGENTS}", {"properties": {"to_agent": {}}})


@pytest.fixture
def log(llm, chat, decisions, traced, tmp_path):
    """A router, a selector of several, a shortlist, a wrong handoff, and that agent's reply."""
    script(chat, routers.selects(1), routers.selects(1), hands_to("support"), "Done.")
    decisions.answer({"buy": 0.9, "handoff:sales": 0.9}, confidence=0.9)
    traced.start(log=tmp_path / "log.jsonl", capture_content="log")
    routers.ask(routers.router(llm))
    LLMMultiSelector.from_defaults(llm).select([e.metadata for e in routers.engines()], "Mugs?")
    routers.tool_retriever().retrieve(MESSAGE)
    run(workflow(chat))
    runnerup.flush(30)
    runnerup.uninstrument()
    return tmp_path / "log.jsonl"


def test_a_replay_keeps_each_choices_place(log, cli):
    def places(path):
        kept = ("point", "agent", "several", "blocked_by", "called", "writes", "step")
        return {
            span["spanId"]: [span["attributes"].get(f"tool_selection.{name}") for name in kept]
            for span in logged_spans(path)
        }

    cli.json("replay", log, "--model", replays.MODEL, "--output", "again.jsonl")

    assert len(places(log)) == 5
    assert places(Path("again.jsonl")) == places(log)


def test_the_report_counts_only_what_a_gate_could_do(log, cli):
    report = cli.json("report", log)

    assert report["routers"]["at_threshold"]["calls_saved"] == 1


def test_a_trace_is_replayed_with_an_option_for_each_target(cli):
    attributes = replays.openinference(called="handoff", tools=[write_tool(HANDOFF)])
    arguments = "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments"
    attributes[arguments] = json.dumps(hands_to("support")[1])
    Path("traces.json").write_text(made_up.line(replays.llm_span(attributes)))

    cli.json("replay", "traces.json", "--model", replays.MODEL, "--output", "log.jsonl")

    (row,) = replays.rows_of("log.jsonl")
    assert (row.choice, row.called) == ("handoff:sales", ("handoff:support",))


def test_a_model_fitted_by_an_earlier_release_is_asked_as_it_was(chat, traced, encoder_files):
    model = f"local:{Path(__file__).parents[1] / 'released/v0.2.0/model.json'}"
    script(chat, hands_to("support"), "Done.")
    traced.start(model=model, base_url=None)

    run(workflow(chat))

    first = traced.selections()[0]
    assert (set(first["options"]), first["called"]) == (
        {"search", "handoff", "(none)"},
        ("handoff",),
    )


def test_the_embedded_model_reads_a_workers_first_step_as_an_opening(encoder_files):
    model, asked = models.load(load_settings()), Message("user", "Find the latest news on Mars")
    tools = (Tool("add", "Add two numbers."), Tool("web_search", "Search the web."))
    call = Message("assistant", tool_calls=(ToolCall("transfer_to_researcher"),))
    result = Message("tool", "Successfully transferred to researcher")

    as_worker, alone = (Step(said, tools) for said in ((asked, call, result), (asked,)))

    assert models.ask(model, as_worker, 20) == models.ask(model, alone, 20)
