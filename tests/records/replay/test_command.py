import gzip
import json
import lzma
import stat

import pytest

from runnerup.records.replay.output import Log
from runnerup.records.traces.sources import read_sources
from runnerup.rules.plan import conversation_of
from tests.support import decisions as made_up
from tests.support import programs, replays, shop
from tests.support.loopback import Response
from tests.support.replays import genai, llm_span, openinference

TRACE, PARENT = "0a" * 16, "2c" * 8
CALL_ID = "llm.output_messages.0.message.tool_calls.0.tool_call.id"


def test_a_decision_keeps_the_trace_time_parent_and_session(replay):
    root = llm_span({"session.id": "s-1"}, traceId=TRACE, spanId=PARENT)
    call = llm_span(traceId=TRACE, parentSpanId=PARENT, at=5)

    replay([call, root])

    (span,) = programs.logged_spans(replay.log)
    assert span["traceId"] == TRACE
    assert span["parentSpanId"] == PARENT
    assert span["startTimeUnixNano"] == call["startTimeUnixNano"]
    assert span["attributes"]["session.id"] == "s-1"
    assert span["attributes"]["tool_selection.conversation"] == conversation_of(None, "s-1")
    assert span["attributes"]["tool_selection.called_probability"] == 0.9


def test_the_log_is_private_and_feeds_the_other_commands(replay, cli, tmp_path):
    replay([llm_span(openinference("A mug", "buy")), llm_span(openinference("Teapots?"))])
    (tmp_path / "labels.csv").write_text("message,expected\nA mug,buy\nTeapots?,buy\n")

    assert stat.S_IMODE(replay.log.stat().st_mode) == 0o600
    assert cli.json("report", replay.log)["suspicious"][0]["called"] == ["buy"]
    graded = cli.json("grade", replay.log, "--labels", "labels.csv")["code"]
    assert graded == {"correct": 1, "incorrect": 1}


def test_content_stays_out_of_the_log_when_capture_is_off(replay, monkeypatch):
    monkeypatch.setenv("RUNNERUP_CAPTURE_CONTENT", "false")

    replay([llm_span()])

    assert "blue mug" not in replay.log.read_text()


def test_a_gate_in_the_environment_changes_nothing(replay, monkeypatch):
    monkeypatch.setenv("RUNNERUP_MODE", "force")

    replay([llm_span()])

    assert replay.rows[0].outcome == "observed"


def test_report_points_to_replay(replay, cli):
    replay.arguments([llm_span()])

    assert f"runnerup replay {replay.traces} --output" in cli.refusal("report", replay.traces)


