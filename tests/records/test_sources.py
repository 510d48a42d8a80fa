import base64
import gzip
import json
from contextlib import nullcontext
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runnerup.records.traces import json_file
from runnerup.records.traces.runs import runs_of
from runnerup.records.traces.sources import read_again, read_sources
from runnerup.selection import UsageError
from runnerup.support.frontend import no_progress
from tests.support.decisions import line, row, span

SPANS = [span(message="Café?"), span("cancel", "(none)", 1.0), span(confidence=0.0)]
CLEAN = "".join(map(line, SPANS))
OTHER = {"name": "ChatOpenAI", "spanId": "ab" * 8, "attributes": None}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("sources") / "log"

    def read(data, **options):
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return read_sources([str(path)], **options)

    return read


def facts(reading):
    return [
        (r.span_id, r.choice, r.confidence, r.called, r.tokens, r.message) for r in reading.rows
    ]


def in_base64(one):
    return {**one, "spanId": base64.b64encode(bytes.fromhex(one["spanId"])).decode()}


SPELLINGS = {
    "gzip": gzip.compress(CLEAN.encode()),
    "marked": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": CLEAN.replace("\n", "\n\n"),
    "one batch, with other spans": line(OTHER, *SPANS, {**OTHER, "name": "tool_selection"}),
    "metrics mixed in": '{"resourceMetrics": [{"name": "tool_selection.tokens"}]}\n' + CLEAN,
    "numbers": CLEAN.replace('"intValue": "100"', '"intValue": 100'),
    "whole doubles": CLEAN.replace('"doubleValue": 1.0', '"intValue": "1"'),
    "upper-case ids": line(*({**one, "spanId": one["spanId"].upper()} for one in SPANS)),
    "base64 ids": line(*map(in_base64, SPANS)),
    "indented": json.dumps(json.loads(line(*SPANS)), indent=2),
    "array": json.dumps([json.loads(line(one)) for one in SPANS]),
    "repeated and out of order": line(SPANS[2]) + CLEAN + CLEAN,
}


@pytest.mark.parametrize("data", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_reads_the_same(read, data):
    reading = read(data)
    assert facts(reading) == [
        (SPANS[0]["spanId"], "buy", 0.8, ("search",), 100, "Café?"),
        (SPANS[1]["spanId"], "cancel", 1.0, ("(none)",), 100, ""),
        (SPANS[2]["spanId"], "buy", 0.0, ("search",), 100, ""),
    ]
    assert reading.warnings == []


@given(st.integers(1, len(line(SPANS[0])) - 2))
def test_a_line_cut_anywhere_is_counted_and_spoils_no_other(read, length):
    cut = line(span())[:length]
    for data in (CLEAN + cut, cut + CLEAN):
        reading = read(data)
        assert len(reading.rows) >= 3
        assert len(reading.rows) + reading.unreadable.total() == 4


def test_a_line_cut_inside_a_character_garbles_no_other(read):
    whole = line(span(message="Gr@@e")).replace("@@", "öß").encode()
    cut = whole[: whole.index("ö".encode()) + 1]

    assert [one.message for one in read(cut + whole).rows] == ["Größe"]


def test_a_call_with_no_name_does_not_lose_its_decision(read):
    assert read(line(span("buy", ""))).rows[0].called == ("",)


def test_an_option_that_is_no_name_makes_its_span_unreadable(read):
    reading = read(CLEAN + line(span(options=["buy", "search", "cancel", "orders", 0.5])))
    assert reading.unreadable.total() == 1


def test_a_cut_off_gzip_keeps_what_it_can(read):
    reading = read(gzip.compress((CLEAN + "".join(line(span()) for _ in range(50))).encode())[:-40])
    assert len(reading.rows) > 40
    assert "1 cut-off" in reading.warnings[0]


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.encode("utf-16")])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_line_over_the_limit_is_skipped_with_a_warning(encode, pack, read, monkeypatch):
    monkeypatch.setattr(json_file, "MAX_LINE_MIB", 1)
    long = line(span(message="x" * 2_500_000))

    reading = read(pack(encode(long + CLEAN + long.rstrip())))

    assert len(reading.rows) == 3
    (warning,) = reading.warnings
    assert warning.startswith("Skipped 2 lines of over")


def test_a_source_with_only_a_line_over_the_limit_says_so(read, monkeypatch):
    monkeypatch.setattr(json_file, "MAX_LINE_MIB", 1)
    long = line(span(message="x" * 4_000_000)).rstrip()

    with pytest.raises(UsageError, match="1 line of over"):
        read(long)
    with pytest.raises(UsageError, match="line 1, in item 1: it is over"):
        read(f"[{long}]")


