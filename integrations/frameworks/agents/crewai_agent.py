import sys

from crewai import Agent, Crew, Task
from crewai.tools import tool
from shop import buy, search

assistant = Agent(
    role="Shop assistant",
    goal="Help the customer",
    backstory="You work in a small shop.",
    tools=[tool(search), tool(buy)],
    llm="openai/gpt-4.1",
)
task = Task(description=sys.argv[1], expected_output="A short reply", agent=assistant)
print(Crew(agents=[assistant], tasks=[task]).kickoff())
