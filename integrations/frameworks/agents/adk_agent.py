import asyncio
import sys

from google.adk.agents import Agent
from google.adk.runners import InMemoryRunner
from shop import buy, search

agent = Agent(name="assistant", model="gemini-2.5-flash", tools=[search, buy])
events = asyncio.run(InMemoryRunner(agent).run_debug(sys.argv[1], quiet=True))
print(events[-1].content.parts[0].text)
