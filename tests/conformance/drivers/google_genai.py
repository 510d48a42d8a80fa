from types import SimpleNamespace

from tests.conformance.drivers.base import Driver
from tests.conformance.drivers.langchain import Query
from tests.conformance.drivers.sdks import FLAT_TOOLS, Client
from tests.support.shop import MESSAGE, RESULT, SECOND_STEP, TOOLS

DECLARATIONS = [tool["function"] for tool in TOOLS]
QUERY = {"name": "Query", "parameters": {"type": "object"}}


def as_contents(message):
    if message is not SECOND_STEP:
        return message
    call = {"function_call": {"name": "search", "args": {"query": "mug"}}}
    result = {"function_response": {"name": "search", "response": {"output": RESULT}}}
    return [MESSAGE, {"role": "model", "parts": [call]}, {"role": "user", "parts": [result]}]


def as_steps(message):
    if message is not SECOND_STEP:
        return message
    return [
        {"type": "user_input", "content": [{"type": "text", "text": MESSAGE}]},
        {"type": "function_call", "id": "call_0", "name": "search", "arguments": {"query": "mug"}},
        {"type": "function_result", "call_id": "call_0", "name": "search", "result": RESULT},
    ]


def client_at(url, **options):
    from google import genai

    # After a dropped connection the async client sleeps 1 + randint(0, 9) seconds.
    genai._api_client.random = SimpleNamespace(randint=lambda *_: -1)
    return genai.Client(api_key="test", http_options={"base_url": url}, **options)


class Gemini(Driver):
    framework, needs, chat_model = "google_genai", "google.genai", "gemini-2.5-flash"

    def __init__(self, url):
        self.client = client_at(url)

    def keywords(self, message, choice, declarations=DECLARATIONS, **config):
        config["tools"] = [{"function_declarations": declarations}]
        if choice:
            names = {} if choice == "required" else {"allowed_function_names": [choice]}
            config["tool_config"] = {"function_calling_config": {"mode": "ANY", **names}}
        return {"model": self.chat_model, "contents": as_contents(message), "config": config}

    def call(self, message, choice):
        return self.client.models.generate_content(**self.keywords(message, choice))

    async def call_async(self, message, choice):
        return await self.client.aio.models.generate_content(**self.keywords(message, choice))

    def stream(self, message, choice):
        return self.client.models.generate_content_stream(**self.keywords(message, choice))

    async def stream_async(self, message, choice):
        keywords = self.keywords(message, choice)
        return await self.client.aio.models.generate_content_stream(**keywords)

    def summarise(self, received):
        parts = [part for response in received for part in response.candidates[0].content.parts]
        names = [part.function_call.name for part in parts if part.function_call]
        return names, "".join(part.text or "" for part in parts)

    def structured(self):
        keywords = self.keywords(MESSAGE, "Query", [*DECLARATIONS, QUERY])
        return Query(**self.client.models.generate_content(**keywords).function_calls[0].args)


class GeminiOnVertex(Gemini):
    styles = ("stream",)

    def __init__(self, url):
        self.client = client_at(url, vertexai=True)


class GeminiInteractions(Client):
    framework, needs, chat_model = "google_genai", "google.genai._gaos", "gemini-3.5-flash"
    styles = ("sync", "async_stream")

    def __init__(self, url):
        self.client = without_retries(client_at(url))

    def send(self, **keywords):
        return self.client.interactions.create(**keywords)

    def send_async(self, **keywords):
        return self.client.aio.interactions.create(**keywords)

    def keywords(self, message, choice):
        named = {"allowed_tools": {"mode": "any", "tools": [choice]}}
        config = {"tool_choice": "any" if choice == "required" else named} if choice else {}
        return {
            "model": self.chat_model,
            "input": as_steps(message),
            "tools": FLAT_TOOLS,
            "generation_config": {"max_output_tokens": 2048, **config},
        }

    def summarise(self, received):
        steps = getattr(received[0], "steps", None) or [
            getattr(event, "step", None) or getattr(event, "delta", None) for event in received
        ]
        blocks = [b for step in filter(None, steps) for b in getattr(step, "content", ()) or [step]]
        names = [block.name for block in blocks if block.type == "function_call"]
        return names, "".join(block.text for block in blocks if block.type == "text")

    def structured(self):
        tools = [*FLAT_TOOLS, {"type": "function", **QUERY}]
        return Query(
            **self.send(**self.keywords(MESSAGE, "Query") | {"tools": tools}).steps[0].arguments
        )


def without_retries(client):
    for interactions in (client.interactions, client.aio.interactions):
        interactions.sdk_configuration.retry_config = None
    return client


DRIVERS = [Gemini, GeminiOnVertex, GeminiInteractions]
