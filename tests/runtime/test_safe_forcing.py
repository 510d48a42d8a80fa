"""What is never forced, and whose fault an error is."""

import pytest

from runnerup.runtime.errors import may_be_a_refusal
from tests.conformance.drivers.langchain import LangChainOpenAI
from tests.conformance.drivers.sdks import Anthropic, OpenAIChat, OpenAIResponses
from tests.support import failures
from tests.support.loopback import Response
from tests.support.shop import MESSAGE, TOOLS
from tests.support.wires import FREE

BUDGET = {"type": "enabled", "budget_tokens": 2000}
AUDIO = [{"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}]
ASKED = {"role": "user", "content": MESSAGE}
UPDATE = {"type": "configuration_update"}


@pytest.mark.parametrize(
    ("driver_class", "request_", "is_forced"),
    [
        (Anthropic, {"model": "claude-opus-5"}, False),
        (Anthropic, {"model": "claude-sonnet-5", "thinking": {"type": "disabled"}}, True),
        (Anthropic, {"model": "claude-haiku-5-5"}, False),
        (Anthropic, {"model": "claude-opus-4-5"}, True),
        (Anthropic, {"extra_body": {"fallback_credit_token": "t"}}, False),
        (OpenAIChat, {"model": "anthropic/claude-3.7-sonnet:thinking"}, False),
        (OpenAIChat, {"model": "house-model", "extra_body": {"thinking": BUDGET}}, False),
        (OpenAIChat, {"model": "sonnet-4.5", "reasoning_effort": "low"}, False),
        (OpenAIChat, {"model": "deepseek-flash"}, False),
        (OpenAIChat, {"model": "qwen3.8-flash"}, False),
        (OpenAIChat, {"model": "meta/muse-spark"}, False),
        (OpenAIChat, {"model": "Qwen/Qwen3-Coder-30B"}, True),
        (OpenAIChat, {"messages": [{"role": "user", "content": AUDIO}]}, False),
        (OpenAIResponses, {"input": [UPDATE | {"tools": {"remove": []}}, ASKED]}, False),
        (OpenAIResponses, {"input": [UPDATE | {"reasoning": {"effort": "low"}}, ASKED]}, True),
    ],
)
def test_what_is_forced(driver_class, request_, is_forced, chat, traced):
    driver = driver_class(chat.url)
    traced.start(mode="gate")

    driver.send(**driver.keywords(MESSAGE, None) | request_)

    assert chat.choices == ["buy" if is_forced else FREE]
    assert traced.only().get("blocked_by") == (None if is_forced else "unsupported")


class Denied(Exception):
    status_code = 400


@pytest.mark.parametrize("error", [ValueError, TypeError, Denied, ConnectionError])
def test_a_guardrails_error_is_the_applications_and_nothing_is_resent(error, chat, traced):
    from langchain_core.callbacks import BaseCallbackHandler

    class Guardrail(BaseCallbackHandler):
        raise_error = True

        def on_llm_end(self, response, **_):
            raise error("blocked by policy")

    traced.start(mode="gate")

    with pytest.raises(error, match="policy"):
        LangChainOpenAI(chat.url, callbacks=[Guardrail()]).run()

    assert chat.choices == ["buy"]


def error_event(wire, request):
    opening = b'data: {"choices": [{"index": 0, "delta": {"role": "assistant"}}]}\n\n'
    events = [opening, b'data: {"error": {"message": "No"}}\n\n']
    return Response(iter(events), content_type="text/event-stream")


@pytest.mark.parametrize("failure", [failures.status(502), failures.empty, error_event])
def test_a_model_whose_forced_calls_keep_failing_is_left_alone(failure, chat, traced, caplog):
    failures.spoil_forced(chat, failure)
    driver = OpenAIChat(chat.url)
    traced.start(mode="gate")

    for _ in range(4):
        assert driver.run("stream") == (["search"], "")
    traced.now += 3601
    driver.run("stream")

    assert traced.values("outcome") == ["rejected"] * 3 + ["blocked", "rejected"]
    assert sum("but not without it" in message for message in caplog.messages) == 1


def test_forcing_resumes_once_a_provider_is_back(chat, traced):
    driver, chat.fails_with = OpenAIChat(chat.url), 503
    traced.start(mode="gate")
    with pytest.raises(Exception, match="Not accepted"):
        driver.run()
    chat.fails_with = None

    driver.run(), driver.run()

    assert traced.values("outcome") == ["rejected", "blocked", "forced"]


@pytest.mark.parametrize("pattern", ["check-*", "CHECK_ORDERS", "[a-c]heck-orders"])
def test_never_force_ignores_case_and_separators(pattern, chat, decisions, traced, caplog):
    decisions.answer({"check_orders": 0.9}, confidence=0.9)
    traced.start(mode="gate", never_force=f"{pattern},refund_*")

    OpenAIChat(chat.url).run(), OpenAIChat(chat.url).run()

    assert traced.values("outcome") == ["never_force"] * 2
    (warning,) = caplog.messages
    assert "refund_* matches no tool" in warning


@pytest.mark.parametrize(
    ("pick", "settings", "sent", "called"),
    [
        ("buy", {}, "buy", "buy"),
        (None, {}, FREE, "search"),
        (None, {"force_no_tool": True}, "final_answer", "(none)"),
    ],
)
def test_an_agent_that_requires_a_tool(pick, settings, sent, called, chat, decisions, traced):
    final_answer = {"type": "function", "function": {"name": "final_answer", "parameters": {}}}
    decisions.answer({pick: 0.9}, confidence=0.9)
    traced.start(mode="gate", gate_required=True, **settings)

    OpenAIChat(chat.url).send(
        model="m", messages=[ASKED], tools=[*TOOLS, final_answer], tool_choice="required"
    )

    assert chat.choices == [sent]
    assert traced.only()["called"] == (called,)
    assert set(traced.only()["options"]) == {"search", "buy", "check_orders", "(none)"}


def test_a_package_whose_name_starts_like_a_clients_is_still_the_applications():
    namespace = {"__name__": "openai_helpers"}

    with pytest.raises(ValueError, match="policy") as raised:
        exec("raise ValueError('blocked by policy')", namespace)

    assert not may_be_a_refusal(raised.value)


def test_a_forced_stream_that_callbacks_have_shown_is_not_sent_again(chat, traced):
    failures.spoil_forced(chat, failures.cut_before_the_end)
    traced.start(mode="gate")

    with pytest.raises(Exception, match=r"(?i)connection"):
        LangChainOpenAI(chat.url, streaming=True).run()

    assert chat.choices == ["buy"]


@pytest.mark.parametrize("reason", ["length", "content_filter", "a_new_reason"])
def test_a_forced_reply_that_ends_abnormally_gives_way_to_the_original(reason, chat, traced):
    def cut_short(wire, request):
        response = wire.reply(request, "buy")
        response.body["choices"][0]["finish_reason"] = reason
        return response

    failures.spoil_forced(chat, cut_short)
    traced.start(mode="gate")

    assert OpenAIChat(chat.url).run() == (["search"], "")

    assert (chat.choices, traced.only()["outcome"]) == (["buy", FREE], "rejected")
