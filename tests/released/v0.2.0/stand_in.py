"""The decision model and the agent behind `replayed.jsonl` and `experiment-*.jsonl`. Never edit."""

import os

import runnerup


def decide(step):
    return runnerup.Decision("buy_product", 0.9, {"buy_product": 0.95, None: 0.05})


def answer(message):
    from openai import OpenAI

    tool = {"type": "function", "function": {"name": "buy_product", "description": "Buy a toy."}}
    reply = OpenAI(base_url=os.environ["CHAT_URL"], api_key="none").chat.completions.create(
        model="stand-in", messages=[{"role": "user", "content": message}], tools=[tool]
    )
    return reply.choices[0].message.content
