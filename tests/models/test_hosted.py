"""The three decision APIs, held to their official SDKs' types."""

import json

import pytest

import runnerup
from runnerup.http.addresses import hosted_by
from runnerup.models.hosted import google, openai, typesafe
from runnerup.settings import Settings
from runnerup.settings.model_kinds import ModelSpec
from tests.support.loopback import Response
from tests.support.servers import DecisionServer
from tests.support.shop import MESSAGE, TOOLS

MODELS = {
    "openai": "openai:gpt-6-luna",
    "typesafe": "typesafe:jev-latest",
    "google": "google:gemini-decision-1",
}
CALL = {"id": "a", "type": "function", "function": {"name": "search", "arguments": "{}"}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,PIXELS"}}
CONVERSATION = [
    {"role": "system", "content": "You run a shop"},
    {"role": "user", "content": [{"type": "text", "text": "Any mugs?"}, IMAGE]},
    {"role": "assistant", "content": "Let me see", "tool_calls": [CALL]},
    {"role": "tool", "content": "One blue mug", "tool_call_id": "a"},
    {"role": "user", "content": MESSAGE},
]
each_provider = pytest.mark.parametrize("provider", MODELS)


@pytest.fixture
def decide(decisions):
    def ask(provider, messages=CONVERSATION, tools=TOOLS, **settings):
        with runnerup.override(**{"base_url": f"{decisions.url}/v1", "timeout": 20, **settings}):
            return runnerup.decide(messages, tools, model=MODELS[provider])

    return ask


def check_types(provider, request, reply):
    if provider == "openai":
        from openai.types import Decision, DecisionCreateParams
        from pydantic import TypeAdapter

        adapter = TypeAdapter(DecisionCreateParams)
        # Its iterables are checked only as they are read, and keys that it lacks are dropped.
        assert json.loads(json.dumps(adapter.validate_python(request), default=list)) == request
        Decision.model_validate(reply)
        return
    if provider == "typesafe":
        from typesafe_sdk._schemas.models import SystemOneRequest as Request
        from typesafe_sdk._schemas.models import SystemOneResponse as Reply
    else:
        from google.genai._gaos.types.decisions import CreateDecisionRequest as Request
        from google.genai._gaos.types.decisions import CreateDecisionResponse as Reply
    for sdk_type, body in (Request, request), (Reply, reply):
        assert sdk_type.model_validate(body).model_dump(exclude_none=True) == body


@pytest.mark.parametrize(
    ("provider", "path", "header", "model_name"),
    [
        ("openai", "/v1/decisions", ("authorization", "Bearer k3y"), "gpt-6-luna-2026-11-01"),
        ("typesafe", "/v1/systemone", ("authorization", "Bearer k3y"), "jev-1.13.0"),
        ("google", "/v1/decisions", ("x-goog-api-key", "k3y"), None),
    ],
)
def test_request_and_reply(provider, path, header, model_name, decide, decisions):
    decision = decide(provider, api_key="k3y")

    (request,) = decisions.requests
    check_types(provider, request.json, decisions.reply_to(request))
    assert (request.path, header in request.headers.items()) == (path, True)
    said = ["You run a shop", "Any mugs?", "One blue mug", MESSAGE, "Search the catalogue"]
    positions = [request.body.decode().index(text) for text in said]
    assert (positions, b"PIXELS" in request.body) == (sorted(positions), False)
    probabilities = {"buy": 0.84, "search": 0.1, "check_orders": 0.03, None: 0.03}
    assert decision == runnerup.Decision(
        "buy", 0.81, probabilities, model_name=model_name, input_tokens=120, output_tokens=1
    )


@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        ("openai", {"answers": [{"type": "refusal", "name": "next_action"}]}),
        ("typesafe", {"answers": {"next_action": {"type": "refusal"}}}),
        ("google", {"prompt_feedback": {"block_reason": "safety"}}),
    ],
)
def test_a_refusal(provider, reply, decide, decisions):
    decisions.handler = lambda request: Response(reply)

    with pytest.raises(runnerup.DecisionError) as raised:
        decide(provider)

    assert raised.value.outcome == "refusal"


def test_a_wrapped_reply_without_confidence_or_unlikely_options(decide, decisions):
    answer = {"type": "choice", "choice": "buy", "probabilities": {"buy": 0.7, "search": 0.3}}
    decisions.handler = lambda request: Response({"result": {"answers": {"next_action": answer}}})

    decision = decide("typesafe")

    assert decision.confidence == pytest.approx((4 * 0.7 - 1) / 3)
    assert decision.probabilities == {"buy": 0.7, "search": 0.3, "check_orders": 0, None: 0}


@pytest.mark.parametrize("model", [["jev"], "mugs", "bad input: Any mugs", "no-k3y", "x" * 999])
@pytest.mark.parametrize("count", [MESSAGE, -1, True, 2**70])
def test_an_echo_or_nonsense_beside_the_answer_is_dropped(model, count, decide, decisions):
    extras = {"model": model, "usage": {"input_tokens": count}}
    decisions.handler = lambda request: Response(decisions.reply_to(request) | extras)

    decision = decide("typesafe", api_key="k3y")

    assert (decision.choice, decision.model_name, decision.input_tokens) == ("buy", None, None)


