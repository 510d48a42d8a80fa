"""An ordinary agent in each framework that runnerup reaches through the SDK that it calls."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from integrations.support.environments import prepare
from tests.support.programs import logged_spans
from tests.support.shop import MESSAGE
from tests.support.wires import ARGUMENTS, FREE, TEXT, wire_of

ANSWER = "".join(TEXT)


@dataclass(frozen=True)
class Framework:
    requirements: tuple[str, ...]
    sdk: str = "openai"
    tool_prefix: str = ""
    answer_argument: str | None = None
    """Set where a tool is required, and the agent replies by passing this to `final_answer`."""


FRAMEWORKS = {
    "adk": Framework(("google-adk",), "google_genai"),
    "agent_framework": Framework(("agent-framework-core", "agent-framework-openai")),
    "agno": Framework(("agno", "openai")),
    "autogen": Framework(("autogen-agentchat", "autogen-ext[openai]")),
    "beeai": Framework(("beeai-framework",), "litellm", answer_argument="response"),
    "crewai": Framework(("crewai",)),
    "haystack": Framework(("haystack-ai",)),
    "semantic_kernel": Framework(("semantic-kernel",), tool_prefix="shop-"),
    "smolagents": Framework(("smolagents[openai]",), answer_argument="answer"),
    "strands": Framework(("strands-agents>=1",), "boto3"),
}
STAY_ON_THIS_MACHINE = {
    "AGNO_TELEMETRY": "false",
    "ANONYMIZED_TELEMETRY": "false",
    "AZURE_TELEMETRY_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TESTING": "true",  # Else a first run collects a trace and offers to upload it.
    "CREWAI_TRACING_ENABLED": "false",
    "HAYSTACK_TELEMETRY_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": 1,
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
ADDRESSES = (
    *("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    *("GOOGLE_GEMINI_BASE_URL", "AWS_ENDPOINT_URL", "HF_ENDPOINT"),
)
KEYS = ("OPENAI_API_KEY", "GEMINI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


def answer_through_a_tool(chat, argument):
    usual = chat.respond

    def respond(request):
        if b": mug" not in request.body:  # No tool has given its result yet.
            return usual(request)
        response = wire_of(request).reply(request, "final_answer")
        (call,) = response.body["choices"][0]["message"]["tool_calls"]
        call["id"], call["function"]["arguments"] = "call_2", json.dumps({argument: ANSWER})
        return response

    chat.respond = respond


@pytest.fixture
def run_agent(chat, decisions, tmp_path):
    """Runs an agent until it answers. The result gives an attribute's value in each span."""

    def run(name, requirements, *arguments, program=None, **settings):
        program = Path(__file__).with_name("agents") / f"{program or name}_agent.py"
        done = prepare(name, "--editable", ".", *requirements).run(
            *("runnerup", "run", "python", program, MESSAGE, *arguments),
            input="",
            cwd=tmp_path,
            HOME=tmp_path,
            **STAY_ON_THIS_MACHINE,
            **dict.fromkeys(ADDRESSES, chat.url),
            **dict.fromkeys(KEYS, "test"),
            AWS_REGION="us-east-1",
            RUNNERUP_MODEL="openai:gpt-6-luna",
            RUNNERUP_BASE_URL=decisions.url,
            RUNNERUP_TIMEOUT=20,
            RUNNERUP_ALLOW_FORCE="*",
            RUNNERUP_LOG=tmp_path / "log",
            **settings,
        )
        assert done.returncode == 0, done.stderr
        assert ANSWER in done.stdout
        spans = sorted(logged_spans(tmp_path / "log"), key=lambda s: int(s["startTimeUnixNano"]))
        return lambda name: [span["attributes"][f"tool_selection.{name}"] for span in spans]

    return run


@pytest.mark.parametrize(
    ("mode", "outcome", "tool", "result"),
    [
        ("observe", "observed", "search", "Found: mug"),
        ("gate", "forced", "buy", "Bought: mug"),
        ("verify", "redone", "buy", "Bought: mug"),
    ],
    ids=["observe", "gate", "verify"],
)
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_an_unmodified_agent(name, mode, outcome, tool, result, run_agent, chat, decisions):
    framework = FRAMEWORKS[name]
    tool, chat.pick = framework.tool_prefix + tool, framework.tool_prefix + "search"
    decisions.answer({framework.tool_prefix + "buy": 0.84}, confidence=0.81)
    needs_a_tool = framework.answer_argument is not None
    if needs_a_tool:
        answer_through_a_tool(chat, framework.answer_argument)

    values = run_agent(
        name,
        framework.requirements,
        RUNNERUP_MODE=mode,
        RUNNERUP_GATE_REQUIRED=needs_a_tool and mode != "observe",
    )

    first_step = {"observe": [FREE], "gate": [tool], "verify": [FREE, tool]}[mode]
    assert chat.choices == [*first_step, FREE]
    assert result.encode() in chat.requests[-1].body
    assert values("framework") == [framework.sdk] * 2
    assert values("step") == [0, 1]
    assert values("outcome")[0] == outcome
    reply = "final_answer" if needs_a_tool and mode == "observe" else "(none)"
    assert values("called") == [[tool], [reply]]


@pytest.mark.parametrize(
    ("mode", "targets", "how", "outcome"),
    [
        ("observe", "sales,support", "sync", "observed"),
        ("gate", "sales,support", "async", "blocked"),
        ("gate", "sales", "async", "forced"),
    ],
)
def test_adks_transfer_has_an_option_for_each_agent(
    mode, targets, how, outcome, run_agent, chat, decisions, monkeypatch
):
    target = targets.split(",")[-1]
    monkeypatch.setitem(ARGUMENTS, "agent_name", target)
    picks = iter(["transfer_to_agent", None])
    chat.respond = lambda request: wire_of(request).reply(request, next(picks))
    decisions.answer({"handoff:sales": 0.9}, confidence=0.9)

    values = run_agent("adk", ["google-adk"], targets, how, program="adk_team", RUNNERUP_MODE=mode)

    assert chat.choices == ["transfer_to_agent" if outcome == "forced" else FREE, FREE]
    assert values("agent") == ["desk", target]
    assert (values("called")[0], values("outcome")[0]) == ([f"handoff:{target}"], outcome)
    choices = decisions.requests[0].json["questions"][0]["choices"]
    handoffs = {c["value"]: c["description"] for c in choices if "handoff" in c["value"]}
    assert handoffs == {
        f"handoff:{name}": f"Handles {name}.\nAll of it." for name in targets.split(",")
    }


@pytest.mark.parametrize("provider", ["groq", "huggingface", "mistral"])
def test_pydantic_ais_other_providers_are_observed(provider, run_agent, chat):
    requirements = ["pydantic-ai-slim[groq,huggingface,mistral]>=2"]

    values = run_agent("pydantic_ai", requirements, provider, chat.url, RUNNERUP_MODE="verify")

    assert chat.choices == [FREE, FREE]
    assert values("called") == [["search"], ["(none)"]]
    assert values("blocked_by") == ["unsupported", "later_step"]
