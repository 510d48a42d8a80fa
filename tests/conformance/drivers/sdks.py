import json

from tests.conformance.drivers.base import Beside, Driver
from tests.conformance.drivers.langchain import Query
from tests.support.shop import MESSAGE, RESULT, SECOND_STEP, TOOLS

FLAT_TOOLS = [{"type": "function", **tool["function"]} for tool in TOOLS]
ANTHROPIC_TOOLS = [
    {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
    for tool in FLAT_TOOLS
]


def as_items(message):
    if message is not SECOND_STEP:
        return message
    call = {"type": "function_call", "call_id": "call_0", **message[1]["tool_calls"][0]["function"]}
    return [
        message[0],
        call,
        {"type": "function_call_output", "call_id": "call_0", "output": RESULT},
    ]


def as_blocks(message):
    if message is not SECOND_STEP:
        return [{"role": "user", "content": message}]
    call = {"type": "tool_use", "id": "call_0", "name": "search", "input": {"query": "mug"}}
    result = {"type": "tool_result", "tool_use_id": "call_0", "content": RESULT}
    return [
        message[0],
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
    ]


class Client(Driver):
    """Subclasses give `send` and `send_async` the `keywords` of their wire format."""

    def call(self, message, choice):
        return self.send(**self.keywords(message, choice))

    async def call_async(self, message, choice):
        return await self.send_async(**self.keywords(message, choice))

    def stream(self, message, choice):
        return self.send(**self.keywords(message, choice), stream=True)

    async def stream_async(self, message, choice):
        return await self.send_async(**self.keywords(message, choice), stream=True)


class ChatFormat(Client):
    def keywords(self, message, choice):
        named = {"type": "function", "function": {"name": choice}}
        return {
            "model": self.chat_model,
            "messages": message
            if message is SECOND_STEP
            else [{"role": "user", "content": message}],
            "tools": TOOLS,
            **({"tool_choice": choice if choice == "required" else named} if choice else {}),
        }

    def summarise(self, received):
        choices = [choice for item in received for choice in item.choices]
        parts = [getattr(choice, "delta", None) or choice.message for choice in choices]
        names = [call.function.name for part in parts for call in part.tool_calls or ()]
        return list(filter(None, names)), "".join(part.content or "" for part in parts)

    def structured(self):
        function = {"name": "Query", "parameters": Query.model_json_schema()}
        tools = [*TOOLS, {"type": "function", "function": function}]
        completion = self.send(**self.keywords(MESSAGE, "Query") | {"tools": tools})
        return Query(**json.loads(completion.choices[0].message.tool_calls[0].function.arguments))


def summarise_responses(received):
    output = getattr(getattr(received[-1], "response", received[-1]), "output", [])
    names = [item.name for item in output if item.type == "function_call"]
    return names, "".join(item.content[0].text for item in output if item.type == "message")


class ResponsesFormat(Client):
    summarise = staticmethod(summarise_responses)

    def keywords(self, message, choice):
        named = {"type": "function", "name": choice}
        return {
            "model": self.chat_model,
            "input": as_items(message),
            "tools": FLAT_TOOLS,
            **({"tool_choice": choice if choice == "required" else named} if choice else {}),
        }

    def structured(self):
        schema = {"type": "json_schema", "name": "Query", "schema": Query.model_json_schema()}
        response = self.send(model=self.chat_model, input=MESSAGE, text={"format": schema})
        return Query(**json.loads(self.summarise([response])[1]))


class OpenAIClients:
    framework = needs = "openai"
    chat_model = "gpt-4.1"

    def __init__(self, url):
        import openai

        self.client = openai.OpenAI(base_url=url, api_key="test", max_retries=0)
        self.async_client = openai.AsyncOpenAI(base_url=url, api_key="test", max_retries=0)


class OpenAIChat(OpenAIClients, ChatFormat):
    def send(self, **keywords):
        return self.client.chat.completions.create(**keywords)

    def send_async(self, **keywords):
        return self.async_client.chat.completions.create(**keywords)


class OpenAIResponses(OpenAIClients, ResponsesFormat):
    styles = ("sync", "async_stream")

    def send(self, **keywords):
        return self.client.responses.create(**keywords)

    def send_async(self, **keywords):
        return self.async_client.responses.create(**keywords)


class Anthropic(Client):
    framework = needs = "anthropic"
    chat_model = "claude-haiku-4-5"

    def __init__(self, url):
        import anthropic

        self.client = anthropic.Anthropic(base_url=url, api_key="test", max_retries=0)
        self.async_client = anthropic.AsyncAnthropic(base_url=url, api_key="test", max_retries=0)

    def send(self, **keywords):
        return self.client.messages.create(**keywords)

    def send_async(self, **keywords):
        return self.async_client.messages.create(**keywords)

    def keywords(self, message, choice):
        spelled = {"type": "any"} if choice == "required" else {"type": "tool", "name": choice}
        return {
            "model": self.chat_model,
            "max_tokens": 2048,
            "messages": as_blocks(message),
            "tools": ANTHROPIC_TOOLS,
            **({"tool_choice": spelled} if choice else {}),
        }

    def summarise(self, received):
        if received[0].type == "message":
            blocks = received[0].content
        else:
            blocks = [getattr(e, "content_block", None) or getattr(e, "delta", e) for e in received]
        names = [block.name for block in blocks if getattr(block, "type", None) == "tool_use"]
        return names, "".join(getattr(block, "text", "") for block in blocks)

    def structured(self):
        tools = [*ANTHROPIC_TOOLS, {"name": "Query", "input_schema": Query.model_json_schema()}]
        message = self.send(**self.keywords(MESSAGE, "Query") | {"tools": tools})
        return Query(**message.content[0].input)


class OpenAIChatTraced(Beside, OpenAIChat):
    instrumentor = "openai.OpenAIInstrumentor"
    styles = ("stream", "async")


class AnthropicTraced(Beside, Anthropic):
    instrumentor = "anthropic.AnthropicInstrumentor"
    styles = ("sync", "async_stream")


DRIVERS = [OpenAIChat, OpenAIResponses, Anthropic, OpenAIChatTraced, AnthropicTraced]
