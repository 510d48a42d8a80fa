import json
import stat

import pytest
from openinference.instrumentation import TraceConfig, suppress_tracing, using_attributes
from opentelemetry.sdk.trace import sampling

from runnerup.selection import Tool
from runnerup.support.hashing import short_hash
from runnerup.telemetry.setup_hash import setup_hash
from tests.conformance.drivers.langchain import LangChainOpenAI
from tests.support.programs import logged_spans
from tests.support.shop import MESSAGE, TOOLS


@pytest.fixture
def driver(chat):
    return LangChainOpenAI(chat.url)


def test_the_whole_span(driver, traced):
    traced.start(mode="gate")

    driver.run()

    attributes = dict(traced.spans()[0].attributes)
    hashes = [attributes.pop(f"tool_selection.{name}") for name in ("conversation", "setup")]
    assert [len(bytes.fromhex(value)) for value in hashes] == [8, 8]
    assert attributes == {
        "openinference.span.kind": "DECISION",
        "decision.system": "openai",
        "decision.provider": "127.0.0.1",
        "decision.model_name": "gpt-6-luna-2026-11-01",
        "decision.request.model_name": "gpt-6-luna",
        "decision.response.model_name": "gpt-6-luna-2026-11-01",
        "decision.token_count.input": 120,
        "decision.token_count.output": 1,
        "input.mime_type": "application/json",
        "input.value": '{"options": ["search", "buy", "check_orders", "(none)"]}',
        "output.mime_type": "application/json",
        "output.value": '{"choice": "buy", "confidence": 0.81, "probabilities": '
        '{"buy": 0.84, "search": 0.1, "check_orders": 0.03, "(none)": 0.03}}',
        "tool_selection.options": ("buy", "search", "check_orders", "(none)"),
        "tool_selection.probabilities": (0.84, 0.1, 0.03, 0.03),
        "tool_selection.choice": "buy",
        "tool_selection.runner_up": "search",
        "tool_selection.confidence": 0.81,
        "tool_selection.margin": pytest.approx(0.74),
        "tool_selection.called": ("buy",),
        "tool_selection.agreed": True,
        "tool_selection.outcome": "forced",
        "tool_selection.arm": "gated",
        "tool_selection.mode": "gate",
        "tool_selection.threshold": 0.7,
        "tool_selection.step": 0,
        "tool_selection.opening": True,
        "tool_selection.point": "tool",
        "tool_selection.writes": ("buy",),
        "tool_selection.framework": "langchain",
        "tool_selection.chat_model": "gpt-4.1",
    }


@pytest.mark.parametrize(
    ("capture", "on_span", "in_log"),
    [("false", False, False), ("log", False, True), ("true", True, True)],
)
def test_where_text_goes(capture, on_span, in_log, driver, traced, tmp_path):
    log = tmp_path / "new" / "log.jsonl"
    traced.start(capture_content=capture, log=log)

    driver.run()

    (span,) = traced.spans()
    assert ("mug" in span.to_json(), "mug" in log.read_text()) == (on_span, in_log)
    (logged,) = logged_spans(log)
    assert int(logged["spanId"], 16) == span.context.span_id
    assert logged["attributes"].keys() == span.attributes.keys()
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


def test_captured_content_is_in_openais_format(driver, traced):
    traced.start(capture_content=True)

    driver.run()

    attributes = traced.spans()[0].attributes
    messages = [{"role": "user", "content": MESSAGE}]
    assert json.loads(attributes["input.value"]) == {"messages": messages, "tools": TOOLS}
    function = {"name": "search", "arguments": '{"query": "mug"}'}
    calls = [{"id": "call_1", "type": "function", "function": function}]
    reply = json.loads(attributes["output.value"])["reply"]
    assert reply == {"role": "assistant", "content": "", "tool_calls": calls}


@pytest.mark.parametrize(
    ("hidden", "attribute"),
    [
        ("INPUTS", "input"),
        ("INPUT_TEXT", "input"),
        ("OUTPUTS", "output"),
        ("OUTPUT_TEXT", "output"),
    ],
)
def test_openinferences_masks_outrank_capture(hidden, attribute, driver, traced, monkeypatch):
    monkeypatch.setenv(f"OPENINFERENCE_HIDE_{hidden}", "True")
    traced.start(capture_content=True)

    driver.run()

    attributes = traced.spans()[0].attributes
    assert [side for side in ("input", "output") if "mug" not in attributes[f"{side}.value"]] == [
        attribute
    ]


