import sys

from shop import buy, search
from strands import Agent, tool

model = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
agent = Agent(model=model, tools=[tool(search), tool(buy)], callback_handler=None)
print(agent(sys.argv[1]))
