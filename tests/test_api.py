import asyncio
import inspect
import sys
from contextvars import copy_context

import pytest

import runnerup
from runnerup.runtime.scope import in_force
from runnerup.settings import Settings
from tests.support.programs import run
from tests.support.shop import TOOLS
from tests.support.small_app import CHAT


def ask(text):
    return [{"role": "user", "content": text}]


def test_the_embedded_model_decides(encoder_files):
    decision = runnerup.decide(ask("What is the status of my orders?"), TOOLS)

    assert decision.choice == "check_orders"
    assert set(decision.probabilities) == {"search", "buy", "check_orders", None}
    assert sum(decision.probabilities.values()) == pytest.approx(1)
    assert decision.confidence == pytest.approx(
        (4 * decision.probabilities["check_orders"] - 1) / 3
    )
    assert runnerup.decide(ask("Why is the sky blue?"), TOOLS).choice is None


def test_decide_takes_a_hosted_model_and_records_nothing(traced):
    traced.start(model="local")

    decision = runnerup.decide(ask("A mug"), TOOLS, model="openai:gpt-6-luna")

    assert (decision.choice, decision.confidence, traced.spans()) == ("buy", 0.81, [])


@pytest.mark.parametrize(
    ("messages", "tools", "cause"),
    [("Hello", TOOLS, "messages"), ([], TOOLS, "messages"), (ask("Hi"), ["search"], "tools")],
)
def test_decide_names_bad_input(messages, tools, cause):
    with pytest.raises(ValueError, match=f"`{cause}` must be"):
        runnerup.decide(messages, tools)


def test_instrument_imports_nothing_heavy():
    program = "import sys, runnerup; runnerup.instrument(); print(*sys.modules)"

    imported = set(run(sys.executable, "-c", program).stdout.split())

    heavy = {"langchain_core", "llama_index", "openai", "anthropic", "numpy", "onnxruntime"}
    clients = {"urllib3", "httpx", "httpx2", "requests", "http.client", "huggingface_hub"}
    assert "runnerup" in imported
    assert not imported & (heavy | clients)


def mode():
    return in_force(Settings()).mode


def hiding_its_kind(function):
    return lambda: function()


@pytest.mark.parametrize("inner", [lambda function: function, hiding_its_kind])
def test_an_override_covers_a_functions_body_and_not_its_caller(inner):
    off, seen = runnerup.override(mode="off"), []

    async def coroutine():
        await asyncio.sleep(0)
        return mode()

    def generator():
        try:
            yield mode()
            with runnerup.override(mode="gate"):
                yield mode()
                yield mode()
            yield mode()
            yield
        finally:
            seen.append(mode())

    async def async_generator():
        try:
            seen.append((yield mode()))
            await asyncio.sleep(0)
            yield mode()
        finally:
            await asyncio.sleep(0)
            seen.append(mode())

    async def main():
        assert await asyncio.gather(*(off(inner(coroutine))() for _ in "ab")) == ["off"] * 2
        stream = off(inner(async_generator))()
        assert [await anext(stream), mode(), await stream.asend("hi")] == ["off", "observe", "off"]
        await stream.aclose()

    asyncio.run(main())
    stream = off(inner(generator))()
    pairs = [(next(stream), mode()) for _ in range(4)]
    stream.close()

    assert pairs == [(inside, "observe") for inside in ("off", "gate", "gate", "off")]
    assert (seen, off(mode)(), mode()) == (["hi", "off", "off"], "off", "observe")
    assert inspect.iscoroutinefunction(off(coroutine))
    assert inspect.isgeneratorfunction(off(generator))
    assert inspect.isasyncgenfunction(off(async_generator))


def test_a_covered_generator_takes_errors_and_returns_its_value():
    @runnerup.override(mode="off")
    def generator():
        try:
            yield
        except KeyError:
            return mode()

    next(stream := generator())

    with pytest.raises(StopIteration, match="off"):
        stream.throw(KeyError())


def test_an_override_may_end_in_another_context():
    def chunks():
        with runnerup.override(mode="off"):
            yield "Hello"

    stream = chunks()

    assert [copy_context().run(next, stream, None) for _ in range(2)] == ["Hello", None]


@pytest.mark.parametrize(
    ("inner", "key"),
    [
        ({"model": "google:other"}, None),
        ({"model": "google:other", "api_key": "inner"}, "inner"),
        ({"model": "openai:other"}, "outer"),
        ({"threshold": 0.9}, "outer"),
    ],
)
def test_an_overrides_key_stays_with_its_provider(inner, key):
    with runnerup.override(model="openai:one", api_key="outer"):
        with runnerup.override(**inner):
            assert in_force(Settings()).api_key == key
        assert in_force(Settings()).api_key == "outer"


def test_a_step_can_be_built_from_exported_names():
    step = runnerup.Step((runnerup.Message("user", "Hi"),), (runnerup.Tool("buy"),))

    assert step.options == ("buy", None)


def test_a_config_must_be_a_trace_config():
    with pytest.raises(ValueError, match="TraceConfig, not a dict"):
        runnerup.instrument(config={"hide_inputs": True})


def test_the_instrumentor_is_opentelemetrys_kind_where_that_is_installed():
    from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

    assert isinstance(runnerup.RunnerupInstrumentor(), BaseInstrumentor)


def test_opentelemetry_instrumentation_is_not_needed(small_app):
    program = f"""
import sys
sys.modules["opentelemetry.instrumentation"] = None
from runnerup import RunnerupInstrumentor
{CHAT}
RunnerupInstrumentor().instrument()
print(RunnerupInstrumentor().is_instrumented_by_opentelemetry)
chat()
RunnerupInstrumentor().uninstrument()
print(RunnerupInstrumentor().is_instrumented_by_opentelemetry)
chat()
"""
    done = small_app.run(program, launcher=())

    assert done.stdout.split() == ["True", "False"]
    assert small_app.outcomes() == ["observed"]
