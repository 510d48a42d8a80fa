"""A library's help desk on LangChain. OPENAI_BASE_URL names the chat model's server."""

import sys

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def find_book(query: str) -> str:
    """Find a book in the library's catalogue."""
    return "Shelf 4"


def renew_loan(query: str) -> str:
    """Renew a loan, to keep a borrowed book for longer."""
    return "Renewed"


agent = create_agent(ChatOpenAI(model="gpt-4.1"), [find_book, renew_loan])
print(agent.invoke({"messages": [("user", sys.argv[1])]})["messages"][-1].text)
