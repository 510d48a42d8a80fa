import functools
import operator

from pydantic import BaseModel

from tests.conformance.drivers.base import Driver
from tests.support.shop import MESSAGE, TOOLS


class Query(BaseModel):
    """What to look for."""

    query: str


class LangChain(Driver):
    framework = "langchain"

    def __init__(self, url, **options):
        self.model = self.build(url, **options)

    def bound(self, choice=None):
        return self.model.bind_tools(TOOLS, tool_choice="any" if choice == "required" else choice)

    def call(self, message, choice):
        return self.bound(choice).invoke(message)

    async def call_async(self, message, choice):
        return await self.bound(choice).ainvoke(message)

    def stream(self, message, choice):
        return self.bound(choice).stream(message)

    async def stream_async(self, message, choice):
        return self.bound(choice).astream(message)

    def summarise(self, received):
        message = functools.reduce(operator.add, received)
        return [call["name"] for call in message.tool_calls], str(message.text)

    def structured(self):
        return self.model.with_structured_output(Query, method="function_calling").invoke(MESSAGE)


class LangChainOpenAI(LangChain):
    needs, chat_model = "langchain_openai", "gpt-4.1"

    def build(self, url, **options):
        from langchain_openai import ChatOpenAI

        options = {"model": self.chat_model, **options}
        return ChatOpenAI(base_url=url, api_key="test", max_retries=0, **options)


class LangChainResponses(LangChainOpenAI):
    def build(self, url, **options):
        return super().build(url, use_responses_api=True, **options)


class LangChainAnthropic(LangChain):
    needs, chat_model = "langchain_anthropic", "claude-haiku-4-5"

    def build(self, url, **options):
        from langchain_anthropic import ChatAnthropic

        options = {"model": self.chat_model, "max_tokens": 2048, **options}
        return ChatAnthropic(base_url=url, api_key="test", max_retries=0, **options)


class LangChainGemini(LangChain):
    needs, chat_model = "langchain_google_genai", "gemini-2.5-flash"

    def build(self, url, **options):
        from langchain_google_genai import ChatGoogleGenerativeAI

        return ChatGoogleGenerativeAI(
            model=self.chat_model, base_url=url, api_key="test", max_retries=1, **options
        )


@functools.cache
def parse_aws_definitions_once():
    """Each LangChain model makes botocore sessions, and each would parse megabytes of JSON."""
    from botocore.loaders import JSONFileLoader

    JSONFileLoader.load_file = staticmethod(functools.cache(JSONFileLoader().load_file))


class LangChainBedrock(LangChain):
    needs, chat_model = "langchain_aws", "anthropic.claude-3-5-haiku-20241022-v1:0"
    can_force_none = False

    def build(self, url, **options):
        from botocore.config import Config
        from langchain_aws import ChatBedrockConverse

        parse_aws_definitions_once()
        return ChatBedrockConverse(
            **{"model": self.chat_model, **options},
            endpoint_url=url,
            region_name="us-east-1",
            aws_access_key_id="test",
            aws_secret_access_key="test",
            config=Config(retries={"total_max_attempts": 1}),
        )


class LangChainOllama(LangChain):
    needs, chat_model = "langchain_ollama", "llama3.2"
    can_force = can_force_none = False
    styles = ("sync", "async_stream")

    def build(self, url, **options):
        from langchain_ollama import ChatOllama

        return ChatOllama(model=self.chat_model, base_url=url, **options)

    def structured(self):
        return self.model.with_structured_output(Query).invoke(MESSAGE)


DRIVERS = [
    LangChainOpenAI,
    LangChainResponses,
    LangChainAnthropic,
    LangChainGemini,
    LangChainBedrock,
    LangChainOllama,
]