@pytest.mark.parametrize("field", ["hide_inputs", "hide_input_text", "hide_input_messages"])
def test_a_trace_config_hides_text_and_outranks_the_variables(
    field, driver, traced, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENINFERENCE_HIDE_OUTPUTS", "true")
    config = TraceConfig(**{field: True}, hide_outputs=False)
    traced.start(capture_content=True, log=tmp_path / "log", config=config)

    driver.run()

    for attributes in (
        traced.spans()[0].attributes,
        logged_spans(tmp_path / "log")[0]["attributes"],
    ):
        assert "mug" not in attributes["input.value"]
        assert "mug" in attributes["output.value"]


def test_openinferences_context_managers(driver, chat, traced):
    traced.start(mode="gate")

    with suppress_tracing():
        assert driver.run()[0] == ["search"]
    with using_attributes(session_id="s1", user_id="u1", tags=["beta"]):
        driver.run(message="One")
        driver.run(message="Two")

    attributes = traced.spans()[0].attributes
    assert [attributes[name] for name in ("session.id", "user.id", "tag.tags")] == [
        "s1",
        "u1",
        ("beta",),
    ]
    first, second = traced.values("conversation")
    assert first == second == short_hash("s1")


@pytest.mark.parametrize(
    ("capture", "hidden", "is_bare"),
    [("false", "", False), ("log", "", False), ("true", "INPUT_TEXT", False), ("true", "", True)],
)
def test_a_span_without_text_confirms_no_guess_at_the_opening(
    capture, hidden, is_bare, driver, traced, tmp_path, monkeypatch
):
    monkeypatch.setenv(f"OPENINFERENCE_HIDE_{hidden}", "true")
    traced.start(capture_content=capture, log=tmp_path / "log")

    for user in ("ann", "ann", "bob"):
        with using_attributes(user_id=user):
            driver.run(message="493817")

    ann, ann_again, bob = traced.values("conversation")
    assert ann == ann_again
    assert (ann == short_hash("493817"), ann == bob) == (is_bare, is_bare)
    logged = {
        s["attributes"]["tool_selection.conversation"] for s in logged_spans(tmp_path / "log")
    }
    assert logged == {short_hash("493817")}


@pytest.mark.parametrize(
    ("mode", "asked", "called"), [("observe", 0, "search"), ("gate", 1, "buy")]
)
def test_an_unsampled_trace(mode, asked, called, driver, decisions, traced):
    traced.provider.sampler = sampling.ALWAYS_OFF
    traced.start(mode=mode)

    assert driver.run()[0] == [called]

    assert (traced.spans(), len(decisions.requests)) == ([], asked)


def test_the_setup_changes_with_the_tools_and_not_with_the_message(driver, traced):
    traced.start()

    driver.run(message="One")
    driver.run(message="Two")
    driver.model.bind_tools(TOOLS[:2]).invoke("One")

    first, second, third = traced.values("setup")
    assert first == second != third


def test_the_setup_ignores_key_order_and_sees_an_edit_in_place():
    schema = {"type": "object", "properties": {}}
    first = setup_hash("model", (Tool("buy", "Buys", schema),))
    other_model = setup_hash("other", (Tool("buy", "Buys", schema),))
    reordered = setup_hash("other", (Tool("buy", "Buys", {"properties": (), "type": "object"}),))
    again = setup_hash("other", (Tool("buy", "Buys", {"type": "object", "properties": ()}),))
    schema["properties"]["count"] = {"type": "integer"}

    edited = setup_hash("model", (Tool("buy", "Buys", schema),))

    assert (reordered, len({first, other_model, edited})) == (again, 3)


def test_a_line_that_a_crash_cut_off_does_not_swallow_the_next(driver, traced, tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text('{"resourceSp')
    traced.start(log=log)

    driver.run(), driver.run()

    assert len(traced.spans()) == 2
    _, *lines = log.read_text().splitlines()
    assert [list(json.loads(line)) for line in lines] == [["resourceSpans"]] * 2