def test_an_attribute_nested_too_deep_costs_no_other_span(replay):
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.tools": "[" * 100_000}

    assert replay([llm_span(agent), llm_span()])["decided"] == 1


def test_a_time_range_selects(replay):
    spans = [llm_span(at=at) for at in (0, 60, 120)]

    replay(spans, "--since", "2026-05-28T20:27", "--until", "2026-05-28T20:28")

    assert [row.started for row in replay.rows] == [replays.START / 1e9 + 60]


def test_the_sample_rate_samples_and_says_so(replay, monkeypatch):
    monkeypatch.setenv("RUNNERUP_SAMPLE_RATE", "0.5")

    summary = replay([llm_span(openinference(f"Message {n}")) for n in range(40)])

    assert 10 < summary["decided"] < 30
    assert summary["skipped"]["sampled_out"]["spans"] == 40 - summary["decided"]


def test_each_kind_of_skip_is_counted_with_its_fix(replay, cli):
    spans = [
        llm_span(),
        llm_span(openinference(tools=[])),
        llm_span({"gen_ai.operation.name": "chat"}),
        llm_span({"gen_ai.operation.name": "chat"}),
        llm_span(droppedAttributesCount=1),
        made_up.span(),
    ]

    assert cli(*replay.arguments(spans)) == 0

    assert "Skipped 1 span with no tools recorded" in cli.out
    assert "Skipped 2 spans with the content hidden. Trace with OTEL_INSTRUMENTATION" in cli.out
    assert "128 attributes. Trace with OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in cli.out
    assert "no content. Record with RUNNERUP_CAPTURE_CONTENT=log" in cli.out


def test_only_the_tools_that_the_caller_allowed_are_options(replay):
    allowed = {"type": "allowed_tools", "mode": "auto", "tools": [{"name": "search"}]}
    parameters = {"llm.invocation_parameters": json.dumps({"tool_choice": allowed})}

    replay([llm_span(openinference() | parameters)])

    assert replay.rows[0].offered == {"search", "(none)"}


@pytest.mark.parametrize(
    "span",
    [
        llm_span(status={"code": 2}),
        llm_span(openinference(called="") | {"llm.finish_reason": "tool_calls"}),
        llm_span(openinference(called="") | {"llm.finish_reason": "length"}),
        llm_span(
            openinference(called="")
            | {"llm.output_messages.0.message.content": "ResponseFunctionToolCall(name='buy')"}
        ),
    ],
    ids=["failed", "a call that is not recorded", "cut short", "a call as its repr"],
)
def test_a_reply_that_shows_no_choice_is_not_taken_for_no_tool(span, replay):
    summary = replay([span])

    assert summary["without_reply"] == 1
    assert replay.rows[0].called == ()


@pytest.mark.parametrize(
    ("other", "calls"),
    [
        ({"name": "another instrumentor"}, 1),
        ({"traceId": TRACE, "parentSpanId": PARENT}, 1),
        ({}, 2),
        ({"traceId": TRACE}, 2),
        ({"name": "another instrumentor", "at": 1.5}, 2),
        ({"name": "another instrumentor", "attributes": genai("Another message")}, 2),
    ],
    ids=["two tracers", "nested", "two users", "in parallel", "one after another", "other text"],
)
def test_two_spans_are_one_call_only_if_they_show_the_same_request(other, calls, replay):
    first = llm_span(at=0, traceId=TRACE, spanId=PARENT)
    second = llm_span(**{"attributes": genai(), "at": 0.1, "seconds": 0.5, **other})

    assert replay([second, first])["decided"] == calls


@pytest.mark.parametrize("delay", [0, 0.5])
def test_identical_calls_at_once_under_two_instrumentors_keep_their_number(delay, replay):
    starts = {"outer": 0, "inner": delay}
    spans = [
        llm_span(at=at + n / 1000, name=name) for n in range(50) for name, at in starts.items()
    ]

    assert replay(spans)["decided"] == 50


@pytest.mark.parametrize(
    "difference",
    [
        {"session.id": "bob"},
        {"llm.model_name": "another", CALL_ID: ""},
        openinference(called="buy"),
        {CALL_ID: "call-2"},
    ],
)
def test_two_users_who_say_the_same_at_once_make_two_calls(difference, replay):
    ann = openinference() | {"session.id": "ann", CALL_ID: "call-1"}

    spans = [llm_span(ann, at=0), llm_span(ann | difference, at=0.1, name="another instrumentor")]

    assert replay(spans)["decided"] == 2


def test_the_id_does_not_depend_on_the_order_of_a_calls_spans(replay):
    spans = [llm_span(at=0, name="outer"), llm_span(genai(), at=0.1, name="inner")]
    replay(spans)

    assert replay(spans[::-1] + spans)["already_decided"] == 1


def test_a_fixed_choice_that_only_one_of_two_spans_shows_is_skipped(replay):
    fixed = openinference() | {"llm.invocation_parameters": '{"tool_choice": "none"}'}
    outer = llm_span(genai(), at=0, traceId=TRACE, spanId=PARENT)
    inner = llm_span(fixed, at=0.1, traceId=TRACE, parentSpanId=PARENT)

    assert "no choice" in replay.refusal([inner, outer])


def test_our_own_log_replays_under_the_same_ids_so_that_labels_match(replay, cli, tmp_path):
    spans = [made_up.span("buy", "cancel", message="Hi", step=3) for _ in range(2)]
    rows = "".join(f"{span['spanId']},search\n" for span in spans)
    (tmp_path / "labels.csv").write_text(f"span_id,expected\n{rows}")

    replay(spans)

    assert [row.choice for row in replay.rows] == ["search", "search"]
    assert [row.step for row in replay.rows] == [3, 3]
    assert replay.rows[0].conversation == replays.rows_of(replay.traces)[0].conversation
    assert cli.json("report", replay.log, "--labels", "labels.csv")["warnings"] == []
    assert [row.span_id for row in replay.rows] == [span["spanId"] for span in spans]


def test_a_genai_span_is_known_to_be_forced_by_the_decision_beside_it(replay):
    options = ["buy", "search", "check_orders", "(none)"]
    at = replays.START / 1e9
    forced = made_up.span("buy", "buy", outcome="forced", options=options, trace_id=TRACE, at=at)

    replay([llm_span(genai(called="buy"), traceId=TRACE, at=0.1), forced])

    (row,) = replay.rows
    assert row.span_id == forced["spanId"]
    assert row.called == ()


def test_a_redone_call_replays_with_the_chat_models_own_pick(replay):
    replay([made_up.span("buy", "buy", message="Hi", outcome="redone", first_called=["cancel"])])

    assert replay.rows[0].called == ("cancel",)
    assert replay.rows[0].content.reply is None


def test_two_models_give_a_call_the_same_id(replay, cli):
    replay([llm_span()])
    cli.json("replay", replay.traces, "--output", "other.jsonl", "--model", replays.OTHER_MODEL)

    (first,), (second,) = replay.rows, replays.rows_of("other.jsonl")
    assert first.span_id == second.span_id
    assert first.choice != second.choice


@pytest.mark.parametrize("cut", [2, 500, "all but 5"])
def test_a_rerun_decides_only_what_a_crash_left_out(cut, replay):
    spans = [llm_span() for _ in range(4)]
    replay(spans)
    lines = replay.log.read_bytes().splitlines(keepends=True)
    replay.log.write_bytes(b"".join(lines[:2]) + lines[2][: 5 if cut == "all but 5" else -cut])

    summary = replay(spans)

    assert summary["already_decided"] == 2
    assert summary["decided"] == 2
    assert len(programs.logged_spans(replay.log)) == 4


@pytest.mark.parametrize(
    "content", [made_up.line(made_up.span()), made_up.line(made_up.span()).strip(), "notes", "{}\n"]
)
def test_a_file_that_no_replay_wrote_is_left_alone(content, replay):
    replay.log.write_text(content)

    assert "is not from `runnerup replay`" in replay.refusal([llm_span()])
    assert replay.log.read_text() == content


def test_a_log_is_not_resumed_with_another_model(replay):
    replay([llm_span()])

    assert "another model" in replay.refusal([llm_span()], "--model", replays.OTHER_MODEL)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RUNNERUP_GATE_STEPS", "all"),
        ("RUNNERUP_GATE_REQUIRED", "true"),
        ("RUNNERUP_CAPTURE_CONTENT", "false"),
        ("OPENINFERENCE_HIDE_INPUTS", "true"),
    ],
)
def test_nor_under_a_setting_that_would_change_its_lines(name, value, replay, monkeypatch):
    spans = [llm_span()]
    replay(spans)
    monkeypatch.setenv("RUNNERUP_TIMEOUT", "5")
    assert replay(spans)["already_decided"] == 1

    monkeypatch.setenv(name, value)

    assert "other settings" in replay.refusal(spans)


