"""`python:module:object`."""

import asyncio
import gc
import sys
import threading

import pytest

import runnerup
from runnerup import Decision, DecisionError
from runnerup.selection import Outcome
from tests.conformance.drivers.langchain import LangChainOpenAI
from tests.support.programs import logged_spans, run
from tests.support.shop import MESSAGE, TOOLS

ASKED = [{"role": "user", "content": MESSAGE}]
MODULE = """
import runnerup
def function(step):
    return runnerup.Decision.from_probabilities({"buy": 0.9, None: 0.1})
async def coroutine(step):
    return function(step)
class Model:
    made = 0
    def __init__(self):
        Model.made += 1
    def decide(self, step):
        return function(step)
instance = Model()
number = 7
"""


@pytest.fixture
def in_this_directory(tmp_path, monkeypatch):
    (tmp_path / "my_model.py").write_text(MODULE)
    (tmp_path / "broken_model.py").write_text("raise SystemExit('secret')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path not in ("", ".")])
    yield
    sys.modules.pop("my_model", None)


@pytest.mark.parametrize("name", ["function", "coroutine", "Model", "instance", "instance.decide"])
def test_each_kind_of_object(name, in_this_directory):
    for _ in range(2):
        assert runnerup.decide(ASKED, TOOLS, model=f"python:my_model:{name}").choice == "buy"

    assert sys.modules["my_model"].Model.made == (2 if name == "Model" else 1)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("no_model:x", "no module no_model"),
        ("my_model:x", "my_model has no x"),
        ("my_model:number", "no decide"),
        ("broken_model:x", "importing broken_model raised SystemExit"),
    ],
)
def test_a_model_that_cannot_be_loaded_is_named(name, cause, in_this_directory):
    with pytest.raises(DecisionError, match=cause):
        runnerup.decide(ASKED, TOOLS, model=f"python:{name}")


def test_an_async_model_keeps_one_loop_and_is_cancelled_at_the_deadline():
    loops, cancelled = set(), threading.Event()

    async def hang(step):
        loops.add(asyncio.get_running_loop())
        try:
            await asyncio.sleep(30)
        finally:
            cancelled.set()

    for _ in range(2):
        with runnerup.override(timeout=0.05), pytest.raises(DecisionError, match="timeout"):
            runnerup.decide(ASKED, TOOLS, model=hang)

    assert (cancelled.wait(30), len(loops)) == (True, 1)


def current(step):
    raise NotImplementedError


def raising(error):
    def model(step):
        raise error

    return model


def raising_async(error):
    async def model(step):
        raise error

    return model


@pytest.mark.parametrize(
    ("model", "outcome"),
    [
        (raising(ValueError(MESSAGE)), "error"),
        (raising(SystemExit(MESSAGE)), "error"),
        (raising(BaseException(MESSAGE)), "error"),
        (raising_async(KeyboardInterrupt(MESSAGE)), "error"),
        (raising(DecisionError(MESSAGE, error_type=MESSAGE, outcome=Outcome.FORCED)), "error"),
        (raising(DecisionError(MESSAGE, outcome=Outcome.REFUSAL)), "refusal"),
        (lambda step: MESSAGE, "error"),
        (lambda step: Decision(MESSAGE, 1, {MESSAGE: 1}), "error"),
        (lambda step: Decision("buy", 1, MESSAGE), "error"),
        (lambda step: Decision("buy", 0, {"buy": 0.5}, model_name=MESSAGE), "below_threshold"),
    ],
)
def test_no_text_leaves_by_way_of_the_model(model, outcome, chat, traced, monkeypatch, caplog):
    monkeypatch.setattr(sys.modules[__name__], "current", model)
    traced.start(mode="gate", model=f"python:{__name__}:current")

    assert LangChainOpenAI(chat.url).run() == (["search"], "")

    assert traced.only()["outcome"] == outcome
    assert "mug" not in traced.spans()[0].to_json() + caplog.text


@pytest.mark.parametrize("style", ["sync", "async"])
def test_the_models_own_chat_calls_get_no_decision(style, chat, traced, monkeypatch):
    driver = LangChainOpenAI(chat.url)

    def ask(step):
        return Decision.from_probabilities({driver.run()[0][0]: 1})

    async def ask_async(step):
        (reply,) = await driver.receive_async("async")
        return Decision.from_probabilities({reply.tool_calls[0]["name"]: 1})

    monkeypatch.setattr(sys.modules[__name__], "current", ask if style == "sync" else ask_async)
    traced.start(model=f"python:{__name__}:current")

    driver.run()

    assert (traced.only()["choice"], len(chat.requests)) == ("search", 2)


def test_an_interrupt_while_loading_is_a_failure_to_load(in_this_directory, tmp_path, chat, traced):
    (tmp_path / "interrupted.py").write_text("raise KeyboardInterrupt")
    traced.start(model="python:interrupted:model")

    LangChainOpenAI(chat.url).run()

    assert traced.only()["outcome"] == "error"


def test_an_error_after_the_deadline_is_not_logged(caplog, request):
    gc.freeze()  # The collection below then looks only at what this test made.
    request.addfinalizer(gc.unfreeze)
    raised = threading.Event()

    async def late(step):
        try:
            await asyncio.sleep(30)
        finally:
            raised.set()
            raise ValueError(step.user_text)

    async def prompt(step):
        return Decision.from_probabilities({"buy": 1})

    with runnerup.override(timeout=0.05), pytest.raises(DecisionError):
        runnerup.decide(ASKED, TOOLS, model=late)
    assert raised.wait(30)
    with runnerup.override(timeout=30):
        runnerup.decide(ASKED, TOOLS, model=prompt)  # The loop is done with the first by then.
    gc.collect()

    assert "mug" not in caplog.text


@pytest.mark.parametrize("program", [["app.py"], ["-m", "app"]])
def test_a_model_in_the_program_itself_does_not_run_it_again(program, tmp_path):
    call = """
import httpx, ollama
runnerup.instrument(model="python:app:function", log="log.jsonl", timeout=60)
reply = httpx.Response(200, json={"message": {"role": "assistant", "content": "Hi"}, "done": True})
client = ollama.Client(transport=httpx.MockTransport(lambda request: reply))
tools = [{"type": "function", "function": {"name": "buy"}}]
print(client.chat("m", [{"role": "user", "content": "A mug"}], tools=tools).message.content)
"""
    (tmp_path / "app.py").write_text(MODULE + call)

    done = run(sys.executable, *program, cwd=tmp_path)

    (span,) = logged_spans(tmp_path / "log.jsonl")
    assert (done.stdout, span["attributes"]["tool_selection.choice"]) == ("Hi\n", "buy")
