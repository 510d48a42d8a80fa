"""The decision sits beside the LLM span, whichever instrumentor makes that."""

from contextlib import contextmanager
from importlib.util import find_spec

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import LLMToolSelectorMiddleware
from langchain_core.prompts import ChatPromptTemplate

from tests.conformance.drivers.langchain import LangChainOpenAI
from tests.conformance.drivers.llama_index import LlamaIndexOpenAI
from tests.frameworks.test_langchain import INPUT, WAYS
from tests.frameworks.test_llama_index import FunctionAgent, run
from tests.support import programs
from tests.support.harness import Harness
from tests.support.scripted import script
from tests.support.servers import ChatServer, DecisionServer
from tests.support.shop import FUNCTIONS


@contextmanager
def beside(module, class_name, traced):
    instrumentor = getattr(pytest.importorskip(module), class_name)()
    instrumentor.instrument(tracer_provider=traced.provider, skip_dep_check=True)
    traced.start()
    try:
        yield
    finally:
        instrumentor.uninstrument()


def parents(spans):
    return {(span.context.trace_id, span.parent.span_id) for span in spans}


def llm_spans(traced):
    return [
        span
        for span in traced.exporter.get_finished_spans()
        if span.attributes.get("openinference.span.kind") == "LLM" or span.name == "ChatOpenAI.chat"
    ]


def check_langchain(chat, traced):
    driver = LangChainOpenAI(chat.url)
    for way in ("invoke", "ainvoke", "stream", "astream"):
        WAYS[way](create_agent(driver.model, FUNCTIONS), INPUT)
        WAYS[way](ChatPromptTemplate([("user", "Mugs?")]) | driver.bound(), {})

    assert len(parents(traced.spans())) == 12
    assert parents(traced.spans()) == parents(llm_spans(traced))


def test_langchain_under_openinference(chat, traced):
    with beside("openinference.instrumentation.langchain", "LangChainInstrumentor", traced):
        check_langchain(chat, traced)


def test_a_shortlist_sits_beside_the_step_that_it_serves(chat, traced):
    script(chat, '{"tools": ["search"]}', "Hello.")
    model, middleware = LangChainOpenAI(chat.url).model, [LLMToolSelectorMiddleware()]

    with beside("openinference.instrumentation.langchain", "LangChainInstrumentor", traced):
        create_agent(model, FUNCTIONS, middleware=middleware).invoke(INPUT)

    assert traced.values("point") == ["shortlist", "tool"]
    assert len({trace_id for trace_id, _ in parents(traced.spans() + llm_spans(traced))}) == 1


def check_openllmetry():
    with ChatServer() as chat, DecisionServer() as decisions:
        traced = Harness(decisions.url)
        with beside("opentelemetry.instrumentation.langchain", "LangchainInstrumentor", traced):
            check_langchain(chat, traced)


def test_langchain_under_openllmetry():
    if not find_spec("opentelemetry.instrumentation.langchain"):
        pytest.skip("OpenLLMetry is not installed")
    # In a process of its own, because its `uninstrument` leaves it in place.
    program = "import tests.frameworks.test_parent_span as here; here.check_openllmetry()"

    done = programs.run("python", "-c", program)

    assert done.returncode == 0, done.stderr


def test_llama_index(chat, traced):
    with beside("openinference.instrumentation.llama_index", "LlamaIndexInstrumentor", traced):
        run(FunctionAgent(tools=FUNCTIONS, llm=LlamaIndexOpenAI(chat.url).llm))

    assert len(parents(traced.spans())) == 2
    assert parents(traced.spans()) == parents(llm_spans(traced))


def test_the_current_span_with_no_other_instrumentor(chat, traced):
    traced.start()

    with traced.provider.get_tracer("app").start_as_current_span("request") as request:
        create_agent(LangChainOpenAI(chat.url).model, FUNCTIONS).invoke(INPUT)

    assert parents(traced.spans()) == {(request.context.trace_id, request.context.span_id)}