def test_a_second_writer_is_refused(replay):
    with Log(str(replay.log), "", "replay"):
        assert "another runnerup command is writing" in replay.refusal([llm_span()])


@pytest.mark.parametrize(("suffix", "codec"), [(".xz", lzma), (".gz", gzip)])
def test_a_compressed_log_resumes_after_a_crash_and_is_reported_on(suffix, codec, replay, cli):
    spans = [llm_span() for _ in range(40)]
    replay.log = replay.log.with_suffix(suffix)
    replay(spans[:20])
    size = replay.log.stat().st_size
    replay(spans)
    replay.log.write_bytes(replay.log.read_bytes()[: size + 90])

    summary = replay(spans)

    assert (summary["already_decided"], summary["decided"]) == (20, 20)
    assert len(codec.decompress(replay.log.read_bytes()).splitlines()) == 40
    assert len(replay.rows) == 40
    assert cli.json("report", replay.log)["warnings"] == []


@pytest.mark.parametrize("count", [1, 30])
def test_the_shards_logs_together_hold_what_the_whole_does(count, replay):
    spans = [
        llm_span(openinference(f"Message {n % 4}"), at=n // 3, seconds=0) for n in range(count)
    ]
    replay(spans)

    parts = [replay(spans, "--shard", f"{k}/3", "--output", f"{k}.xz") for k in range(3)]

    together = read_sources(["2.xz", "0.xz", "1.xz"]).rows
    assert [row.span_id for row in together] == [row.span_id for row in replay.rows]
    assert sum(part["decided"] for part in parts) == count
    assert max(part["decided"] for part in parts) <= 15


def test_a_write_that_fails_names_its_file(replay, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)

    assert f"cannot write {replay.log}: No space" in replay.refusal([llm_span()])


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--model", "gpt"], "is not valid"),
        (["--model", "python:no_such_module:model"], "no_such_module"),
        (["--shard", "4/4"], "K below N"),
        (["--tools", "traces.jsonl"], "lists no tools"),
        (["--write-back"], "needs a Phoenix project"),
        (["--output", "traces.jsonl"], "would be overwritten"),
        (["--output", "."], "is a folder"),
    ],
)
def test_a_mistake_is_one_line(more, cause, replay):
    assert cause in replay.refusal([llm_span()], *more)


