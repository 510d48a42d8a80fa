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


def test_each_listed_exporter_gets_the_span(small_app, otlp):
    done = small_app.run(CHAT + "chat()", **{ENDPOINT: otlp.url, EXPORTER: "console,otlp"})

    assert json.loads(done.stdout)["name"] == "tool_selection"
    assert len(otlp.spans) == 1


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


def test_the_programs_tracers_stay_dormant(small_app, otlp):
    program = f"""{CHAT}
from opentelemetry import propagate, trace
with trace.get_tracer("app").start_as_current_span("own") as span:
    chat()
    propagate.inject(headers := {{}})
    print(span.is_recording(), headers)
"""
    done = small_app.run(program, **{ENDPOINT: otlp.url})

    assert done.stdout == "False {}\n"
    assert [span.name for span in otlp.spans] == ["tool_selection"]
