from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import runnerup
from runnerup.formats.tools import read_tools
from runnerup.models import local
from runnerup.models.local.bundle import newest
from runnerup.models.local.files import fetch
from runnerup.models.local.model import LocalModel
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
    without, given = (runnerup.decide(talk(text), TOOLS) for text in (vague, complete))

    assert without.choice != name or without.confidence < 0.6
    assert given.probabilities[name] > max(0.6, without.probabilities[name] + 0.2)


def test_a_tool_does_not_wait_for_arguments_that_may_be_null():
    maybe = ["string", "null"]
    track = tool("track_parcel", "Check the customer's parcels.", parcel_id=maybe, date=maybe)

    assert runnerup.decide(talk("Where is my parcel?"), [track, *TOOLS]).choice == "track_parcel"


@pytest.mark.parametrize("layout", ["{context} {request}", "{request}\n\n{context}"])
def test_the_request_may_come_before_or_after_pasted_context(layout):
    context = "The forecast for Lima was rain all week, and the nights were cold. " * 40
    text = layout.format(context=context, request="Please refund ticket 4410.")

    assert runnerup.decide(talk(text), TOOLS).choice == "refund_ticket"


def test_many_steps_at_once_get_the_decisions_that_each_gets_alone():
    def fresh_model():
        return LocalModel.load(newest(), fetch(newest().base), threads=1)

    tools = read_tools(TOOLS).tools
    texts = [f"{start} {n}" for start in ("Refund ticket", "Weather in", "Hi") for n in range(30)]
    steps = [Step((Message("user", t),), tools[n % 2 :], n % 3 == 0) for n, t in enumerate(texts)]
    one_by_one = fresh_model()

    for step, decision in zip(steps, fresh_model().decide_many(steps), strict=True):
        alone = one_by_one.decide(step, 0)
        assert decision.probabilities == pytest.approx(alone.probabilities, abs=1e-4)


def test_another_language_is_reported_once_it_is_common(caplog):
    model, tools = replace(local.load(Settings())), read_tools(TOOLS).tools

    def decide(*texts):
        model.decide_many([Step((Message("user", text),), tools) for text in texts])

    decide(*["Refund ticket 4410"] * 4, "Quiero un reembolso del ticket 4410")
    assert caplog.messages == []

    decide(*["请退还4410号票"] * 3)
    assert caplog.text.count("RUNNERUP_ENCODER=multilingual") == 1


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        ("Quiero un reembolso de la entrada 4410", "refund_ticket"),
        ("Wird es morgen in Bonn regnen?", "get_weather"),
        ("我有哪些票？", "list_tickets"),  # noqa: RUF001
        ("Bonjour !", None),
    ],
)
def test_the_multilingual_model_reads_other_languages(text, choice, monkeypatch, caplog):
    monkeypatch.setenv("RUNNERUP_ENCODER", "multilingual")

    decision = runnerup.decide(talk(text), TOOLS)

    assert decision.choice == choice
    assert decision.confidence > 0.3
    assert caplog.messages == []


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
        "debug webhook oauth timeout",
        "webpack eslint tsconfig",
        "timer 10 min",
        "jörg@example.de",
        "Play La Vie en Rose",
    ],
)
def test_names_and_jargon_are_not_another_language(text):
    step = Step((Message("user", text),), read_tools(TOOLS).tools)

    (reading,) = local.load(Settings()).reader.read([step])

    assert not reading.is_foreign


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

    assert chance() > 2 * chance(ticket_id="string")