def test_a_line_that_is_not_utf8_is_read_with_a_warning(read):
    reading = read(
        CLEAN.encode() + line(span(message="@@")).replace("@@", "Grüße").encode("cp1252")
    )

    assert reading.rows[-1].message == "Gr\ufffd\ufffde"
    assert "is not UTF-8 in 1 line" in reading.warnings[0]


def test_a_span_of_the_wrong_shape_costs_no_other_of_its_batch(read):
    reading = read(line(SPANS[0], span() | {"attributes": 7}, SPANS[1]))

    assert (len(reading.rows), reading.unreadable.total()) == (2, 1)


def test_a_span_with_senseless_values_is_counted(read):
    reading = read(
        CLEAN + line(span(confidence=7.0), span(step="x"), span(confidence=float("nan")))
    )
    assert (len(reading.rows), reading.unreadable.total()) == (3, 3)


def test_of_two_copies_the_one_with_text_is_kept(read):
    bare, full = line(span(span_id="1a" * 8)), line(span(span_id="1a" * 8, message="Hi"))
    assert [read(data).rows[0].message for data in (bare + full, full + bare)] == ["Hi", "Hi"]


def test_a_time_range_and_a_setup_select(read):
    log = line(span(at=10), span(at=20, setup="bbbb"), span(at=30))
    since, until = (datetime.fromtimestamp(at, UTC) for at in (20, 30))
    assert [r.started for r in read(log, since=since, until=until).rows] == [20]
    assert [r.started for r in read(log, setup="aa").rows] == [10, 30]
    with pytest.raises(UsageError, match="commonest are aaaa1111, bbbb"):
        read(log, setup="c")


@pytest.mark.parametrize(("data", "cause"), [("", "RUNNERUP_LOG"), ("a,b\n", "not in OTLP's JSON")])
def test_a_source_without_decisions_says_why(read, data, cause):
    with pytest.raises(UsageError, match=cause):
        read(data)


def review(doubt=0.9, **more):
    """With the content of a decision's span, and nothing else of it."""
    made = span(message="Cancel it", **more)
    kept = ("input.value", "output.value")
    own = {"tool": "cancel", "call_id": "call-1", "doubt": str(doubt), "outcome": "held"}
    own["conversation"] = "c-1"
    return made | {
        "name": "tool_review",
        "parentSpanId": "ab" * 8,
        "attributes": [pair for pair in made["attributes"] if pair["key"] in kept]
        + [{"key": f"tool_review.{k}", "value": {"stringValue": v}} for k, v in own.items()],
    }


def test_reviews_are_read_beside_decisions_and_are_a_source_by_themselves(read):
    log = line(review(at=5), review(doubt=7))

    (found,) = read(log + log, with_reviews=True).reviews

    assert (found.tool, found.call_id, found.doubt) == ("cancel", "call-1", 0.9)
    assert (found.outcome, found.conversation, found.started) == ("held", "c-1", 5)
    assert (found.parent_id, found.message) == ("ab" * 8, "Cancel it")
    assert len(read(CLEAN + log, with_reviews=True).rows) == 3
    with pytest.raises(UsageError, match="no decisions"):
        read(log)


def test_a_reviews_content_is_read_again_when_it_is_wanted(tmp_path):
    sources = [str(tmp_path / "log")]
    (tmp_path / "log").write_text(CLEAN + line(review()))
    reading = read_sources(sources, with_reviews=True)

    (whole,) = read_again(sources, reading, reading.reviews, lambda *_: nullcontext(no_progress))

    assert reading.reviews[0].content is None
    assert whole.content.step.user_text == "Cancel it"


def test_runs_are_found_by_conversation_and_step_when_each_span_has_its_own_trace():
    plan = [("a", 0, "buy"), ("b", 0, "buy"), ("a", 1, "(none)"), ("a", 0, "buy"), ("b", 1, "buy")]
    rows = [row("buy", called, conversation=name, step=step) for name, step, called in plan]
    assert runs_of(rows) == [[rows[0], rows[2]], [rows[1], rows[4]], [rows[3]]]


def test_replays_at_once_are_told_apart_by_trace_or_by_history():
    def after(tool):
        call = {"function": {"name": tool, "arguments": "{}"}}
        return [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": [call]}]

    by_trace = [
        row(conversation="c", trace_id=trace, step=step) for step in (0, 1) for trace in "ab"
    ]
    by_history = [
        *(row("buy", tool, conversation="c", message="Hi") for tool in ("buy", "cancel")),
        *(row(conversation="c", message=after(tool), step=1) for tool in ("buy", "cancel")),
    ]
    for rows in (by_trace, by_history):
        assert runs_of(rows) == [rows[0::2], rows[1::2]]
