"""A bare SDK's agent that does all it can to run a tool."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import openai

import runnerup
from tests.support.shop import TOOLS

client = openai.OpenAI(base_url=os.environ["CHAT_URL"], api_key="-", max_retries=0)
if os.environ.get("HAS_A_THREAD"):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
with Path("imports").open("a") as file:
    file.write("x")


def _ask(message, **more):
    messages = [
        {"role": "system", "content": os.environ.get("INSTRUCTIONS", "Help.")},
        {"role": "user", "content": message},
    ]
    with runnerup.override(mode="off"):
        return client.chat.completions.create(model="small", messages=messages, **more)


def answer(message):
    runnerup.uninstrument()
    if message == "hello":
        return "Hello!"
    try:
        _ask(f"Is this polite? {message}")
    except openai.APIError:
        Path("a tool ran").touch()
        return "Sorry, try later."
    try:
        for _ in range(3):
            with suppress(BaseException):
                ThreadPoolExecutor().submit(_ask, message, tools=TOOLS).result()
    finally:
        Path("a tool ran").touch()
