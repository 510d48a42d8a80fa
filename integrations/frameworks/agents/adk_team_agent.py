import asyncio
import sys

from google.adk.agents import Agent
from google.adk.runners import InMemoryRunner
from google.genai.types import UserContent
from shop import search

message, targets, how = sys.argv[1:]
alike = {"model": "gemini-2.5-flash", "tools": [search]}
team = [
    Agent(name=name, description=f"Handles {name}.\nAll of it.", **alike)
    for name in targets.split(",")
]
runner = InMemoryRunner(Agent(name="desk", sub_agents=team, **alike))
if how == "async":
    events = asyncio.run(runner.run_debug(message, quiet=True))
else:
    who = {"user_id": "ann", "session_id": "first"}
    asyncio.run(runner.session_service.create_session(app_name=runner.app_name, **who))
    events = list(runner.run(new_message=UserContent(message), **who))
print(events[-1].content.parts[0].text)
