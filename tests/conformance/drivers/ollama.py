from tests.conformance.drivers.langchain import Query
from tests.conformance.drivers.sdks import Client
from tests.support.shop import FUNCTIONS, MESSAGE, RESULT, SECOND_STEP


def as_messages(message):
    if message is not SECOND_STEP:
        return [{"role": "user", "content": message}]
    call = {"function": {"name": "search", "arguments": {"query": "mug"}}}
    return [
        *as_messages(MESSAGE),
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": RESULT},
    ]


class Ollama(Client):
    framework = needs = "ollama"
    chat_model = "llama3.2"
    can_force = can_force_none = False

    def __init__(self, url):
        import ollama

        self.client, self.async_client = ollama.Client(url), ollama.AsyncClient(url)

    def send(self, **keywords):
        return self.client.chat(**keywords)

    def send_async(self, **keywords):
        return self.async_client.chat(**keywords)

    def keywords(self, message, choice):
        return {"model": self.chat_model, "messages": as_messages(message), "tools": FUNCTIONS}

    def summarise(self, received):
        calls = [call for part in received for call in part.message.tool_calls or ()]
        return [c.function.name for c in calls], "".join(p.message.content for p in received)

    def structured(self):
        schema = Query.model_json_schema()
        response = self.send(model=self.chat_model, messages=as_messages(MESSAGE), format=schema)
        return Query.model_validate_json(response.message.content)


DRIVERS = [Ollama]
