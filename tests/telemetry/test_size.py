"""Bounds on captured content, on a batch of spans and on the backlog, and whole lines."""

import json
import os
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from runnerup.models import describe
from runnerup.rules import plan as gate
from runnerup.selection import Decision, Message, Outcome, Step, Tool, ToolCall
from runnerup.settings import Settings
from runnerup.telemetry import emitter
from runnerup.telemetry.batch_budget import BatchBudget
from runnerup.telemetry.content import content_attributes
from runnerup.telemetry.masks import Masks
from runnerup.telemetry.record import Record
from tests.conformance.drivers.langchain import LangChainOpenAI
from tests.support.small_app import CHAT

CUT = "tool_selection.content_cut"
REQUEST = Message("user", "Where is my parcel?")


def record_of(*, tools=2, about="Does it.", text="Hi", turns=1, reply="Done", capture="true"):
    schema = {"type": "object", "description": about}
    menu = tuple(Tool(f"manage_the_record_{number}", about, schema) for number in range(tools))
    call = Message("assistant", "", (ToolCall(menu[0].name, json.dumps({"text": text}), "1"),))
    step = Step((REQUEST, *(call, Message("tool", text, tool_call_id="1")) * turns), menu)
    settings = Settings(capture_content=capture)
    return Record(
        plan=gate.Plan(step, settings, "openai", "gpt", "conversation", None, None),
        model=describe(settings.model),
        model_identity="model",
        result=Decision.from_probabilities(dict.fromkeys(step.options, 1 / len(step.options))),
        mode_outcome=Outcome.OBSERVED,
        reply=Message("assistant", reply),
        chat_input_tokens=None,
        chat_output_tokens=None,
        start_ns=1,
        end_ns=2,
    )


TEXTS = st.builds(str.__mul__, st.sampled_from('a語😀"\x00\ud800'), st.integers(0, 30_000))


@given(st.integers(400, 100_000), st.integers(1, 9), st.integers(0, 9), TEXTS, TEXTS, TEXTS)
def test_content_fits_its_room_and_stays_json(room, tools, turns, about, text, reply):
    record = record_of(tools=tools, about=about[:2000], text=text, turns=turns, reply=reply)

    content = content_attributes(record, Masks(), with_text=True, room=room)

    assert len((content["input.value"] + content["output.value"]).encode()) <= room
    assert json.loads(content["output.value"])["choice"] == "manage_the_record_0"
    messages = json.loads(content["input.value"])["messages"]
    assert len(messages) == 1 + 2 * turns or "messages" in content[CUT]


@pytest.mark.parametrize(
    ("huge", "cut"), [("text", "messages"), ("about", "tools"), ("reply", "reply")]
)
def test_only_the_huge_part_is_cut_and_marked(huge, cut):
    content = content_attributes(record_of(**{huge: "x" * 5_000_000}), Masks(), with_text=True)

    assert content[CUT] == [cut]
    assert REQUEST.content in content["input.value"]


@pytest.fixture
def spans_of(monkeypatch):
    def emit(record, count, seconds_apart=0):
        now = 0
        monkeypatch.setattr(emitter, "_budget", BatchBudget(lambda: now))
        exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        sending = emitter.Emitter(provider, None)
        for _ in range(count):
            sending.emit(record, sending.start_span({}, 1), {})
            now += seconds_apart
        return exporter.get_finished_spans()

    return emit


@pytest.mark.parametrize(
    "shape",
    [
        {"tools": 128, "about": "Lists and filters. " * 20},
        {"tools": 128, "capture": "false"},
        {"text": "語" * 3000, "turns": 4},
    ],
    ids=["many tools", "no content", "long conversation"],
)
def test_a_default_batch_fits_a_grpc_message(shape, spans_of):
    spans = spans_of(record_of(**shape), 512)

    assert encode_spans(spans).ByteSize() < 4 << 20
    assert CUT not in spans[0].attributes
    assert CUT in spans[-1].attributes


def test_large_spans_that_come_seldom_stay_whole(spans_of):
    spans = spans_of(record_of(tools=128, about="Lists and filters. " * 20), 20, seconds_apart=8)

    assert [span for span in spans if CUT in span.attributes] == []


def test_past_its_bytes_the_backlog_keeps_records_without_their_text(chat, traced):
    released, export = threading.Event(), traced.exporter.export
    traced.exporter.export = lambda spans: released.wait(30) and export(spans)
    traced.start({"max_backlog_bytes": 40_000, "unweighed_backlog": 0}, capture_content=True)

    for _ in range(6):
        LangChainOpenAI(chat.url).run(message="mug " * 4000)
    released.set()

    spans = traced.spans()
    assert [span.attributes.get(CUT) for span in spans] == [None] * 2 + [("messages",)] * 4
    assert len(spans[-1].attributes["input.value"]) < 3000
    assert traced.values("called") == [("search",)] * 6
    assert len(set(traced.values("setup"))) == 1


def test_calls_that_gather_while_the_recorder_pauses_keep_their_text(chat, traced, monkeypatch):
    monkeypatch.setattr("runnerup.runtime.recording.recorder._BATCH_SECONDS", 5)
    traced.start({"max_backlog_bytes": 40_000, "unweighed_backlog": 0}, capture_content=True)

    for _ in range(6):
        LangChainOpenAI(chat.url).run(message="mug " * 4000)

    assert [span.attributes.get(CUT) for span in traced.spans()] == [None] * 6


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_lines_stay_whole_on_a_pipe_that_processes_share(small_app):
    program = """
import os
os.fork(), os.fork()
for _ in range(8): chat("mug " * 4500)
"""
    variables = {"RUNNERUP_LOG": "/dev/stdout", "RUNNERUP_CAPTURE_CONTENT": "log"}
    with small_app.started(CHAT + program, **variables) as process:
        data = b""
        while piece := process.stdout.read1(4096):
            data += piece
            time.sleep(0.002)

    assert [list(json.loads(line)) for line in data.splitlines()] == [["resourceSpans"]] * 32
