import sys

from shop import buy, search
from smolagents import OpenAIModel, ToolCallingAgent, tool

agent = ToolCallingAgent([tool(search), tool(buy)], OpenAIModel("gpt-4.1"), verbosity_level=-1)
print(agent.run(sys.argv[1]))
