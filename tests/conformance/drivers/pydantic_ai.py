import asyncio
from contextlib import contextmanager

import pytest

from tests.conformance.drivers.base import AsyncOnly, Beside
from tests.conformance.drivers.bedrock import client_options
from tests.conformance.drivers.google_genai import client_at, without_retries
from tests.conformance.drivers.langchain import Query
from tests.support.shop import FUNCTIONS, MESSAGE, RESULT, SCHEMA, SECOND_STEP


def history_of(message):
    from pydantic_ai import ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart

    if message is not SECOND_STEP:
        return [ModelRequest.user_text_prompt(message)]
    return [
        ModelRequest.user_text_prompt(MESSAGE),
        ModelResponse([ToolCallPart("search", {"query": "mug"}, "call_0")]),
        ModelRequest([ToolReturnPart("search", RESULT, "call_0")]),
    ]


class PydanticAI(AsyncOnly):
    """Calls the model directly. Whole runs are in tests/frameworks."""

    framework = "pydantic_ai"
    instrument = False

    def __init__(self, url):
        self.model = self.build(url)

    def keywords(self, message, choice):
        from pydantic_ai import ToolDefinition
        from pydantic_ai.models import ModelRequestParameters

        tools = [
            ToolDefinition(name=f.__name__, description=f.__doc__, parameters_json_schema=SCHEMA)
            for f in FUNCTIONS
        ]
        spelled = choice if choice == "required" else [choice]
        return {
            "model": self.model,
            "messages": history_of(message),
            "model_settings": {"tool_choice": spelled} if choice else None,
            "model_request_parameters": ModelRequestParameters(function_tools=tools),
            "instrument": self.instrument,
        }

    async def call_async(self, message, choice):
        from pydantic_ai.direct import model_request

        return await model_request(**self.keywords(message, choice))

    async def receive_async(self, style, message=MESSAGE, choice=None, first_chunk_only=False):
        from pydantic_ai.direct import model_request_stream

        if style == "async":
            return [await self.call_async(message, choice)]
        async with model_request_stream(**self.keywords(message, choice)) as stream:
            async for _ in stream:
                if first_chunk_only:
                    break
        return [stream.get()]

    def summarise(self, received):
        return [call.tool_name for call in received[0].tool_calls], received[0].text or ""

    def agent(self, **options):
        from pydantic_ai import Agent

        agent = Agent(**{"model": self.model, "tools": FUNCTIONS, **options})
        agent.instrument = self.instrument
        return agent

    def structured(self):
        from pydantic_ai import ToolOutput

        agent = self.agent(tools=[], output_type=ToolOutput(Query, name="Query"))
        return asyncio.run(agent.run(MESSAGE)).output


class PydanticAIChat(PydanticAI):
    needs, chat_model, class_name = "pydantic_ai.models.openai", "gpt-4.1", "OpenAIChatModel"

    def build(self, url, **options):
        from openai import AsyncOpenAI
        from pydantic_ai.models import openai
        from pydantic_ai.providers.openai import OpenAIProvider

        client = AsyncOpenAI(base_url=url, api_key="test", max_retries=0)
        provider = OpenAIProvider(openai_client=client)
        return getattr(openai, self.class_name)(self.chat_model, provider=provider, **options)


class PydanticAIResponses(PydanticAIChat):
    class_name = "OpenAIResponsesModel"
    styles = ("async_stream",)


class PydanticAIAnthropic(PydanticAI):
    needs, chat_model = "pydantic_ai.models.anthropic", "claude-haiku-4-5"
    styles = ("async_stream",)

    def build(self, url, **options):
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        client = AsyncAnthropic(base_url=url, api_key="test", max_retries=0)
        provider = AnthropicProvider(anthropic_client=client)
        return AnthropicModel(self.chat_model, provider=provider, **options)


class PydanticAIGemini(PydanticAI):
    needs, chat_model = "pydantic_ai.models.google", "gemini-3.5-flash"
    styles = ("async_stream",)

    def build(self, url, **options):
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        provider = GoogleProvider(api_key="test", base_url=url)
        return GoogleModel(self.chat_model, provider=provider, **options)


class PydanticAIInteractions(PydanticAIGemini):
    needs = "pydantic_ai.models.google_interactions"

    def build(self, url, **options):
        from pydantic_ai.models.google_interactions import GoogleInteractionsModel
        from pydantic_ai.providers.google import GoogleProvider

        provider = GoogleProvider(client=without_retries(client_at(url)))
        return GoogleInteractionsModel(self.chat_model, provider=provider, **options)


class PydanticAIBedrock(PydanticAI):
    needs, chat_model = "pydantic_ai.models.bedrock", "anthropic.claude-haiku-4-5-20251001-v1:0"
    can_force_none = False
    styles = ("async",)

    def build(self, url, **options):
        import boto3
        from pydantic_ai.models.bedrock import BedrockConverseModel
        from pydantic_ai.providers.bedrock import BedrockProvider

        client = boto3.client("bedrock-runtime", **client_options(url))
        provider = BedrockProvider(bedrock_client=client)
        return BedrockConverseModel(self.chat_model, provider=provider, **options)


class PydanticAITraced(Beside, PydanticAIChat):
    @classmethod
    @contextmanager
    def tracing(cls, provider):
        """Pydantic AI makes the spans itself, and OpenInference's processor rewrites them."""
        from pydantic_ai import InstrumentationSettings

        package = pytest.importorskip("openinference.instrumentation.pydantic_ai")
        provider.add_span_processor(package.OpenInferenceSpanProcessor())
        cls.instrument = InstrumentationSettings(tracer_provider=provider)
        try:
            yield
        finally:
            del cls.instrument


DRIVERS = [
    PydanticAIChat,
    PydanticAIResponses,
    PydanticAIAnthropic,
    PydanticAIGemini,
    PydanticAIInteractions,
    PydanticAIBedrock,
    PydanticAITraced,
]
