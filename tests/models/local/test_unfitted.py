import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import runnerup
from runnerup.models import local
from runnerup.models.local.language import is_foreign
from runnerup.selection import Message, Step, Tool
from runnerup.settings import Settings
from tests.support.kennel import talk, tool

TOOLS = [
    tool("list_tickets", "List the customer's concert tickets."),
    tool("refund_ticket", "Refund a ticket, given its number.", ticket_number="integer"),
    tool("get_weather", "Get the weather forecast for a city.", city="string"),
    tool("subscribe", "Subscribe to the newsletter.", email="string"),
]

pytestmark = pytest.mark.usefixtures("encoder_files")


def called(name, result):
    call = {"id": "1", "type": "function", "function": {"name": name, "arguments": "{}"}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": result}]


@pytest.mark.parametrize(
    ("messages", "choice"),
    [
        (talk("Where are my tickets?"), "list_tickets"),
        (talk("Will it rain in Lima?"), "get_weather"),
        (talk("Refund ticket 4410"), "refund_ticket"),
        (talk("Good morning!"), None),
        (talk("Write a poem about autumn"), None),
        (talk("Hi", "Hello! How can I help?", "Show me my tickets"), "list_tickets"),
        (talk("What's the weather like?", "In which city?", "In Lima"), "get_weather"),
        (talk("Ticket 4410 is no use to me", "Shall I refund it?", "Yes, do it"), "refund_ticket"),
        (talk("Ticket 4410 is no use to me", "Shall I refund it?", "No, leave it"), None),
        (talk("Will it rain in Lima?") + called("get_weather", "No rain"), None),
    ],
)
def test_the_pick_follows_the_conversation(messages, choice):
    assert runnerup.decide(messages, TOOLS).choice == choice


@pytest.mark.parametrize(
    ("name", "vague", "complete"),
    [
        ("refund_ticket", "Refund my latest ticket", "Refund my ticket 4410"),
        ("get_weather", "Get me the weather forecast", "Get me the weather forecast for Lima"),
        ("subscribe", "Send me the newsletter", "Send the newsletter to ana@example.com"),
    ],
)
def test_a_tool_waits_for_its_required_arguments(name, vague, complete):
    assert runnerup.decide(talk(vague), TOOLS).probabilities[name] < 0.4
    assert runnerup.decide(talk(complete), TOOLS).probabilities[name] > 0.7


def test_an_identifier_may_come_from_the_instructions():
    def chance(instructions):
        messages = [{"role": "system", "content": instructions}, *talk("Refund my ticket")]
        return runnerup.decide(messages, TOOLS).probabilities["refund_ticket"]

    assert chance("Ticket number: 4410") > 5 * chance("Refunds take 14 days.")


def test_the_same_request_is_less_sure_in_mid_conversation():
    request = "Refund ticket 4410"

    assert runnerup.decide(talk(request), TOOLS).confidence > 0.9
    assert runnerup.decide(talk("Hi", "Hello", request), TOOLS).confidence < 0.7


@pytest.mark.parametrize(
    "messages",
    [
        talk("Quiero un reembolso del ticket 4410"),
        talk("Ich möchte das Ticket 4410 zurückgeben"),
        talk("Rembourse le ticket 4410, s'il vous plaît"),
        talk("请退还4410号票"),
        talk("Верните деньги за билет 4410"),
        talk("Quiero un reembolso por favor", "¿Qué número?", "Ticket 4410"),
        talk(""),
    ],
)
def test_text_that_it_cannot_read_gets_flat_probabilities(messages):
    assert runnerup.decide(messages, TOOLS).confidence <= 0.1


@pytest.mark.parametrize(
    "text",
    [
        "weather in São Paulo",
        "restart nginx using kubectl",
        "jörg@example.de",
        "Play La Vie en Rose",
    ],
)
def test_names_and_jargon_are_not_another_language(text):
    assert not is_foreign(text, local.load(Settings()).reader._vocabulary)


SCHEMA_WORDS = st.sampled_from(["properties", "required", "enum", "type", "id", "description"])
JSON = st.recursive(
    st.none() | st.integers() | SCHEMA_WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SCHEMA_WORDS, inner, max_size=3),
    max_leaves=10,
)
ROLES = st.sampled_from(["system", "user", "assistant", "tool"])


@settings(max_examples=60)
@given(
    st.lists(st.builds(Message, ROLES, st.text(max_size=20)), max_size=4),
    st.lists(st.dictionaries(SCHEMA_WORDS, JSON), min_size=1, max_size=3),
    st.booleans(),
)
def test_any_step_gets_a_probability_for_each_option(messages, schemas, tool_required):
    tools = tuple(Tool("_" * (n + 1), "", schema) for n, schema in enumerate(schemas))
    step = Step(tuple(messages), tools, tool_required)

    probabilities = local.load(Settings()).decide(step, 0).probabilities

    assert tuple(probabilities) == step.options
    assert sum(probabilities.values()) == pytest.approx(1)
    assert min(probabilities.values()) >= 0


def test_a_changed_schema_is_not_served_from_the_cache():
    def chance(**required):
        tools = [tool("refund", "Refund a ticket.", **required), TOOLS[2]]
        return runnerup.decide(talk("Refund my ticket"), tools).probabilities["refund"]

    assert chance() > 0.9 > 0.4 > chance(ticket_id="string")
