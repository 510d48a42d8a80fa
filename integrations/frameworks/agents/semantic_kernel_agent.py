import asyncio
import sys

from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import KernelPlugin, kernel_function
from shop import buy, search

plugin = KernelPlugin(name="shop", functions=[kernel_function(search), kernel_function(buy)])
service = OpenAIChatCompletion(ai_model_id="gpt-4.1")
agent = ChatCompletionAgent(service=service, name="assistant", plugins=[plugin])
print(asyncio.run(agent.get_response(sys.argv[1])))
