import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from runnerup.telemetry import otlp as variables
from tests.support.small_app import CHAT

HTTP, GRPC = "http://127.0.0.1:6006", "http://127.0.0.1:4317"
ENDPOINT, PROTOCOL = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_PROTOCOL"
OWN_PROTOCOL, EXPORTER = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_TRACES_EXPORTER"


@pytest.mark.parametrize(
    ("environment", "exporters", "problem"),
    [
        ({}, [], ""),
        ({ENDPOINT: HTTP}, ["otlp_proto_http"], ""),
        ({ENDPOINT: GRPC, EXPORTER: " "}, ["otlp_proto_grpc"], ""),
        ({ENDPOINT: GRPC, PROTOCOL: "HTTP/protobuf"}, ["otlp_proto_http"], ""),
        (
            {ENDPOINT: HTTP, PROTOCOL: "http/protobuf", OWN_PROTOCOL: "grpc"},
            ["otlp_proto_grpc"],
            "",
        ),
        ({ENDPOINT: HTTP, PROTOCOL: "grpc", OWN_PROTOCOL: "gprc"}, ["otlp_proto_grpc"], "'gprc'"),
        ({ENDPOINT: HTTP, PROTOCOL: "http/json"}, ["otlp_proto_http"], "not installed"),
        ({ENDPOINT: HTTP, EXPORTER: "None"}, [], ""),
        ({ENDPOINT: HTTP, EXPORTER: "console"}, ["console"], ""),
        ({ENDPOINT: HTTP, EXPORTER: "Console, otlp,otlp"}, ["console", "otlp_proto_http"], ""),
        ({ENDPOINT: HTTP, EXPORTER: "otlp_proto_grpc"}, ["otlp_proto_grpc"], ""),
        ({ENDPOINT: HTTP, EXPORTER: "otpl"}, [], "names otpl"),
        ({EXPORTER: "otlp"}, ["otlp_proto_http"], ""),
    ],
)
def test_the_variables_choose_the_exporters(environment, exporters, problem, monkeypatch, caplog):
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr(variables, "_make", lambda entry_point, **_: entry_point.name)

    assert [make() for make in variables.span_exporters().values()] == exporters
    assert [problem in message for message in caplog.messages] == [True] * bool(problem)


@pytest.mark.parametrize(("protocol", "port"), [("", 4318), ("grpc", 4317)])
def test_otlp_with_no_endpoint_means_the_specifications(protocol, port, monkeypatch):
    monkeypatch.setattr(os, "environ", {EXPORTER: "otlp", PROTOCOL: protocol})

    assert variables.endpoint() == f"http://localhost:{port}"


@pytest.mark.parametrize(("listed", "sent"), [("console", 0), ("console,otlp", 1)])
def test_each_listed_exporter_gets_the_span(listed, sent, small_app, otlp):
    done = small_app.run(CHAT + "chat()", **{ENDPOINT: otlp.url, EXPORTER: listed})

    assert json.loads(done.stdout)["name"] == "tool_selection"
    assert len(otlp.spans) == sent


def test_what_the_program_sets_for_its_own_backend_does_not_steer_ours(small_app, otlp):
    program = f"""
import os
own = {{{ENDPOINT!r}: "{otlp.url}/own", "OTEL_EXPORTER_OTLP_HEADERS": "authorization=own"}}
os.environ.update(own)
{CHAT}
from runnerup.runtime.recording.recorder import recorder
chat()
recorder.drain_and_export()
print(own.items() <= os.environ.items())
"""

    done = small_app.run(program, **{ENDPOINT: otlp.url, "OTEL_METRICS_EXPORTER": "otlp"})

    assert {request.path for request in otlp.requests} == {"/v1/traces", "/v1/metrics"}
    assert not any("authorization" in request.headers for request in otlp.requests)
    assert done.stdout.strip() == "True"


AFTER_THE_MAIN_THREAD = """
import threading
threading.Thread(target=lambda: (threading.main_thread().join(), chat())).start()
"""


@pytest.mark.parametrize("program", ["chat()", AFTER_THE_MAIN_THREAD], ids=["short", "thread"])
def test_a_program_that_ends_before_its_first_export_reaches_a_grpc_receiver(program, small_app):
    import grpc

    received = []
    export = grpc.unary_unary_rpc_method_handler(lambda body, _: received.append(body) or b"")
    service = "opentelemetry.proto.collector.trace.v1.TraceService"
    handler = grpc.method_handlers_generic_handler(service, {"Export": export})
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    address = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        small_app.run(CHAT + program, **{ENDPOINT: address, PROTOCOL: "grpc"})
    finally:
        server.stop(0)

    (body,) = received
    assert b"tool_selection" in body


def test_the_anthropic_sdk_sends_no_trace_header(small_app, chat, otlp):
    program = f"""
import anthropic
client = anthropic.Anthropic(base_url={chat.url.removesuffix("/v1")!r}, api_key="test")
client.messages.create(model="claude", max_tokens=9, messages=[{{"role": "user", "content": "Hi"}}])
"""
    small_app.run(program, **{ENDPOINT: otlp.url})

    (request,) = chat.requests
    assert "traceparent" not in request.headers


def test_only_a_trace_that_the_program_would_have_had_is_passed_on(small_app):
    incoming = f"00-{'a' * 32}-{'b' * 16}-01"
    program = f"""
from opentelemetry import propagate, trace
from opentelemetry.sdk.trace import TracerProvider
tracer = trace.get_tracer("app")
def send(context=None):
    with tracer.start_as_current_span("outer", context), tracer.start_as_current_span("inner"):
        propagate.inject(headers := {{}})
        print(headers.get("traceparent"))
send()
send(propagate.extract({{"traceparent": "{incoming}"}}))
trace.set_tracer_provider(TracerProvider())
send()
"""
    alone, passed_on, own = small_app.run(program).stdout.split()

    assert alone == "None"
    assert passed_on == incoming
    assert own.startswith("00-")
