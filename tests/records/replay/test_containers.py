import base64
import gzip
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runnerup.records.traces import json_file
from runnerup.records.traces.containers import read_spans
from runnerup.records.traces.conventions import read_call
from runnerup.records.traces.conventions.calls import ChatCall, Skip
from runnerup.records.traces.losses import Losses
from runnerup.records.traces.spans import Span
from tests.support import replays, shop
from tests.support.decisions import line
from tests.support.replays import genai, llm_span, openinference, pairs

TRACE, SPAN, TEXT = "0a" * 16, "1b" * 8, "Un café, s'il vous plaît"
AT, TIME = 0, "2026-05-28T20:26:40"
ASKED = [{"role": "user", "content": TEXT}]
REPLY = {"role": "assistant", "tool_calls": [{"function": {"name": "search", "arguments": "{}"}}]}
REQUEST = {"messages": ASKED, "tools": shop.TOOLS}


def in_base64(identifier):
    return base64.b64encode(bytes.fromhex(identifier)).decode()


def otlp(attributes=None, **fields):
    fields = {"traceId": TRACE, "spanId": SPAN, **fields}
    return line(llm_span(attributes or openinference(TEXT), at=AT, **fields))


def observation(**fields):
    return {
        "id": SPAN,
        "traceId": TRACE,
        "type": "GENERATION",
        "startTime": f"{TIME}.000Z",
        "input": REQUEST,
        "output": REPLY,
        **fields,
    }


def mlflow_trace(attributes):
    span = {
        "trace_id": in_base64(TRACE),
        "span_id": in_base64(SPAN),
        "start_time_unix_nano": replays.START,
        "attributes": {key: json.dumps(value) for key, value in attributes.items()},
    }
    return {"info": {"trace_id": f"tr-{TRACE}"}, "data": {"spans": [span]}}


AUTOLOG = {
    "mlflow.spanType": "CHAT_MODEL",
    "mlflow.spanInputs": REQUEST,
    "mlflow.spanOutputs": {"choices": [{"message": REPLY}]},
}
FUNCTIONS = [tool["function"] for tool in shop.TOOLS]
GEMINI = {
    "mlflow.spanInputs": {
        "contents": TEXT,
        "config": {"tools": [{"function_declarations": FUNCTIONS}]},
    },
    "mlflow.spanOutputs": {
        "candidates": [
            {"content": {"role": "model", "parts": [{"function_call": {"name": "search"}}]}}
        ]
    },
}
BEDROCK = {
    "mlflow.spanInputs": {
        "messages": [{"role": "user", "content": [{"text": TEXT}]}],
        "toolConfig": {"tools": [{"toolSpec": function} for function in FUNCTIONS]},
    },
    "mlflow.spanOutputs": {
        "output": {"message": {"role": "assistant", "content": [{"toolUse": {"name": "search"}}]}},
        "stopReason": "tool_use",
    },
}
JAEGER_SPAN = {
    "traceID": TRACE.lstrip("0"),
    "spanID": SPAN,
    "operationName": "chat",
    "startTime": replays.START // 1000,
    "duration": 90_000,
    "processID": "p1",
    "tags": [{"key": k, "type": "string", "value": v} for k, v in openinference(TEXT).items()],
}
JAEGER = {"traceID": TRACE, "spans": [JAEGER_SPAN], "processes": {"p1": {"serviceName": "shop"}}}
(OTLP_SPAN,) = json.loads(otlp())["resourceSpans"][0]["scopeSpans"][0]["spans"]
ADK = {
    "gcp.vertex.agent.llm_request": json.dumps(GEMINI["mlflow.spanInputs"]),
    "gcp.vertex.agent.llm_response": json.dumps(GEMINI["mlflow.spanOutputs"]["candidates"][0]),
}


def in_snake_case(text):
    return re.sub(r'"[a-z]+[A-Z]\w+":', lambda key: re.sub("([A-Z])", r"_\1", key[0]).lower(), text)


