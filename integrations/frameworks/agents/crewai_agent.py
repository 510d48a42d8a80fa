"""An ordinary CrewAI crew. `OPENAI_BASE_URL` and `OPENAI_API_KEY` say where its model is."""

import sys

from crewai import Agent, Crew, Task
from crewai.tools import tool


@tool("search")
def search(query: str) -> str:
    """Search the catalogue for products."""
    return f"Found: {query}"


@tool("buy")
def buy(query: str) -> str:
    """Buy a product and place an order for it."""
    return f"Bought: {query}"


assistant = Agent(
    role="Shop assistant",
    goal="Help the customer",
    backstory="You work in a small shop.",
    tools=[search, buy],
    llm="openai/gpt-4.1",
)
task = Task(description=sys.argv[1], expected_output="A short reply", agent=assistant)
print(Crew(agents=[assistant], tasks=[task]).kickoff())
