"""A LangChain chat model that answers at once, conversations for it, and an instant decider."""

import itertools

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

import runnerup

INSTANT = f"python:{__name__}:instant"
_customers = itertools.count()
_SENTENCE = "I ordered a blue mug last week and would like to know where the parcel is now. "


def instant(step):
    rest = 0.05 / (len(step.options) - 1)
    return runnerup.Decision.from_probabilities(
        dict.fromkeys(step.options, rest) | {"tool_0": 0.95}
    )


class InstantChat(ChatOpenAI):
    """ChatOpenAI, so that the gate can force it, without the provider's client and its noise."""

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        call = {"name": "tool_0", "args": {"query": "mug"}, "id": "call_0"}
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=[call]))])

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        return self._generate(messages)


def chat_model(kind=InstantChat):
    return kind(model="gpt-4.1", api_key="unused", base_url="http://127.0.0.1:1")


def tools(count):
    def schema():
        query = {"type": "string", "description": "What to look for"}
        properties = {"query": query, "limit": {"type": "integer"}}
        return {"type": "object", "properties": properties, "required": ["query"]}

    return [
        {
            "type": "function",
            "function": {
                "name": f"tool_{number}",
                "description": f"Looks up records of kind {number} and returns the best matches.",
                "parameters": schema(),
            },
        }
        for number in range(count)
    ]


def conversation(length):
    """Instructions, turns of request, call, result and answer, and a new request at the end."""
    messages = [SystemMessage("You are the assistant of a shop. " * 10)]
    for turn in range((length - 2) // 4):
        call = {"name": "tool_1", "args": {"query": "mug"}, "id": f"call_{turn}"}
        messages += [
            HumanMessage(_SENTENCE),
            AIMessage("", tool_calls=[call]),
            ToolMessage(_SENTENCE * 3, tool_call_id=call["id"]),
            AIMessage(_SENTENCE * 2),
        ]
    messages += [HumanMessage(_SENTENCE) for _ in range(length - len(messages))]
    # The same opening over and over would look like a loop, and the gate would stop forcing.
    messages[1] = HumanMessage(f"{_SENTENCE}I am customer {next(_customers)}.")
    return messages


class Backend(SpanExporter):
    """The SDK's batching, into an exporter that only counts."""

    def __init__(self):
        self.outcomes = {}
        self.tracing = TracerProvider()
        self.tracing.add_span_processor(BatchSpanProcessor(self))
        self.metering = MeterProvider([InMemoryMetricReader()])

    def export(self, spans):
        for span in spans:
            outcome = span.attributes.get("tool_selection.outcome", "peer")
            self.outcomes[outcome] = self.outcomes.get(outcome, 0) + 1
        return SpanExportResult.SUCCESS

    def instrument(self, **settings):
        usual = {"model": INSTANT, "allow_force": "*"}
        runnerup.instrument(self.tracing, self.metering, **usual | settings)

    def take(self):
        """The spans since the last time, counted by outcome."""
        runnerup.flush(60)
        self.tracing.force_flush()
        outcomes, self.outcomes = self.outcomes, {}
        return outcomes