def serialized(name, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", name], "kwargs": fields}


RUN = {"id": SPAN, "trace_id": TRACE, "run_type": "llm", "start_time": TIME}
RUN_START = RUN | {
    "inputs": {"messages": [[serialized("HumanMessage", content=TEXT)]]},
    "extra": {"invocation_params": {"tools": shop.TOOLS}},
}
ANSWER = serialized("AIMessageChunk", content="", tool_calls=[{"name": "search", "args": {}}])
RUN_END = {"id": SPAN, "dotted_order": "1", "outputs": {"generations": [[{"message": ANSWER}]]}}
OBJECTS = {
    "jaeger": {"data": [JAEGER], "errors": None},
    "jaeger's third api": {"result": json.loads(otlp())},
    "tempo": {"batches": [{"instrumentationLibrarySpans": [{"spans": [OTLP_SPAN]}]}]},
    "tempo's second api": {"trace": json.loads(otlp()), "metrics": {}},
    "a page of phoenix": {"data": [json.loads(in_snake_case(json.dumps(OTLP_SPAN)))]},
    "adk": json.loads(otlp(ADK)),
    "langsmith": {"runs": [RUN_START | RUN_END]},
    "langsmith, in halves": {"post": [RUN_START], "patch": [RUN_END]},
    "langsmith, as a tree": RUN
    | {"id": TRACE, "run_type": "chain", "child_runs": [RUN_START | RUN_END]},
    "langsmith, from openai": RUN | {"inputs": REQUEST, "outputs": AUTOLOG["mlflow.spanOutputs"]},
    "langsmith, with dumped messages": RUN_START
    | {"inputs": {"messages": [{"type": "human", "data": {"content": TEXT}}]}}
    | {"outputs": {"generations": [{"message": {"type": "ai", **ANSWER["kwargs"]}}]}},
    "langfuse export": [observation()],
    "langfuse api": {"data": [observation()], "meta": {}},
    "langfuse trace": {"trace": {"id": TRACE}, "observations": [observation()]},
    "langfuse, encoded twice": observation(input=json.dumps(json.dumps(REQUEST))),
    "langfuse, with unset parameters": observation(modelParameters={"tool_choice": "null"}),
    "langfuse, with a uuid": observation(traceId="0a0a0a0a-0a0a-0a0a-0a0a-0a0a0a0a0a0a"),
    "langfuse, from langchain": observation(
        input=[*ASKED, *({"role": "tool", "content": tool} for tool in shop.TOOLS)],
        output={"role": "assistant", "additional_kwargs": REPLY},
    ),
    "langfuse, from genai": observation(
        input=genai(TEXT)["gen_ai.input.messages"],
        output=genai(TEXT)["gen_ai.output.messages"],
        metadata={"attributes": {k: v for k, v in genai().items() if "messages" not in k}},
    ),
    "langfuse blob storage": {
        **{key: value for key, value in observation().items() if key.islower()},
        "trace_id": TRACE,
        "start_time": TIME.replace("T", " "),
    },
    "mlflow autolog": mlflow_trace(AUTOLOG),
    "mlflow, from gemini": mlflow_trace(AUTOLOG | GEMINI),
    "mlflow, from bedrock": mlflow_trace(AUTOLOG | BEDROCK),
    "mlflow search": {"traces": [mlflow_trace(openinference(TEXT))], "next_page_token": None},
    "the sdk's to_json": {
        "context": {"trace_id": f"0x{TRACE}", "span_id": f"0x{SPAN}"},
        "start_time": f"{TIME}Z",
        "attributes": genai(TEXT),
    },
}
EVENT = {
    "name": "gen_ai.client.inference.operation.details",
    "attributes": pairs(genai(TEXT, encode=list)),
}
FILES = {
    "otlp": otlp(),
    "gzip": gzip.compress(otlp().encode()),
    "utf-16": otlp().encode("utf-16"),
    "base64 ids": otlp(traceId=in_base64(TRACE), spanId=in_base64(SPAN)),
    "snake case": in_snake_case(otlp()),
    "indented utf-16": json.dumps([JAEGER], indent=1).replace("\n", "\r\n").encode("utf-16"),
    "indented by hand": f'{{"data": [\n  {json.dumps(JAEGER)}\n]}}',
    "indented": json.dumps(json.loads(otlp()), indent=2),
    "null for a default": otlp(name=None, parentSpanId=None, status=None),
    "beside metrics": '{"resourceMetrics": []}\n\n' + otlp(),
    "structured genai": otlp(genai(TEXT, encode=list)),
    "genai in an event": otlp({"gen_ai.operation.name": "chat"}, events=[EVENT]),
    "marked langfuse": json.dumps(observation()).encode("utf-8-sig"),
    **{name: json.dumps(value) for name, value in OBJECTS.items()},
    **{f"indented {name}": json.dumps(value, indent=1) for name, value in OBJECTS.items()},
}


@pytest.mark.parametrize("data", FILES.values(), ids=FILES)
def test_every_container_gives_the_same_decision(data, replay):
    summary = replay(data)

    (row,) = replay.rows
    assert summary["warnings"] == []
    assert row.trace_id == TRACE
    assert row.started == replays.START / 1e9
    assert row.message == TEXT
    assert row.content.step.options == ("search", "buy", "check_orders", None)
    assert row.called == ("search",)


def test_an_array_on_one_line_is_read_past_the_limit_on_lines(replay, monkeypatch):
    monkeypatch.setattr(json_file, "MAX_LINE_MIB", 1)
    export = [observation(id=f"id-{n}", padding="x" * 300_000) for n in range(9)]

    assert replay(json.dumps(export))["decided"] == 9


@pytest.mark.parametrize("damage", [lambda item: item[:-50], lambda item: item.replace("Un", '"')])
def test_a_damaged_array_is_an_error_that_says_where(damage, replay):
    items = [json.dumps(observation(id=f"id-{n}")) for n in range(3)]

    refusal = replay.refusal(f"[\n{items[0]},\n{damage(items[1])},\n{items[2]}]")

    assert f"{replay.traces} cannot be read at line 3, in item 2" in refusal


@pytest.mark.parametrize(
    "trace",
    [
        {"observations": [observation(id="a", startTime="soon"), observation()]},
        {**JAEGER, "spans": [JAEGER_SPAN | {"tags": [7]}, JAEGER_SPAN]},
        {"info": {}, "data": {"spans": [{}, *mlflow_trace(AUTOLOG)["data"]["spans"]]}},
        json.loads(line(OTLP_SPAN | {"attributes": 7}, OTLP_SPAN)),
    ],
)
def test_one_bad_span_costs_that_span_only(trace, replay):
    summary = replay(json.dumps(trace))

    assert summary["decided"] == 1
    assert summary["warnings"] == [f"Skipped 1 cut-off or unreadable line in {replay.traces}."]


def test_a_sound_file_in_an_unknown_layout_is_described_and_not_called_damaged(replay):
    refusal = replay.refusal(json.dumps({"eval_set_id": "shop", "eval_cases": []}))

    assert "has the keys eval_set_id, eval_cases" in refusal
    assert "What is read: conversations" in refusal
    assert "unreadable" not in refusal


def test_a_run_that_never_ended_is_decided_with_no_reply(replay):
    assert replay(json.dumps(RUN_START))["without_reply"] == 1


def test_langfuses_flattened_metadata_and_model_are_read_and_a_provider_is_no_prompt(replay):
    tools = {"attributes.gen_ai.tool.definitions": json.dumps(FUNCTIONS)}
    exported = observation(
        input=ASKED, metadata=tools, providedModelName="m", modelParameters={"system": "openai"}
    )

    replay(json.dumps(exported))

    (row,) = replay.rows
    assert [message.role for message in row.content.step.messages] == ["user"]
    assert (row.chat_model, len(row.content.step.tools)) == ("m", 3)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "Found no spans"),
        ("id,type,input\n1,GENERATION,hello\n", "a JSON export of Jaeger"),
        (otlp({"http.method": "GET"}), "none is an LLM span"),
    ],
)
def test_a_source_with_nothing_to_replay_says_why_and_writes_no_log(data, cause, replay):
    assert cause in replay.refusal(data)
    assert not replay.log.exists()


