"""CPU added to a chat call, beside OpenInference's LangChain instrumentor."""

import time
import timeit
from statistics import median

import boto3
from botocore.client import BaseClient
from langchain_core.language_models import BaseChatModel
from openinference.instrumentation.langchain import LangChainInstrumentor

import runnerup
from benchmarks.overhead import workload

SIZES = ((3, 5), (100, 50))
_ARMS = {"bare": None, "peer": "peer", "observe": "observed", "gate": "forced"}
_ROUNDS, _CALLS = 21, 30
_WRAPPERS_PASSED = 3  # `generate`, `_generate_with_cache`, and the provider SDK's `request`.


def _batch(arm, backend, call):
    """Seconds of CPU a call: on the caller's thread, and in the whole process."""
    peer = LangChainInstrumentor()
    if arm == "peer":
        peer.instrument(tracer_provider=backend.tracing)
    elif arm != "bare":
        backend.instrument(mode=arm)
    for _ in range(3):
        call()
    backend.take()
    thread, process = time.thread_time(), time.process_time()
    for _ in range(_CALLS):
        call()
    thread = time.thread_time() - thread
    outcomes = backend.take()
    process = time.process_time() - process
    peer.uninstrument() if arm == "peer" else runnerup.uninstrument()
    if outcomes != ({_ARMS[arm]: _CALLS} if _ARMS[arm] else {}):
        raise RuntimeError(f"the arm {arm} did not do its work: {outcomes}")
    return thread / _CALLS, process / _CALLS


def beside_the_peer():
    backend = workload.Backend()
    for length, count in SIZES:
        messages = workload.conversation(length)
        bound = workload.chat_model().bind_tools(workload.tools(count))
        rounds = [
            {arm: _batch(arm, backend, lambda: bound.invoke(messages)) for arm in _ARMS}  # noqa: B023
            for _ in range(_ROUNDS)
        ]
        for arm, clock, what, target in (
            ("observe", 0, "observing, caller's thread", 0.10),
            ("observe", 1, "observing, all threads", None),
            ("gate", 1, "gating, all threads", 0.33),
        ):
            ours, peers = (
                median(r[name][clock] - r["bare"][clock] for r in rounds) for name in (arm, "peer")
            )
            ratio = ours / peers
            figure = f"{ours * 1e6:.0f} µs against {peers * 1e6:.0f} µs: {ratio:.3f}"
            verdict = target and ratio <= target
            yield f"{what}, {length} messages and {count} tools", figure, target, verdict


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
            yield f"a chat call with {what}", f"{added:.1f} µs", "10 µs", added < 10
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
        yield "any other call to AWS", f"{added:.1f} µs", "5 µs", added < 5
    finally:
        BaseClient._make_api_call = original
