"""A library's help desk on a hand-written loop. OPENAI_BASE_URL names the chat model's server."""

import sys

from openai import OpenAI

DESCRIPTIONS = {
    "find_book": "Find a book in the library's catalogue.",
    "renew_loan": "Renew a loan, to keep a borrowed book for longer.",
}
tools = [
    {"type": "function", "function": {"name": name, "description": description}}
    for name, description in DESCRIPTIONS.items()
]
messages = [{"role": "user", "content": sys.argv[1]}]
client = OpenAI()
while True:
    completion = client.chat.completions.create(model="gpt-4.1", messages=messages, tools=tools)
    reply = completion.choices[0].message
    if not reply.tool_calls:
        break
    messages.append(reply)
    messages += [
        {"role": "tool", "tool_call_id": c.id, "content": "Done"} for c in reply.tool_calls
    ]
print(reply.content)
