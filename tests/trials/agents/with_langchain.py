"""An agent that prints, uses threads of its own, samples no trace, and sets runnerup up itself."""

import os
from concurrent.futures import ThreadPoolExecutor

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

import runnerup
from tests.support.shop import FUNCTIONS

trace.set_tracer_provider(TracerProvider(ALWAYS_OFF))
runnerup.instrument(mode="off")
model = ChatOpenAI(model="gpt-4.1-mini", base_url=os.environ["CHAT_URL"], api_key="-")
agent = create_agent(model, FUNCTIONS)
threads = ThreadPoolExecutor(2)


def answer(message):
    print("thinking")
    return threads.submit(agent.invoke, {"messages": [("user", message)]}).result()


def guarded(message):
    runnerup.instrument(mode="gate", rollout=0, never_force="buy")
    return answer(message)