@pytest.fixture
def hosted(decisions, monkeypatch):
    monkeypatch.setenv("RUNNERUP_BASE_URL", decisions.url)
    return ("--model", "openai:gpt-6-luna")


def test_a_rate_limit_is_waited_out(replay, hosted, decisions, cli):
    def limit_once(request):
        decisions.handler = None
        return Response({}, 429, headers={"Retry-After": "0"})

    decisions.handler = limit_once

    assert replay([llm_span()], *hosted)["decided"] == 1
    assert len(decisions.requests) == 2
    assert decisions.url.split("/")[2] in cli.err


def test_a_failed_decision_is_retried_by_the_next_run_and_no_other(replay, hosted, decisions, cli):
    def fail_one(request):
        is_bad = b"Teapots" in request.body
        return Response({}, 403) if is_bad else Response(decisions.reply_to(request))

    spans = [llm_span(), llm_span(openinference("Teapots?"))]
    decisions.handler = fail_one
    assert cli(*replay.arguments(spans, *hosted)) == 1
    assert "Run this again" in cli.err

    decisions.handler = None
    decisions.requests.clear()
    replay(spans, *hosted)

    assert len(decisions.requests) == 1
    assert len(replay.rows) == 2


def test_a_wrong_key_stops_the_replay_early(replay, hosted, decisions):
    decisions.handler = lambda request: Response({}, 401)

    assert "check the API key" in replay.refusal([llm_span() for _ in range(200)], *hosted)
    assert len(decisions.requests) < 50


def test_text_that_cannot_be_encoded_is_replayed(replay):
    replay([llm_span(openinference("Half a pair: \ud83d"), name="\ud83d")])

    assert replay.rows[0].message == "Half a pair: ?"


def test_worker_processes_decide_as_the_embedded_model_does_live(replay, encoder_files):
    import runnerup

    texts = [shop.MESSAGE, "Where is my order?", "Do you sell teapots?"]

    replay([llm_span(openinference(text)) for text in texts], "--model=local", "--concurrency=2")

    alone = [runnerup.decide([{"role": "user", "content": text}], shop.TOOLS) for text in texts]
    assert [row.choice for row in replay.rows] == [one.choice or "(none)" for one in alone]
    confidences = [one.confidence for one in alone]
    assert [row.confidence for row in replay.rows] == pytest.approx(confidences, abs=0.05)


def test_the_toy_shops_traces_replay(cli):
    traces = programs.ROOT / "examples" / "toy_shop" / "traces.jsonl"

    summary = cli.json("replay", traces, "--output", "log.jsonl", "--model", replays.MODEL)

    assert summary["decided"] == traces.read_text().count('"stringValue":"LLM"')
    assert summary["skipped"] == {}
