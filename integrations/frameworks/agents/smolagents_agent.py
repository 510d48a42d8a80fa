"""An ordinary smolagents agent. `OPENAI_BASE_URL` and `OPENAI_API_KEY` say where its model is."""

import sys

from smolagents import OpenAIModel, ToolCallingAgent, tool


@tool
def search(query: str) -> str:
    """Search the catalogue for products.

    Args:
        query: What to look for.
    """
    return f"Found: {query}"


@tool
def buy(query: str) -> str:
    """Buy a product and place an order for it.

    Args:
        query: What to buy.
    """
    return f"Bought: {query}"


agent = ToolCallingAgent([search, buy], OpenAIModel("gpt-4.1"), verbosity_level=-1)
print(agent.run(sys.argv[1]))
