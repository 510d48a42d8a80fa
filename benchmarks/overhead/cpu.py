"""CPU added to a chat call, beside OpenInference's LangChain instrumentor."""

import time
import timeit
from statistics import median

import boto3
from botocore.client import BaseClient
from langchain_core.language_models import BaseChatModel
from openinference.instrumentation.langchain import LangChainInstrumentor

import runnerup
from benchmarks.overhead import slow_server, workload

SIZES = ((3, 5), (100, 50))
_ARMS = {"bare": None, "peer": "peer", "observe": "observed", "gate": "forced"}
_ROUNDS, _CALLS, _WARM_UP = 15, 10, 2
_DECISION_SECONDS = 0.01
_PAUSE_SECONDS = 0.03  # Long enough for every thread of ours to fall asleep.
_WRAPPERS_PASSED = 3  # `generate`, `_generate_with_cache`, and the provider SDK's `request`.


def _batch(arm, backend, hosted, bound, length):
    """Seconds of CPU per call: on the caller's thread, and in the whole process."""
    peer = LangChainInstrumentor()
    if arm == "peer":
        peer.instrument(tracer_provider=backend.tracing)
    elif arm != "bare":
        backend.instrument(mode=arm, **hosted)
    costs = [_call(bound, workload.conversation(length)) for _ in range(_WARM_UP + _CALLS)]
    outcomes = backend.take()
    peer.uninstrument() if arm == "peer" else runnerup.uninstrument()
    if outcomes != ({_ARMS[arm]: len(costs)} if _ARMS[arm] else {}):
        raise RuntimeError(f"the arm {arm} did not do its work: {outcomes}")
    return [median(on_one_clock) for on_one_clock in zip(*costs[_WARM_UP:], strict=True)]


def _call(bound, messages):
    """As real calls are, it is apart from the next: that waits for this one's span, and longer."""
    thread, process = time.thread_time(), time.process_time()
    bound.invoke(messages)
    thread = time.thread_time() - thread
    runnerup.flush(60)
    time.sleep(_PAUSE_SECONDS)
    return thread, time.process_time() - process


def beside_the_peer():
    backend = workload.Backend()
    for length, count in SIZES:
        bound = workload.chat_model().bind_tools(workload.tools(count))
        with slow_server.running(_DECISION_SECONDS) as hosted:
            rounds = [
                {arm: _batch(arm, backend, hosted, bound, length) for arm in _ARMS}
                for _ in range(_ROUNDS)
            ]
        for arm, clock, what in (
            ("observe", 0, "observing, caller's thread"),
            ("observe", 1, "observing, all threads"),
            ("gate", 1, "gating, all threads"),
        ):
            ours, peers = (
                median(r[name][clock] - r["bare"][clock] for r in rounds) for name in (arm, "peer")
            )
            ratio = ours / peers
            figure = f"{ours * 1e6:.0f} µs against {peers * 1e6:.0f} µs: {ratio:.3f}"
            yield f"{what}, {length} messages and {count} tools", figure


def passing_through():
    """Around an empty method, since a real call's own noise is larger than what is measured."""
    backend, model, original = workload.Backend(), workload.chat_model(), BaseChatModel.generate
    prompts, tools = [workload.conversation(3)], workload.tools(5)

    def seconds(**keywords):
        timer = timeit.Timer(lambda: model.generate(prompts, **keywords), timer=time.thread_time)
        return median(timer.repeat(9, 10_000)) / 10_000

    BaseChatModel.generate = lambda self, messages, **keywords: None
    try:
        for what, mode, keywords in ("no tools", "gate", {}), ("mode off", "off", {"tools": tools}):
            bare = seconds(**keywords)
            backend.instrument(mode=mode)
            added = (seconds(**keywords) - bare) * 1e6 * _WRAPPERS_PASSED
            runnerup.uninstrument()
            yield f"a chat call with {what}", f"{added:.1f} µs"
    finally:
        BaseChatModel.generate = original


def other_aws_calls():
    """Each one passes our wrapper. Timed around an empty method, so nothing is sent."""
    backend, original = workload.Backend(), BaseClient._make_api_call
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    client = boto3.client("s3", "us-east-1", endpoint_url="http://127.0.0.1", **keys)

    def seconds():
        timer = timeit.Timer(lambda: client.get_object(Bucket="b", Key="k"), timer=time.thread_time)
        return median(timer.repeat(9, 10_000)) / 10_000

    BaseClient._make_api_call = lambda self, operation_name, api_params: None
    try:
        bare = seconds()
        backend.instrument(mode="gate")
        added = (seconds() - bare) * 1e6
        runnerup.uninstrument()
        yield "any other call to AWS", f"{added:.1f} µs"
    finally:
        BaseClient._make_api_call = original
