"""The toy shop as a LlamaIndex agent.

TOY_SHOP_MODEL names a model of OpenAI's, or of any compatible server at OPENAI_BASE_URL.
"""

import asyncio
import os

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.llms import LLMMetadata
from llama_index.llms.openai import OpenAI

from examples.toy_shop import counter, shop, stand_in


class AnyModel(OpenAI):
    """LlamaIndex's client refuses a model name that it has not heard of."""

    @property
    def metadata(self) -> LLMMetadata:
        return LLMMetadata(is_chat_model=True, is_function_calling_model=True, context_window=8192)


def _llm() -> OpenAI:
    if name := os.environ.get("TOY_SHOP_MODEL", "").removeprefix("openai:"):
        return AnyModel(name, api_base=os.environ.get("OPENAI_BASE_URL"), reuse_client=False)
    return AnyModel(stand_in.NAME, api_base=stand_in.serve(), api_key="-", reuse_client=False)


async def answer(message: str) -> str:
    shop.open_account()
    agent = FunctionAgent(
        tools=shop.TOOLS, llm=_llm(), system_prompt=shop.INSTRUCTIONS, streaming=False
    )
    return str(await agent.run(message, max_iterations=6))


if __name__ == "__main__":
    counter.serve(lambda message: asyncio.run(answer(message)))
