import sys

from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.tools import tool
from shop import buy, search

agent = Agent(chat_generator=OpenAIChatGenerator(model="gpt-4.1"), tools=[tool(search), tool(buy)])
print(agent.run(messages=[ChatMessage.from_user(sys.argv[1])])["last_message"].text)
