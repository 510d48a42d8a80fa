import asyncio
from contextlib import contextmanager

from tests.conformance.drivers.base import AsyncOnly, Beside
from tests.conformance.drivers.langchain import Query
from tests.conformance.drivers.sdks import as_items, summarise_responses
from tests.support.shop import FUNCTIONS, MESSAGE


class Agents(AsyncOnly):
    """Calls the model as the runner does. Whole runs are in tests/frameworks."""

    framework, needs, chat_model = "openai_agents", "agents", "gpt-4.1"
    summarise = staticmethod(summarise_responses)

    def __init__(self, url):
        import agents
        from openai import AsyncOpenAI

        client = AsyncOpenAI(base_url=url, api_key="test", max_retries=0)
        self.model = getattr(agents, self.class_name)(self.chat_model, client)
        self.tools = [agents.function_tool(function) for function in FUNCTIONS]

    def send(self, method, message, choice):
        from agents import ModelSettings, ModelTracing

        arguments = (ModelSettings(tool_choice=choice), self.tools, None, [], ModelTracing.ENABLED)
        held = {"previous_response_id": None, "conversation_id": None, "prompt": None}
        return method(None, as_items(message), *arguments, **held)

    async def call_async(self, message, choice):
        return await self.send(self.model.get_response, message, choice)

    async def stream_async(self, message, choice):
        return self.send(self.model.stream_response, message, choice)

    def agent(self, **options):
        from agents import Agent

        return Agent(**{"name": "Shop", "model": self.model, "tools": self.tools, **options})

    def structured(self):
        from agents import Runner

        agent = self.agent(tools=[], output_type=Query)
        return asyncio.run(Runner.run(agent, MESSAGE)).final_output


class AgentsResponses(Agents):
    class_name = "OpenAIResponsesModel"


class AgentsChat(Agents):
    class_name = "OpenAIChatCompletionsModel"


class AgentsTraced(Beside, AgentsResponses):
    instrumentor = "openai_agents.OpenAIAgentsInstrumentor"

    @classmethod
    @contextmanager
    def tracing(cls, provider):
        import agents

        agents.set_trace_processors([])  # Its own would upload the traces.
        agents.set_tracing_disabled(False)
        try:
            with super().tracing(provider):
                yield
        finally:
            agents.set_tracing_disabled(True)

    async def receive_async(self, *arguments, **options):
        from agents import agent_span, trace

        with trace("Shop"), agent_span("Shop"):
            return await super().receive_async(*arguments, **options)


DRIVERS = [AgentsResponses, AgentsChat, AgentsTraced]
