"""A request is enforced only if all of its fields and blocks are known to be harmless."""

import asyncio

import pytest

from tests.conformance.drivers.bedrock import Boto3
from tests.conformance.drivers.langchain import LangChainBedrock, LangChainOpenAI
from tests.conformance.drivers.llama_index import LlamaIndexOpenAI
from tests.conformance.drivers.openai_agents import AgentsResponses
from tests.conformance.drivers.pydantic_ai import PydanticAIChat
from tests.conformance.drivers.sdks import Anthropic, OpenAIChat, OpenAIResponses
from tests.support.shop import MESSAGE, TOOLS
from tests.support.wires import FREE

SAMPLING = {
    "top_k": 20,
    "min_p": 0.1,
    "repetition_penalty": 1.1,
    "chat_template_kwargs": {"enable_thinking": False},
    "mirostat_tau": 5,
    "dry_multiplier": 0.8,
    "provider": {"order": ["a"]},
}
ACTING = pytest.mark.parametrize("mode", ["gate", "verify"])


def sdk(kind):
    def send(url, **options):
        driver = kind(url)
        driver.send(**driver.keywords(MESSAGE, None) | options)

    return send


def langchain(url, **options):
    LangChainOpenAI(url).model.bind_tools(TOOLS).invoke(MESSAGE, **options)


def llama_index(url, **options):
    LlamaIndexOpenAI(url, additional_kwargs=options).run()


def pydantic_ai(url, **options):
    from pydantic_ai.direct import model_request

    keywords = PydanticAIChat(url).keywords(MESSAGE, None)
    asyncio.run(model_request(**keywords | {"model_settings": options}))


def agents_sdk(url, **options):
    import agents

    settings = agents.ModelSettings(**options)
    agent = AgentsResponses(url).agent(
        model_settings=settings, tool_use_behavior="stop_on_first_tool"
    )
    asyncio.run(agents.Runner.run(agent, MESSAGE))


SENDERS = [sdk(OpenAIChat), sdk(OpenAIResponses), langchain, llama_index, pydantic_ai, agents_sdk]


@ACTING
@pytest.mark.parametrize("send", SENDERS)
def test_other_servers_sampling_options_are_enforced(send, mode, chat, traced):
    traced.start(mode=mode)

    send(chat.url, extra_body=SAMPLING)

    assert chat.choices[-1] == "buy"


@ACTING
@pytest.mark.parametrize("send", [*SENDERS, sdk(Anthropic)])
@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"extra_body": {"new_feature": {}}}, "new_feature"),
        ({"extra_headers": {"X-Idempotency-Key": "order 7"}}, "X-Idempotency-Key"),
    ],
)
def test_anything_else_is_observed_and_named_once(send, options, named, mode, chat, traced, caplog):
    traced.start(mode=mode)

    send(chat.url, **options)
    send(chat.url, **options)

    assert (chat.choices, traced.values("blocked_by")) == ([FREE] * 2, ["unsupported"] * 2)
    assert caplog.text.count(f"`{named}`") == 1


def test_observing_records_the_obstacle_and_warns_of_nothing(chat, traced, caplog):
    traced.start()

    sdk(OpenAIChat)(chat.url, extra_body={"guided_json": {"type": "object"}})

    assert traced.only()["blocked_by"] == "unsupported"
    assert "guided_json" not in caplog.text


def test_the_warning_holds_no_words_of_a_user(chat, traced, caplog):
    content = [{"type": "text", "text": MESSAGE}, {"type": "my card is 4242"}]
    traced.start(mode="gate")

    sdk(OpenAIChat)(chat.url, messages=[{"role": "user", "content": content}])

    assert chat.choices == [FREE]
    assert "only observed" in caplog.text
    assert "4242" not in caplog.text


@ACTING
def test_a_tool_that_a_bedrock_conversation_withdraws_is_not_forced(mode, chat, traced):
    removal = {"role": "system", "content": [{"toolRemoval": {"tool": {"name": "buy"}}}]}
    driver = Boto3(chat.url)
    keywords = driver.keywords(MESSAGE, None)
    traced.start(mode=mode)

    driver.client.converse(**keywords | {"messages": [*keywords["messages"], removal]})

    assert chat.choices == [FREE]


@pytest.mark.parametrize("model", ["us.meta.llama3-3-70b-instruct-v1:0", "mistral.mistral-large"])
def test_bedrock_models_that_take_no_named_tool_are_not_forced(model, chat, traced):
    driver = Boto3(chat.url)
    traced.start(mode="gate")

    driver.client.converse(**driver.keywords(MESSAGE, None) | {"modelId": model})

    assert chat.choices == [FREE]


@pytest.mark.parametrize(("cited", "choice"), [(True, FREE), (False, "buy")])
def test_langchain_on_bedrock_is_not_forced_beside_a_cited_document(cited, choice, chat, traced):
    document = {"name": "prices", "format": "txt", "source": {"text": "Mugs cost 4."}}
    content = [{"text": MESSAGE}, {"document": document | {"citations": {"enabled": cited}}}]
    content[0]["type"] = "text"
    traced.start(mode="gate")

    LangChainBedrock(chat.url).model.bind_tools(TOOLS).invoke([("user", content)])

    assert chat.choices == [choice]
