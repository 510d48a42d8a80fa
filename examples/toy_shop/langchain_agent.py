"""The toy shop as a LangChain agent.

TOY_SHOP_MODEL names the chat model as `init_chat_model` does, such as openai:gpt-4.1-mini.
"""

import os
from functools import cache

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model

from examples.toy_shop import counter, shop, stand_in


@cache
def _agent():
    if name := os.environ.get("TOY_SHOP_MODEL"):
        model = init_chat_model(name)
    else:
        model = init_chat_model(f"openai:{stand_in.NAME}", base_url=stand_in.serve(), api_key="-")
    return create_agent(model, shop.TOOLS, system_prompt=shop.INSTRUCTIONS)


def answer(message: str) -> str:
    shop.open_account()
    result = _agent().invoke({"messages": [("user", message)]}, {"recursion_limit": 12})
    return str(result["messages"][-1].text)


if __name__ == "__main__":
    counter.serve(answer)
