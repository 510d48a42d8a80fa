from tests.conformance.drivers.base import Driver
from tests.conformance.drivers.langchain import Query
from tests.support.shop import FUNCTIONS, MESSAGE, RESULT, SECOND_STEP


class LlamaIndex(Driver):
    framework = "llama_index"
    spell_choice = staticmethod(str)

    def __init__(self, url, **options):
        from llama_index.core.tools import FunctionTool

        self.llm = self.build(url, **options)
        self.tools = [FunctionTool.from_defaults(function) for function in FUNCTIONS]

    def keywords(self, choice):
        if choice == "required":
            return {"tool_required": True}
        return {"tool_choice": self.spell_choice(choice)} if choice else {}

    def said(self, message):
        """The arguments `user_msg` and `chat_history`."""
        from llama_index.core.base.llms import types

        if message is not SECOND_STEP:
            return message, None
        if hasattr(types, "ToolCallBlock"):
            call = {
                "tool_call_id": "call_0",
                "tool_name": "search",
                "tool_kwargs": {"query": "mug"},
            }
            called = {"blocks": [types.ToolCallBlock(**call)]}
        else:  # llama-index-core 0.14.3 keeps calls in the provider's own form.
            called = {"additional_kwargs": {"tool_calls": self.native_calls()}}
        answered = {"content": RESULT, "additional_kwargs": {"tool_call_id": "call_0"}}
        return None, [
            types.ChatMessage(role="user", content=MESSAGE),
            types.ChatMessage(role="assistant", **called),
            types.ChatMessage(role="tool", **answered),
        ]

    def native_calls(self):
        return SECOND_STEP[1]["tool_calls"]

    def named(self, message, choice):
        said = dict(zip(("user_msg", "chat_history"), self.said(message), strict=True))
        return said | self.keywords(choice)

    def call(self, message, choice):
        return self.llm.chat_with_tools(self.tools, *self.said(message), **self.keywords(choice))

    async def call_async(self, message, choice):
        return await self.llm.achat_with_tools(self.tools, **self.named(message, choice))

    def stream(self, message, choice):
        keywords = self.keywords(choice)
        return self.llm.stream_chat_with_tools(self.tools, *self.said(message), **keywords)

    async def stream_async(self, message, choice):
        keywords = self.named(message, choice)
        return await self.llm.astream_chat_with_tools(tools=self.tools, **keywords)

    def summarise(self, received):
        calls = self.llm.get_tool_calls_from_response(received[-1], error_on_no_tool_call=False)
        return [call.tool_name for call in calls], received[-1].message.content or ""

    def structured(self):
        from llama_index.core.program import FunctionCallingProgram

        return FunctionCallingProgram.from_defaults(Query, MESSAGE, llm=self.llm)()


class LlamaIndexOpenAI(LlamaIndex):
    needs, chat_model = "llama_index.llms.openai", "gpt-4.1"
    class_name = "OpenAI"

    def build(self, url, **options):
        from llama_index.llms import openai

        return getattr(openai, self.class_name)(
            model=self.chat_model, api_base=url, api_key="test", max_retries=0, **options
        )


class LlamaIndexResponses(LlamaIndexOpenAI):
    class_name = "OpenAIResponses"
    spell_choice = staticmethod(lambda name: {"type": "function", "name": name})


class LlamaIndexAnthropic(LlamaIndex):
    needs, chat_model = "llama_index.llms.anthropic", "claude-haiku-4-5"
    spell_choice = staticmethod(lambda name: {"type": "tool", "name": name})

    def build(self, url, **options):
        from llama_index.llms.anthropic import Anthropic

        return Anthropic(self.chat_model, base_url=url, api_key="test", max_retries=0, **options)


class LlamaIndexGemini(LlamaIndex):
    needs, chat_model = "llama_index.llms.google_genai", "gemini-2.5-flash"

    def build(self, url, **options):
        from llama_index.llms.google_genai import GoogleGenAI

        return GoogleGenAI(
            self.chat_model, "test", http_options={"base_url": url}, max_retries=0, **options
        )


DRIVERS = [LlamaIndexOpenAI, LlamaIndexResponses, LlamaIndexAnthropic, LlamaIndexGemini]
