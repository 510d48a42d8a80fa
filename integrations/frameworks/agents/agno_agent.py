import sys

from agno.agent import Agent
from agno.models.openai import OpenAIChat
from shop import buy, search

agent = Agent(model=OpenAIChat("gpt-4.1"), tools=[search, buy], telemetry=False)
print(agent.run(sys.argv[1]).content)
