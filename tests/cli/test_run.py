import signal
from importlib.metadata import entry_points

import pytest

from tests.support.programs import logged_spans, run
from tests.support.small_app import CHAT, LAUNCHER

SHOP = "examples.toy_shop"
PURCHASE = "I want to buy the robot kit, please place an order"
ONE_CALL = CHAT + "chat()\n"
OWN_PROVIDER = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
tracer = trace.get_tracer("app")
provider = TracerProvider()
trace.set_tracer_provider(provider)
exporter = export.ConsoleSpanExporter(formatter=lambda span: span.name + " ")
provider.add_span_processor(export.BatchSpanProcessor(exporter))
tracer.start_span("own").end()
"""
OWN_OTLP = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
"""
OWN_FILTER = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
class Filter(export.SpanExporter):
    def __init__(self):
        self.inner = OTLPSpanExporter()
    def export(self, spans):
        return self.inner.export([span for span in spans if span.name != "private"])
provider.add_span_processor(export.BatchSpanProcessor(Filter()))
"""


@pytest.fixture
def run_python(small_app):
    return lambda program, **options: small_app.run(
        program, launcher=("runnerup", "run"), **options
    )


def test_the_example_is_shown_logged_gated_and_exported(encoder_files, otlp, tmp_path):
    log = tmp_path / "log.jsonl"

    done = run(
        *("runnerup", "run", "python", "-m", f"{SHOP}.langchain_agent", PURCHASE),
        RUNNERUP_MODE="force",
        RUNNERUP_ALLOW_FORCE="buy_*",
        RUNNERUP_TIMEOUT=60,
        RUNNERUP_LOG=log,
        OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url,
        HF_HUB_OFFLINE=1,
    )

    assert "shop: Order 1003 placed: 1 x robot kit" in done.stdout
    assert "scripted stand-in" in done.stderr
    assert "called buy_product  forced" in done.stderr
    logged = logged_spans(log)
    assert [span["attributes"]["tool_selection.step"] for span in logged] == [0, 1]
    assert [span.span_id.hex() for span in otlp.spans] == [span["spanId"] for span in logged]


def test_opentelemetry_instrument_puts_decisions_in_the_llm_spans_trace(encoder_files, otlp):
    done = run(
        *("opentelemetry-instrument", "python", "-m", f"{SHOP}.langchain_agent", PURCHASE),
        OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url,
        OTEL_EXPORTER_OTLP_PROTOCOL="http/protobuf",
        # Each other instrumentor would import its framework, which takes longer than the test.
        OTEL_PYTHON_DISABLED_INSTRUMENTATIONS=",".join(
            entry_points(group="opentelemetry_instrumentor").names - {"runnerup", "langchain"}
        ),
    )

    def traces(kind):
        return [
            span.trace_id
            for span in otlp.spans
            for attribute in span.attributes
            if (attribute.key, attribute.value.string_value) == ("openinference.span.kind", kind)
        ]

    assert done.returncode == 0, done.stderr
    assert len(traces("DECISION")) == 2
    assert set(traces("DECISION")) <= set(traces("LLM"))


@pytest.mark.parametrize(
    "program", [OWN_PROVIDER + ONE_CALL, OWN_PROVIDER + OWN_OTLP + ONE_CALL + "provider.shutdown()"]
)
def test_decisions_go_to_an_applications_own_provider_and_the_endpoint(program, run_python, otlp):
    done = run_python(program, OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url)

    assert done.stdout.split() == ["own", "tool_selection"]
    assert "Overriding" not in done.stderr
    assert [span.name for span in otlp.spans] == ["tool_selection"]


def test_an_applications_later_spans_are_not_exported_for_it(run_python, otlp):
    private = "import runnerup; runnerup.flush(60); tracer.start_span('private').end()"

    for exporter in ("", OWN_FILTER):
        program = OWN_PROVIDER + exporter + ONE_CALL + private
        run_python(program, OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url)

    names = [span.name for span in otlp.spans]
    assert names == ["tool_selection"] * 2


def test_variables_that_the_program_loads_are_honoured(run_python, small_app):
    (small_app.folder / "other.py").write_text("from model import decide")
    dotenv = {
        "RUNNERUP_LOG": "other.jsonl",
        "RUNNERUP_MODE": "gate",
        "RUNNERUP_MODEL": "python:other:decide",
        "RUNNERUP_CAPTURE_CONTENT": "log",
        "OPENINFERENCE_HIDE_INPUTS": "true",
    }

    done = run_python(f"{CHAT}import os; os.environ.update({dotenv}); chat()", RUNNERUP_MODE="off")

    (span,) = logged_spans(log := small_app.folder / "other.jsonl")
    names = ("tool_selection.mode", "decision.model_name", "input.value")
    assert [span["attributes"][name] for name in names] == ["gate", "other:decide", "__REDACTED__"]
    assert done.stderr.endswith(f"runnerup report {log}\n")


def test_relative_paths_hold_for_a_process_in_another_directory(tmp_path):
    done = run(
        *("runnerup", "run", "sh", "-c", "echo $RUNNERUP_LOG $RUNNERUP_MODEL"),
        cwd=tmp_path,
        RUNNERUP_LOG="log.jsonl",
        RUNNERUP_MODEL="local:model.json",
    )

    assert done.stdout == f"{tmp_path}/log.jsonl local:{tmp_path}/model.json\n"


def test_the_log_is_written_with_no_sdk_while_the_model_loads(encoder_files, small_app):
    program = "import runnerup; runnerup.instrument()\n" + ONE_CALL

    small_app.run(program, launcher=(), RUNNERUP_MODEL="local")

    (span,) = logged_spans(small_app.log)
    assert sorted(span["attributes"]["tool_selection.options"]) == ["(none)", "buy"]
    assert int(span["traceId"], 16) and int(span["spanId"], 16)


def test_input_output_and_exit_status_pass_through(run_python):
    done = run_python("import sys; print(input().upper()); sys.exit(7)", input="hello\n")

    assert done.stdout == "HELLO\n"
    (line,) = done.stderr.splitlines()
    assert line.startswith("runnerup: the program ended with no decision.")
    assert done.returncode == 7


def test_a_broken_standard_error_leaves_the_exit_status_alone(run_python):
    broken_pipe = "import os; reader, writer = os.pipe(); os.close(reader); os.dup2(writer, 2)\n"

    assert run_python(broken_pipe + ONE_CALL, PYTHONUNBUFFERED="").returncode == 0


def test_a_signal_reaches_the_program(small_app):
    with small_app.started(
        "import time; print(flush=True); time.sleep(60)", launcher=LAUNCHER
    ) as child:
        child.stdout.readline()
        child.terminate()

        assert child.wait(30) == -signal.SIGTERM


def test_the_programs_own_sitecustomize_still_runs(run_python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MINE = 'mine'")

    done = run_python("import sitecustomize; print(sitecustomize.MINE)", PYTHONPATH=tmp_path)

    assert done.stdout == "mine\n"


def test_opentelemetrys_variable_disables_it(run_python):
    done = run_python(ONE_CALL, OTEL_PYTHON_DISABLED_INSTRUMENTATIONS="redis, runnerup")

    assert (done.stderr, done.returncode) == ("", 0)


def test_an_endpoint_without_the_extra_gets_one_line(run_python, otlp, tmp_path):
    hide = "import sys; sys.modules['opentelemetry.exporter.otlp'] = None"
    (tmp_path / "sitecustomize.py").write_text(hide)

    done = run_python("pass", PYTHONPATH=tmp_path, OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url)

    missing_extra, no_decision = done.stderr.splitlines()
    assert "runnerup[otlp]" in missing_extra
    assert "no decision" in no_decision


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["run"], "name a program"), (["run", "app.py"], "run python app.py"), (["rnu"], "'rnu'")],
)
def test_a_mistake_gets_one_line_and_status_2(arguments, cause, cli):
    assert cause in cli.refusal(*arguments)
    assert len(cli.err.splitlines()) == 1
