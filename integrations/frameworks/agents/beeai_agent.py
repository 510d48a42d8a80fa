import asyncio
import sys

from beeai_framework.adapters.openai import OpenAIChatModel
from beeai_framework.agents.requirement import RequirementAgent
from beeai_framework.tools import tool
from shop import buy, search


async def main():
    # At any address but OpenAI's, BeeAI would ask for JSON in place of a required tool.
    model = OpenAIChatModel("gpt-4.1", tool_choice_support={"required", "single", "auto", "none"})
    agent = RequirementAgent(llm=model, tools=[tool(search), tool(buy)])
    print((await agent.run(sys.argv[1])).last_message.text)


asyncio.run(main())