@pytest.mark.parametrize("ending", [{}, {"llm.token_count.total": 9}])
@pytest.mark.parametrize("size", [120, 127, 128, 129, 136])
def test_where_the_container_hides_what_was_dropped_only_a_full_span_with_no_end_is_cut(
    size, ending
):
    count = size - len(openinference(tools=[]) | ending)
    attributes = openinference(tools=[{"name": f"tool_{n}"} for n in range(count)]) | ending
    span = Span(name="", trace_id=TRACE, span_id=SPAN, start_ns=0, end_ns=0, attributes=attributes)

    if size == 128 and not ending:
        assert read_call(span) is Skip.ATTRIBUTES_DROPPED
        span.dropped = 0
    assert len(read_call(span).step.tools) == count


def test_a_gap_in_the_tools_numbers_shows_that_some_were_dropped():
    attributes = openinference()
    del attributes["llm.tools.0.tool.json_schema"]
    span = Span(name="", trace_id=TRACE, span_id=SPAN, start_ns=0, end_ns=0, attributes=attributes)

    assert read_call(span) is Skip.ATTRIBUTES_DROPPED


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["role", "parts", "type", "name", "content"]), inner)
    ),
    max_leaves=4,
)


def damaged(value, data):
    if not (value and isinstance(value, dict | list)) or data.draw(st.integers(0, 5)) == 0:
        return data.draw(JSON)
    copy = value.copy()
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = damaged(value[key], data)
    return copy


@given(
    st.sampled_from([*OBJECTS.values(), json.loads(otlp()), json.loads(otlp(genai()))]), st.data()
)
def test_a_value_of_any_shape_anywhere_is_read_or_counted(tmp_path_factory, value, data):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(damaged(value, data)))

    for span in filter(None, read_spans(str(path), lambda _: None, Losses())):
        assert isinstance(read_call(span), ChatCall | Skip | None)
