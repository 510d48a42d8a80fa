"""An async agent whose client keeps its connections from run to run."""

import os

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI

from tests.support.shop import FUNCTIONS

llm = OpenAI("gpt-4.1-mini", api_base=os.environ["CHAT_URL"], api_key="-", max_retries=0)
agent = FunctionAgent(tools=FUNCTIONS, llm=llm, streaming=False)


async def answer(message):
    return await agent.run(message)
