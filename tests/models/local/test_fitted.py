import base64
import json
from dataclasses import replace

import pytest
from langchain_openai import ChatOpenAI

import runnerup
from runnerup.formats.steps import read_step
from runnerup.models import local
from runnerup.models.local.fitted_file import read_fitted
from runnerup.runtime.planning import plan_for
from runnerup.selection import DecisionError
from runnerup.settings import Settings
from runnerup.settings.model_kinds import ModelSpec
from tests.support import kennel
from tests.support.kennel import TOOLS, talk, tool

SPARKLE = "Give Toby the sparkle package"
INVOICE = tool("send_invoice", "Email the owner an invoice.")


@pytest.fixture(scope="module")
def fitted(encoder_files, tmp_path_factory):
    return kennel.fit_to(tmp_path_factory.mktemp("fitted"), kennel.cases())


def decide(path, messages, tools=TOOLS):
    return runnerup.decide(messages, tools, model=f"local:{path}" if path else "local")


def test_it_knows_what_the_unfitted_model_does_not(fitted):
    assert decide(None, talk(SPARKLE)).choice is None
    assert decide(fitted, talk(SPARKLE)).probabilities["groom"] > 0.85


def test_the_file_is_small_and_holds_no_user_text(fitted):
    stored = json.loads(fitted.read_text())
    readable = json.dumps(stored | {"weights": ""}).encode() + base64.b64decode(stored["weights"])

    assert fitted.stat().st_size < 40_000
    assert not [word for word in (b"sparkle", b"Bella", b"overnight") if word in readable]


@pytest.mark.parametrize(
    ("tools", "name"),
    [
        ([*TOOLS, INVOICE], "send_invoice"),
        ([tool("groom", "Email an invoice."), TOOLS[1]], "groom"),
    ],
    ids=["added", "reworded"],
)
def test_a_tool_that_it_does_not_know_keeps_its_unfitted_score(fitted, tools, name):
    messages = talk("Email me the invoice")

    decision = decide(fitted, messages, tools)

    assert decision.choice == name
    assert decision.probabilities[name] == decide(None, messages, tools).probabilities[name]
    assert sum(decision.probabilities.values()) == pytest.approx(1)


def test_it_works_with_tools_removed_or_reordered(fitted):
    weather = tool("get_weather", "Get the forecast.", city="string")

    assert decide(fitted, talk(SPARKLE), TOOLS[:1]).choice == "groom"
    assert decide(fitted, talk(SPARKLE), [weather, *TOOLS[::-1]]).choice == "groom"


@pytest.mark.parametrize(
    "messages", [talk(SPARKLE, "Shall I go ahead?", "Yes please"), talk("Hi", "Hello!", SPARKLE)]
)
def test_a_kind_of_step_that_it_never_saw_keeps_the_unfitted_scores(fitted, messages):
    assert decide(fitted, messages) == decide(None, messages)


def test_the_gate_does_not_force_a_kind_of_step_that_it_never_saw(fitted, traced, chat):
    traced.start(mode="gate", model=f"local:{fitted}", threshold=0.1)
    model = ChatOpenAI(model="gpt", base_url=chat.url, api_key="-").bind_tools(TOOLS)

    model.invoke(talk(SPARKLE))
    model.invoke(talk("Hi", "Hello!", "Please wash and trim my dog"))

    assert traced.values("blocked_by") == [None, "unfitted"]


