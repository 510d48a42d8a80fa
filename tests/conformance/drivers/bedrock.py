import asyncio

from tests.conformance.drivers.base import AsyncOnly, Driver
from tests.conformance.drivers.langchain import Query
from tests.conformance.drivers.sdks import FLAT_TOOLS
from tests.support.shop import MESSAGE, RESULT, SECOND_STEP

TOOL_SPECS = [
    {"name": t["name"], "description": t["description"], "inputSchema": {"json": t["parameters"]}}
    for t in FLAT_TOOLS
]
QUERY = {"name": "Query", "inputSchema": {"json": Query.model_json_schema()}}


def as_messages(message):
    if message is not SECOND_STEP:
        return [{"role": "user", "content": [{"text": message}]}]
    call = {"toolUse": {"toolUseId": "call_0", "name": "search", "input": {"query": "mug"}}}
    result = {"toolResult": {"toolUseId": "call_0", "content": [{"text": RESULT}]}}
    return [
        *as_messages(MESSAGE),
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
    ]


def client_options(url):
    from botocore.config import Config

    return {
        "endpoint_url": url,
        "region_name": "us-east-1",
        "aws_access_key_id": "test",
        "aws_secret_access_key": "test",
        "config": Config(retries={"total_max_attempts": 1}),
    }


class Converse(Driver):
    chat_model = "anthropic.claude-haiku-4-5-20251001-v1:0"
    can_force_none = False

    def keywords(self, message, choice, specs=TOOL_SPECS):
        config = {"tools": [{"toolSpec": spec} for spec in specs]}
        if choice:
            config["toolChoice"] = (
                {"any": {}} if choice == "required" else {"tool": {"name": choice}}
            )
        return {"modelId": self.chat_model, "messages": as_messages(message), "toolConfig": config}

    def summarise(self, received):
        if "output" in received[0]:
            blocks = received[0]["output"]["message"]["content"]
        else:
            events = [event for item in received for event in item.values()]
            blocks = [event.get("start") or event.get("delta") or {} for event in events]
        names = [block.get("toolUse", {}).get("name") for block in blocks]
        return list(filter(None, names)), "".join(block.get("text", "") for block in blocks)

    def structured(self):
        response = self.call(MESSAGE, "Query", specs=[*TOOL_SPECS, QUERY])
        return Query(**response["output"]["message"]["content"][0]["toolUse"]["input"])


class Boto3(Converse):
    """It has no async form. Those styles use a thread, as async frameworks do."""

    framework = needs = "boto3"
    styles = ("sync", "stream")

    def __init__(self, url):
        import boto3

        self.client = boto3.client("bedrock-runtime", **client_options(url))

    def call(self, message, choice, **options):
        return self.client.converse(**self.keywords(message, choice, **options))

    def stream(self, message, choice):
        return self.client.converse_stream(**self.keywords(message, choice))["stream"]

    async def receive_async(self, style, message=MESSAGE, choice=None, first_chunk_only=False):
        if style == "async":
            return [await asyncio.to_thread(self.call, message, choice)]
        return await asyncio.to_thread(lambda: list(self.stream(message, choice)))


class Aiobotocore(AsyncOnly, Converse):
    framework = needs = "aiobotocore"

    def __init__(self, url):
        from aiobotocore.session import get_session

        self.url, self.session = url, get_session()

    def client(self):
        return self.session.create_client("bedrock-runtime", **client_options(self.url))

    def call(self, message, choice, **options):
        return asyncio.run(self.call_async(message, choice, **options))

    async def call_async(self, message, choice, **options):
        async with self.client() as client:
            return await client.converse(**self.keywords(message, choice, **options))

    async def stream_async(self, message, choice):
        async def events():
            async with self.client() as client:
                response = await client.converse_stream(**self.keywords(message, choice))
                async for event in response["stream"]:
                    yield event

        return events()


DRIVERS = [Boto3, Aiobotocore]
