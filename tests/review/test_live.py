"""Reviews of what an application receives, with no framework above the SDK."""

import json
from threading import Semaphore

import openai
import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

import runnerup
from tests.support.loopback import Response
from tests.support.reviewing import REASON, saying
from tests.support.shop import MESSAGE, TOOLS

WRONG = ("buy", "wrong mug")
BUY = {"type": "function", "function": {"name": "buy"}}


def plain(step, call):
    return runnerup.Review(0.8, f"{step.user_text}\n{call.name} {call.id} {call.arguments}")


async def awaited(step, call):
    return plain(step, call)


def out_of_range(step, call):
    return runnerup.Review(80)


def raising(step, call):
    raise ValueError(step.user_text)


@pytest.fixture
def ask(scripted):
    scripted.script = [[WRONG]] * 9

    def ask(url=scripted.url, **request):
        request = {"messages": [{"role": "user", "content": MESSAGE}], "tools": TOOLS, **request}
        with openai.OpenAI(base_url=f"{url}/v1", api_key="key") as client:
            reply = client.chat.completions.create(model="gpt-4o", **request)
            return list(reply) if request.get("stream") else reply

    return ask


@pytest.mark.parametrize("stream", [False, True])
def test_each_write_gets_a_span_beside_its_step_and_a_metric(stream, ask, scripted, reviewed):
    reader = InMemoryMetricReader()
    reviewed.start(meter_provider=MeterProvider([reader], shutdown_on_exit=False))
    scripted.script = [[("search", "mug"), WRONG, ("unknown", "mug"), ("buy", "cup")]]

    with reviewed.provider.get_tracer("app").start_as_current_span("run"):
        ask(stream=stream)

    (step,), (first, _) = reviewed.spans(), reviewed.reviews()
    assert reviewed.reviews("call_id", "doubt") == [("call_0_1", 0.9), ("call_0_3", 0.1)]
    assert first.parent == step.parent
    assert first.attributes["openinference.span.kind"] == "DECISION"
    assert first.attributes["decision.token_count.input"] == 700
    assert first.attributes["tool_review.conversation"] == reviewed.only()["conversation"]
    (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    (counter,) = (metric for metric in scope.metrics if metric.name == "tool_review.reviews")
    counts = {point.attributes["doubted"]: point.value for point in counter.data.data_points}
    assert counts == {"true": 1, "false": 1}


def test_the_reviewer_sees_the_calls_before_this_one_and_none_after(
    ask, scripted, reviewer, reviewed
):
    reviewed.start()
    scripted.script = [[("search", "earlier"), WRONG, ("search", "later")]]

    ask()
    reviewed.reviews()

    (question,) = reviewer.questions
    assert question["call"] == {"name": "buy", "arguments": {"query": "wrong mug"}}
    assert "earlier" in json.dumps(question["conversation"])
    assert "later" not in json.dumps(question)


@pytest.mark.parametrize(
    "request_", [{"tool_choice": BUY}, {"tools": TOOLS[1:2], "tool_choice": "required"}]
)
def test_a_write_that_the_caller_fixed_is_reviewed_too(request_, ask, reviewed):
    reviewed.start()

    ask(**request_)

    assert (reviewed.spans(), reviewed.reviews("tool")) == ([], ["buy"])


@pytest.mark.parametrize(("first", "second"), [("buy", "search"), ("search", "buy")])
def test_verify_reviews_only_the_reply_that_the_application_gets(
    first, second, ask, chat, decisions, reviewed
):
    reviewed.start(mode="verify", review_tools="*")
    decisions.answer({second: 0.9}, confidence=0.9)
    chat.pick = first

    ask(chat.url)

    assert (reviewed.only()["outcome"], reviewed.reviews("tool")) == ("redone", [second])


@pytest.mark.parametrize("settings", [{"reviewer": None}, {"mode": "off"}, {"sample_rate": 0}])
def test_nothing_is_sent_unasked_or_unsampled(settings, ask, reviewer, reviewed):
    reviewed.start(**settings)

    ask()

    assert (reviewed.reviews(), reviewer.requests) == ([], [])


def test_an_unsampled_trace_costs_no_review(ask, reviewer, reviewed):
    reviewed.provider.sampler = ALWAYS_OFF
    reviewed.start()

    ask()

    assert (reviewed.reviews(), reviewer.requests) == ([], [])


def test_a_slow_review_holds_up_no_selections_span(ask, scripted, reviewer, reviewed):
    exported, export = Semaphore(0), reviewed.exporter.export
    reviewed.exporter.export = lambda spans: (export(spans), exported.release())[0]
    reviewed.start()
    reviewer.open.clear()

    ask(), ask()

    assert all(exported.acquire(timeout=10) for _ in range(2))
    assert {span.name for span in reviewed.exporter.get_finished_spans()} == {"tool_selection"}
    reviewer.open.set()


@pytest.mark.parametrize(
    ("capture", "mask", "on_span", "in_log"),
    [
        ("false", None, False, False),
        ("log", None, False, True),
        ("true", None, True, True),
        *(("true", mask, False, False) for mask in ("INPUTS", "INPUT_TEXT", "OUTPUTS", "CHOICES")),
    ],
)
def test_the_reason_is_users_text(
    capture, mask, on_span, in_log, ask, reviewed, tmp_path, monkeypatch
):
    if mask:
        monkeypatch.setenv(f"OPENINFERENCE_HIDE_{mask}", "true")
    reviewed.start(capture_content=capture, log=tmp_path / "log")

    ask()

    (span,) = reviewed.reviews()
    exported = str(dict(span.attributes))
    assert (REASON in exported, REASON in (tmp_path / "log").read_text()) == (on_span, in_log)
    assert ("take the blue" in exported) == (capture == "true" and "INPUT" not in str(mask))
    assert ("wrong mug" in exported) == (capture == "true" and mask not in ("OUTPUTS", "CHOICES"))


def test_a_bare_sdk_loop_only_observes_and_says_so_once(ask, reviewed, caplog):
    reviewed.start(review="hold")

    ask(), ask()

    assert reviewed.reviews("outcome") == ["observed", "observed"]
    assert caplog.text.count("only observes these calls through openai") == 1


@pytest.mark.parametrize("function", ["plain", "awaited"])
def test_a_python_reviewer(function, ask, reviewed):
    reviewed.start(reviewer=f"python:{__name__}:{function}", capture_content="true")

    ask()

    reason = f'{MESSAGE} buy call_0_0 {{"query": "wrong mug"}}'
    assert reviewed.reviews("doubt", "reason") == [(0.8, reason)]


@pytest.mark.parametrize("function", ["out_of_range", "raising", "missing"])
def test_a_broken_python_reviewer_is_no_review(function, ask, reviewed, caplog):
    reviewed.start(reviewer=f"python:{__name__}:{function}")

    ask()

    assert reviewed.reviews("outcome", "doubt") == [("error", None)]
    assert "Writes run unreviewed" in caplog.text
    assert not any(text in caplog.text for text in (MESSAGE, "decision model", "RUNNERUP_MODEL"))


def test_a_reviewer_that_keeps_failing_is_paused(ask, reviewer, reviewed, caplog):
    reviewer.handler = lambda _: Response({}, 401)
    reviewed.start()

    for _ in range(6):
        ask()
        runnerup.flush()

    assert (len(reviewer.requests), reviewed.reviews("outcome")) == (5, ["error"] * 6)
    assert "REVIEWER_API_KEY" in caplog.text


def test_a_question_that_is_too_long_is_asked_again_shorter(ask, reviewer, reviewed):
    too_long = Response({"error": {"message": "over the context length"}}, 400)
    reviewer.handler = lambda r: too_long if len(r.body) > 15_000 else saying('{"doubt": 0.2}')
    reviewed.start()

    ask(messages=[{"role": "user", "content": "word " * 10_000}])

    assert reviewed.reviews("doubt") == [0.2]


@pytest.mark.parametrize("variable", [None, "REVIEWER_API_KEY", "RUNNERUP_REVIEWER_API_KEY"])
def test_only_its_own_key_goes_to_its_address(variable, ask, reviewer, reviewed, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the provider's")
    if variable:
        monkeypatch.setenv(variable, "own")
    reviewed.start(api_key="the decision model's")

    ask()
    reviewed.reviews()

    assert reviewer.requests[0].headers.get("authorization") == (variable and "Bearer own")


def test_a_mistyped_address_sends_nothing_to_the_provider(ask, reviewer, reviewed, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{reviewer.url}/v1")
    monkeypatch.setenv("RUNNERUP_REVIEWER_URL", "localhost:8000")
    reviewed.start(reviewer_url=None)

    ask()
    with runnerup.override(reviewer="chat:other"):
        ask()

    assert (reviewed.reviews("outcome"), reviewer.requests) == (["error"], [])


def test_the_reviewer_is_told_of_history_that_a_server_holds(chat, reviewer, reviewed):
    reviewed.start()
    chat.pick = "buy"
    tools = [{"type": "function", **tool["function"]} for tool in TOOLS]

    with openai.OpenAI(base_url=f"{chat.url}/v1", api_key="key") as client:
        client.responses.create(model="m", input="Yes", tools=tools, previous_response_id="resp_0")
    reviewed.reviews()

    assert reviewer.questions[0]["conversation"][0] == {"omitted": "earlier messages"}
