"""runnerup switched on in this process, with a stand-in decision API and spans kept in memory."""

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import runnerup
from runnerup.runtime import engine
from runnerup.runtime.limits import Limits

PREFIX = "tool_selection."


class Harness:
    def __init__(self, decisions_url):
        self.now = 0.0
        """The time for runnerup's pauses and retries, which passes only when a test says so."""
        self.exporter = InMemorySpanExporter()
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        # The long timeout keeps a busy machine from changing an outcome.
        self.defaults = {"model": "openai:gpt-6-luna", "base_url": decisions_url, "timeout": 20}
        self.defaults["allow_force"] = "*"

    def start(self, limits=(), **settings):
        runnerup.instrument(**{"tracer_provider": self.provider, **self.defaults, **settings})
        started, limits = engine.active, Limits(clock=lambda: self.now, **dict(limits))
        engine.active = engine.Engine(started.settings, started.emitter, limits)

    def spans(self):
        assert runnerup.flush(30)
        return [s for s in self.exporter.get_finished_spans() if s.name == "tool_selection"]

    def selections(self):
        """Each span's `tool_selection.` attributes, without the prefix."""
        return [
            {k.removeprefix(PREFIX): v for k, v in span.attributes.items() if k.startswith(PREFIX)}
            for span in self.spans()
        ]

    def only(self):
        (selection,) = self.selections()
        return selection

    def values(self, name):
        return [selection.get(name) for selection in self.selections()]
