import asyncio
import sys

from agent_framework import Agent
from agent_framework.openai import OpenAIChatClient
from shop import buy, search

agent = Agent(client=OpenAIChatClient(model="gpt-4.1"), tools=[search, buy])
print(asyncio.run(agent.run(sys.argv[1])).text)
