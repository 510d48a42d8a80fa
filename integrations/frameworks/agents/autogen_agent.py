import asyncio
import sys

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from shop import buy, search

model = OpenAIChatCompletionClient(model="gpt-4.1")
agent = AssistantAgent("assistant", model, tools=[search, buy], max_tool_iterations=5)
print(asyncio.run(agent.run(task=sys.argv[1])).messages[-1].content)