@pytest.mark.parametrize(
    ("provider", "url_variable", "version", "key_variable"),
    [
        ("openai", "OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY"),
        ("typesafe", "TYPESAFE_BASE_URL", "", "TYPESAFE_API_KEY"),
        ("google", "GOOGLE_GEMINI_BASE_URL", "/", "GEMINI_API_KEY"),
    ],
)
def test_a_providers_key_goes_only_to_the_providers_address(
    provider, url_variable, version, key_variable, decide, decisions, monkeypatch
):
    monkeypatch.setenv(url_variable, decisions.url + version)
    monkeypatch.setenv(key_variable, "theirs")

    decide(provider, base_url=None)
    decide(provider)

    assert ["theirs" in str(request.headers) for request in decisions.requests] == [True, False]
    assert decisions.requests[0].path.split("/")[1] == ("v1beta" if provider == "google" else "v1")


def test_geminis_public_address_is_the_version_that_serves_decisions():
    assert google.API.url(Settings()).endswith("googleapis.com/v1beta/decisions")


@pytest.mark.parametrize(
    ("url", "provider"),
    [
        ("https://api.typesafe.ai/v1", "typesafe"),
        ("https://openrouter.ai/api/v1", "openrouter"),
        ("http://localhost:11434/v1", "ollama"),
        ("https://me:secret@vllm.notopenai.com:8000/v1", "vllm.notopenai.com"),
    ],
)
def test_the_provider_is_whoever_runs_the_server(url, provider):
    assert hosted_by(url) == provider


@pytest.mark.parametrize("module", [openai, typesafe, google])
def test_a_missing_or_broken_key_is_named_and_not_shown(module, monkeypatch):
    variable = module.API.provider.key_variables[0]
    with pytest.raises(runnerup.DecisionError, match=f"set {variable}"):
        module.load(Settings())

    monkeypatch.setenv(variable, "se\ncret")
    with pytest.raises(runnerup.DecisionError, match=f"^{variable} is not valid; use [\\w ]*$"):
        module.load(Settings())


@pytest.mark.parametrize(
    ("url", "options"),
    [("http://localhost:11434/v1", 26), ("http://ollama/v1", 26), ("http://localhost/v1", 255)],
)
def test_ollama_is_known_by_its_address(url, options):
    model = typesafe.load(Settings(model=ModelSpec("typesafe", "jev"), base_url=url))

    assert model.identity.endswith(f"options {options}")


@each_provider
def test_awkward_names_are_sent_clean_and_come_back_as_they_were(provider, decide, decisions):
    names = ["reply_to_user", " 注文\n", "注文", "café"]
    decisions.answer({"注文": 0.9}, confidence=0.9)

    decision = decide(provider, tools=[{"name": name} for name in names])

    assert (decision.choice, set(decision.probabilities)) == (" 注文\n", {*names, None})


@each_provider
def test_a_huge_request_is_cut_to_the_providers_limits(provider, decide, decisions):
    tools = [{"name": f"tool_{n}", "description": "文" * 1500} for n in range(1000)] + TOOLS
    messages = [{"role": "user", "content": "文" * 1_000_000 + " I want to buy it"}]

    decision = decide(provider, messages, tools)

    (request,) = decisions.requests
    assert len(request.body) <= (64 if provider == "typesafe" else 512) * 1024
    assert (decision.choice, b"I want to buy it" in request.body) == ("buy", True)
    assert 10 < len(decision.probabilities) <= 255


def test_calls_share_one_connection_until_it_has_been_idle_too_long(decide, decisions, monkeypatch):
    decide("openai")
    decide("typesafe")
    monkeypatch.setattr("runnerup.http.connections._LONGEST_IDLE_SECONDS", 0)
    decide("openai")

    first, second, third = (request.client_port for request in decisions.requests)
    assert first == second != third


def test_the_environments_proxy_is_used_unless_it_is_bypassed(decide, decisions, monkeypatch):
    with DecisionServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//me:p%40ss@"))
        monkeypatch.setenv("no_proxy", "")
        decide("openai")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        decide("openai")

    (proxied,), (direct,) = proxy.requests, decisions.requests
    assert (proxied.path, direct.path) == (f"{decisions.url}/v1/decisions", "/v1/decisions")
    assert proxied.headers["proxy-authorization"] == "Basic bWU6cEBzcw=="


def test_a_proxy_that_cannot_be_used_is_not_gone_around(decide, decisions, monkeypatch):
    monkeypatch.setenv("http_proxy", decisions.url.replace("http", "socks5"))
    monkeypatch.setenv("no_proxy", "")

    with pytest.raises(runnerup.DecisionError, match="NO_PROXY"):
        decide("openai")

    assert not decisions.requests


def test_openais_project_is_billed_and_named_to_no_other_server(decide, decisions, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", decisions.url)
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_1")

    decide("openai", base_url=None)
    decide("openai")

    assert [r.headers.get("openai-project") for r in decisions.requests] == ["proj_1", None]


def test_one_providers_key_does_not_follow_an_override_to_another(decisions, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", decisions.url)
    runnerup.instrument(model="typesafe:jev-latest", api_key="for-typesafe", timeout=20)

    runnerup.decide(
        [{"role": "user", "content": "Hi"}], [{"name": "buy"}], model="openai:gpt-6-luna"
    )

    assert "authorization" not in decisions.requests[0].headers


def test_a_mistyped_base_url_sends_a_model_named_later_nowhere_else(decisions, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", decisions.url)
    monkeypatch.setenv("RUNNERUP_BASE_URL", "inside.example/v1")

    with pytest.raises(runnerup.DecisionError, match="RUNNERUP_BASE_URL is not valid"):
        runnerup.decide(CONVERSATION, TOOLS, model="openai:gpt-6-luna")

    assert not decisions.requests
