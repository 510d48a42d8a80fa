"""The same small agent in each framework that can hold a write."""

import asyncio
import threading

from tests.support.shop import MESSAGE


class Shop:
    def __init__(self, url, model=None):
        self.given_model = model
        self.url = f"{url}/v1"
        self.bought = []
        self.searched = threading.Event()

        def buy(query: str) -> str:
            """Buy a product and place an order for it."""
            self.bought.append(query)
            return f"Bought: {query}"

        def search(query: str) -> str:
            """Search the catalogue for products."""
            self.searched.set()
            return f"Found: {query}"

        self.functions = [buy, search]

    def run(self, way="async", **options):
        agent = self.agent(**options)
        if way == "sync":
            return self.run_sync(agent)
        return asyncio.run(self.stream(agent) if way == "stream" else self.run_async(agent))

    def run_sync(self, agent):
        # These run the thread's current loop, and leave it open.
        with asyncio.Runner() as runner:
            runner.get_loop()
            return self.run_on_loop(agent)


class LangChain(Shop):
    question = {"messages": [{"role": "user", "content": MESSAGE}]}  # noqa: RUF012

    def model(self):
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(model="gpt-4o", base_url=self.url, api_key="key", max_retries=0)

    def tools(self, direct=None):
        from langchain_core.tools import tool

        return [tool(f, return_direct=f.__name__ == direct) for f in self.functions]

    def agent(self, direct=None, **options):
        from langchain.agents import create_agent

        return create_agent(self.given_model or self.model(), self.tools(direct), **options)

    def run_sync(self, agent):
        return agent.invoke(self.question)

    async def run_async(self, agent):
        return await agent.ainvoke(self.question)

    async def stream(self, agent):
        return [item async for item in agent.astream(self.question, stream_mode="messages")]


class LlamaIndex(Shop):
    def agent(self, direct=None):
        from llama_index.core.agent.workflow import FunctionAgent
        from llama_index.core.tools import FunctionTool
        from llama_index.llms.openai import OpenAI

        tools = [
            FunctionTool.from_defaults(f, return_direct=f.__name__ == direct)
            for f in self.functions
        ]
        llm = OpenAI(model="gpt-4o", api_base=self.url, api_key="key", max_retries=0)
        return FunctionAgent(tools=tools, llm=self.given_model or llm, streaming=False)

    def run_sync(self, agent):
        """It has no sync run, so its other kind of agent takes that place."""
        from llama_index.core.agent.workflow import AgentWorkflow

        return asyncio.run(self.run_async(AgentWorkflow([agent])))

    async def run_async(self, agent):
        handler = agent.run(MESSAGE)
        try:
            return await asyncio.shield(handler)
        except asyncio.CancelledError:
            await handler.cancel_run()
            raise

    async def stream(self, agent):
        agent.streaming = True
        handler = agent.run(MESSAGE)
        events = [event async for event in handler.stream_events()]
        await handler
        return events


class OpenAIAgents(Shop):
    def agent(self, direct=None, needs_approval=False, **options):
        from agents import Agent, OpenAIChatCompletionsModel, function_tool
        from openai import AsyncOpenAI

        client = AsyncOpenAI(base_url=self.url, api_key="key", max_retries=0)
        if direct:
            options["tool_use_behavior"] = {"stop_at_tool_names": [direct]}
        tools = [function_tool(f, needs_approval=needs_approval) for f in self.functions]
        model = OpenAIChatCompletionsModel("gpt-4o", client)
        return Agent("shop", model=self.given_model or model, tools=tools, **options)

    def run_on_loop(self, agent):
        from agents import Runner

        return Runner.run_sync(agent, MESSAGE)

    async def run_async(self, agent, given=MESSAGE):
        from agents import Runner

        return await Runner.run(agent, given)

    async def stream(self, agent):
        from agents import Runner

        return [event async for event in Runner.run_streamed(agent, MESSAGE).stream_events()]


class PydanticAI(Shop):
    def agent(self, requires_approval=False, **options):
        from pydantic_ai import Agent, Tool
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(self.url, "key"))
        tools = [Tool(f, requires_approval=requires_approval) for f in self.functions]
        return Agent(self.given_model or model, tools=tools, retries=0, **options)

    def run_on_loop(self, agent):
        return agent.run_sync(MESSAGE)

    async def run_async(self, agent):
        return await agent.run(MESSAGE)

    async def stream(self, agent):
        async with agent.run_stream(MESSAGE) as result:
            return await result.get_output()


SHOPS = {
    "langchain": LangChain,
    "llama_index": LlamaIndex,
    "openai_agents": OpenAIAgents,
    "pydantic_ai": PydanticAI,
}
