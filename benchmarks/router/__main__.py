"""The example router with and without the gate, and the decisions on a catalogue of 500 tools.

Run `python -m benchmarks.router`. The embedded model decides, unfitted.
"""

import itertools
import statistics
import time

from llama_index.core import MockEmbedding
from llama_index.core.objects import ObjectIndex
from llama_index.core.tools import FunctionTool
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import runnerup
from examples.router.help_desk import PAGES, help_desk
from examples.router.stand_in import slow_chat_server

# Model-labelled, and written before any was tried.
QUESTIONS = {
    "shipping": [
        *("How long does delivery take?", "Do you ship to Norway?", "What does shipping cost?"),
        *("When will my parcel arrive?", "Can I have it by Friday?", "Is postage free?"),
    ],
    "returns": [
        *("How do I return a kite?", "Can I get a refund?", "I want to send this back"),
        *("It arrived broken, what now?", "Who pays for return shipping?", "It doesn't fit"),
    ],
    "payments": [
        *("Which cards do you accept?", "Can I pay by bank transfer?", "Do you take PayPal?"),
        *("Can I get an invoice?", "Is cash on delivery possible?", "Do you take Amex?"),
    ],
}
VERBS = ("find", "list", "create", "update", "delete")
AREAS = "sales support billing legal hiring travel warehouse marketing payroll security"
THINGS = "ticket report contract invoice contact meeting budget policy request document"


def start(mode):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    runnerup.instrument(mode=mode, tracer_provider=provider)
    return exporter


def route(mode):
    start(mode)
    with slow_chat_server() as server:
        engine = help_desk(server.url)
        engine.query("Hello")
        runnerup.flush(120)  # The model has loaded.
        server.calls, seconds, right = 0, [], 0
        for page, questions in QUESTIONS.items():
            for question in questions:
                began = time.perf_counter()
                right += str(engine.query(question)) == PAGES[page][1]
                seconds.append(time.perf_counter() - began)
    print(
        f"{mode}: {server.calls} chat calls for {len(seconds)} questions, {right} routed right, "
        f"mean {statistics.mean(seconds):.2f} s, quickest {min(seconds):.3f} s"
    )


def shortlist():
    tools = [
        FunctionTool.from_defaults(
            lambda query: query,
            f"{verb}_{area}_{thing}",
            f"{verb.title()} a {thing} that belongs to the {area} team, given its name or number.",
        )
        for verb, area, thing in itertools.product(VERBS, AREAS.split(), THINGS.split())
    ]
    retriever = ObjectIndex.from_objects(tools, embed_model=MockEmbedding(8)).as_retriever()
    exporter, began = start("observe"), time.perf_counter()
    while "observed" not in outcomes(exporter):  # Until then, the tools are being encoded.
        retriever.retrieve("Hello")
        runnerup.flush(120)
    encoding = time.perf_counter() - began
    exporter.clear()
    for area, thing in itertools.product(AREAS.split(), THINGS.split()[:3]):
        retriever.retrieve(f"Find the latest {thing} from {area}")
        runnerup.flush(120)
    seconds = [(span.end_time - span.start_time) / 1e9 for span in exporter.get_finished_spans()]
    print(
        f"{len(tools)} tools: {encoding:.1f} s to the first decision, then a median of "
        f"{statistics.median(seconds):.3f} s and at most {max(seconds):.3f} s, {outcomes(exporter)}"
    )


def outcomes(exporter):
    return {span.attributes["tool_selection.outcome"] for span in exporter.get_finished_spans()}


for each in ("off", "observe", "gate"):
    route(each)
shortlist()
