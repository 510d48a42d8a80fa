"""Writes traces.jsonl: the LangChain agent as OpenInference's instrumentor traces it.

    python -m examples.toy_shop.record_traces

It needs openinference-instrumentation-langchain and opentelemetry-exporter-otlp, but not runnerup.
"""

import csv
import json
from itertools import islice
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from examples.toy_shop.langchain_agent import answer

MESSAGES = 20
HERE = Path(__file__).parent


def main() -> None:
    exporter = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"service.name": "toy-shop"}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    LangChainInstrumentor().instrument(tracer_provider=provider)
    with (HERE / "messages.csv").open(encoding="utf-8") as cases:
        for case in islice(csv.DictReader(cases), MESSAGES):
            answer(case["message"])
    with (HERE / "traces.jsonl").open("w", encoding="utf-8") as traces:
        for span in exporter.get_finished_spans():
            if span.attributes["openinference.span.kind"] == "LLM":  # To keep the file small.
                batch = MessageToDict(encode_spans([span]))
                print(json.dumps(batch, separators=(",", ":")), file=traces)


if __name__ == "__main__":
    main()
