"""A help desk that routes each question to one of three engines. It does not import runnerup."""

import sys

from llama_index.core.query_engine import CustomQueryEngine, RouterQueryEngine
from llama_index.core.selectors import LLMSingleSelector
from llama_index.core.tools import QueryEngineTool
from llama_index.llms.openai import OpenAI

from examples.router.stand_in import slow_chat_server

PAGES = {
    "shipping": (
        "Look up delivery times, shipping costs and the countries that we ship to.",
        "Parcels take three days, and go anywhere in Europe for 5 euros.",
    ),
    "returns": (
        "Look up how to return an item and get a refund.",
        "Send it back within 30 days for a full refund.",
    ),
    "payments": (
        "Look up which cards and payment methods we accept.",
        "We take cards and bank transfers.",
    ),
}


class Page(CustomQueryEngine):
    text: str

    def custom_query(self, query_str):
        return self.text


def help_desk(url):
    llm = OpenAI(model="gpt-4o-mini", api_base=url, api_key="stand-in")
    tools = [
        QueryEngineTool.from_defaults(Page(text=text), name, description)
        for name, (description, text) in PAGES.items()
    ]
    return RouterQueryEngine.from_defaults(tools, llm, LLMSingleSelector.from_defaults(llm))


if __name__ == "__main__":
    with slow_chat_server() as server:
        engine = help_desk(server.url)
        for question in sys.argv[1:]:
            print(engine.query(question))
        print(f"Chat calls: {server.calls}")