def test_a_file_names_its_own_encoder(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("RUNNERUP_ENCODER", "multilingual")
        path = kennel.fit_to(tmp_path, kennel.cases())

    assert json.loads(path.read_text())["encoder"] == "multilingual"
    assert decide(path, talk("Toby ist so ein braver Hund")).probabilities[None] > 0.7


@pytest.mark.parametrize("change", [{"method": "other weights"}, {"encoder": "enormous"}])
def test_a_file_fitted_on_other_weights_is_refused(fitted, tmp_path, change):
    path = tmp_path / "other.json"
    path.write_text(replace(read_fitted(str(fitted)), **change).dumps())

    with pytest.raises(DecisionError, match="another release's embedded model"):
        decide(path, talk(SPARKLE))


def test_another_language_is_flat_until_it_is_fitted_on_one(fitted, tmp_path):
    spanish = {
        "groom": "Quiero el paquete brillante para {}",
        "board": "Necesito una noche de alojamiento para {}",
        None: "{} es un perro muy bueno",
    }
    messages = talk(spanish["groom"].format("Toby"))

    assert decide(fitted, messages).confidence <= 0.1
    assert decide(kennel.fit_to(tmp_path, kennel.cases(spanish)), messages).confidence > 0.7


def test_fitting_again_to_the_same_path_changes_the_model_and_its_identity(fitted, tmp_path):
    path = tmp_path / "kennel.json"
    path.write_bytes(fitted.read_bytes())
    settings = Settings(model=ModelSpec("local", str(path)))
    first = local.load(settings).identity

    swapped = dict(zip(["board", "groom", None], kennel.REQUESTS.values(), strict=True))
    kennel.fit_to(tmp_path, kennel.cases(swapped))

    assert decide(path, talk(SPARKLE)).choice == "board"
    assert len({first, local.load(settings).identity, local.load(Settings()).identity}) == 3


def reworded(edit):
    first = TOOLS[0]["function"]
    return [tool(first["name"], edit(first["description"])), *TOOLS[1:]]


@pytest.mark.parametrize(
    ("tools", "is_enforced"),
    [
        (TOOLS[:2], True),
        (reworded(lambda text: f"{text.upper()}..  Please"), True),
        (reworded(lambda _: "Email the owner an invoice."), False),
        ([*TOOLS, INVOICE], False),
        ([INVOICE], False),
    ],
    ids=["a tool removed", "a small edit", "a rewriting", "a new tool", "another agent"],
)
def test_the_gate_trusts_it_only_with_its_own_tools(fitted, tools, is_enforced, caplog):
    step = read_step(talk(SPARKLE), tools)
    settings = Settings(mode="gate", model=ModelSpec("local", str(fitted)))

    for _ in range(2):
        plan = plan_for(step, settings, framework="", chat_model="", conversation="", forcible=True)

    assert plan.blocked_by == (None if is_enforced else "unfitted")
    assert caplog.text.count("runnerup fit") == (not is_enforced)


def test_a_small_edit_keeps_what_was_learned(fitted):
    edited = decide(fitted, talk(SPARKLE), reworded(lambda text: text.rstrip(".") + "!"))

    assert edited.probabilities == pytest.approx(
        decide(fitted, talk(SPARKLE)).probabilities, abs=0.03
    )


def test_it_knows_the_messages_that_it_was_fitted_on(fitted):
    file, learned = read_fitted(str(fitted)), [case["messages"] for case in kennel.cases()]
    others = [talk(f"Wash dog number {number}") for number in range(1000)]

    assert all(file.was_fitted_on(read_step(messages, TOOLS)) for messages in learned)
    assert sum(file.was_fitted_on(read_step(messages, TOOLS)) for messages in others) < 10


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: text.replace('"groom"', '"broom"'), "is damaged"),
        (lambda text: text.replace('"labelled": true', '"labelled": false'), "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace('_fitted": 3', '_fitted": 4'), "newer runnerup"),
    ],
)
def test_a_spoiled_file_is_refused(fitted, tmp_path, spoil, cause):
    path = tmp_path / "spoiled.json"
    path.write_text(spoil(fitted.read_text()))

    with pytest.raises(DecisionError, match=f"spoiled.json .*{cause}"):
        decide(path, talk(SPARKLE))


def test_weights_that_do_not_fit_the_tools_are_refused(fitted, tmp_path):
    path = tmp_path / "short.json"
    path.write_text(replace(read_fitted(str(fitted)), weights=b"\0\0").dumps())

    with pytest.raises(DecisionError, match="is damaged"):
        decide(path, talk(SPARKLE))
    with pytest.raises(DecisionError, match="does not exist"):
        decide(tmp_path / "absent.json", talk(SPARKLE))
