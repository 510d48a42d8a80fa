"""A small agent for each client, and a program that runs one under other people's instrumentors.

    python -m tests.support.traced_agent CLIENT URL --traces FILE [--instrumentor NAME]...

NAME is MODULE:CLASS, or a module that instruments when it is imported.
Each run has a first step, a step after a result, a follow-up and a streamed step.
"""

import argparse
import importlib
import pkgutil
from pathlib import Path

from tests.support import shop

INSTRUCTIONS = "You run a shop."
FOLLOW_UP = "And where is my order?"
STREAMED = "Do you sell teapots?"


def openai_chat(url, tools=shop.TOOLS, **options):
    import openai

    create = openai.OpenAI(base_url=url, api_key="-").chat.completions.create
    options |= {"model": "gpt-4.1", "tools": tools}
    messages = [{"role": "system", "content": INSTRUCTIONS}, _user(shop.MESSAGE)]
    reply = create(messages=messages, **options).choices[0].message
    result = {"role": "tool", "content": shop.RESULT, "tool_call_id": reply.tool_calls[0].id}
    messages += [reply.to_dict(), result]
    reply = create(messages=messages, **options).choices[0].message
    create(messages=[*messages, reply.to_dict(), _user(FOLLOW_UP)], **options)
    list(create(messages=[_user(STREAMED)], stream=True, **options))


def openai_responses(url):
    import openai

    create = openai.OpenAI(base_url=url, api_key="-").responses.create
    tools = [{"type": "function", **tool["function"]} for tool in shop.TOOLS]
    options = {"model": "gpt-4.1", "tools": tools, "instructions": INSTRUCTIONS}
    (call,) = create(input=shop.MESSAGE, **options).output
    result = {"type": "function_call_output", "call_id": call.call_id, "output": shop.RESULT}
    items = [_user(shop.MESSAGE), call.to_dict(), result]
    (reply,) = create(input=items, **options).output
    create(input=[*items, reply.to_dict(), _user(FOLLOW_UP)], **options)
    list(create(input=STREAMED, stream=True, **options))


def anthropic(url):
    import anthropic

    create = anthropic.Anthropic(base_url=url, api_key="-").messages.create
    tools = [
        {"name": f.__name__, "description": f.__doc__, "input_schema": shop.SCHEMA}
        for f in shop.FUNCTIONS
    ]
    options = {"model": "claude-haiku-4-5", "max_tokens": 99, "system": INSTRUCTIONS}
    options["tools"] = tools
    messages = [_user(shop.MESSAGE)]
    blocks = create(messages=messages, **options).to_dict()["content"]
    result = {"type": "tool_result", "tool_use_id": blocks[-1]["id"], "content": shop.RESULT}
    messages += [{"role": "assistant", "content": blocks}, _user([result])]
    blocks = create(messages=messages, **options).to_dict()["content"]
    messages += [{"role": "assistant", "content": blocks}, _user(FOLLOW_UP)]
    create(messages=messages, **options)
    list(create(messages=[_user(STREAMED)], stream=True, **options))


def langchain(url, **config):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="gpt-4.1", base_url=url, api_key="-")
    agent = create_agent(model, shop.FUNCTIONS, system_prompt=INSTRUCTIONS)
    messages = agent.invoke({"messages": [_user(shop.MESSAGE)]}, config)["messages"]
    model = model.bind_tools(shop.FUNCTIONS)
    model.invoke([*messages, _user(FOLLOW_UP)], config)
    list(model.stream(STREAMED, config))


def langchain_with_langfuse(url):
    from langfuse.langchain import CallbackHandler

    langchain(url, callbacks=[CallbackHandler()])


def _user(content):
    return {"role": "user", "content": content}


def otlp_line(spans):
    """As protobuf's own JSON writes an export request, with ids in base64."""
    from google.protobuf.json_format import MessageToJson
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    return MessageToJson(encode_spans(spans), indent=None) + "\n"


def main():
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    parser = argparse.ArgumentParser()
    parser.add_argument("client")
    parser.add_argument("url")
    parser.add_argument("--instrumentor", action="append", default=[])
    parser.add_argument("--traces", type=Path, required=True)
    arguments = parser.parse_args()
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    for name in arguments.instrumentor:
        if ":" in name:
            pkgutil.resolve_name(name)().instrument()
        else:
            importlib.import_module(name)
    globals()[arguments.client](arguments.url)
    theirs = [span for span in exporter.get_finished_spans() if span.name != "tool_selection"]
    arguments.traces.write_text(otlp_line(theirs))


if __name__ == "__main__":
    main()
