"""Whatever the decision server does, the chat call runs as it would have."""

import json
import socket
import time
from pathlib import Path

import pytest

from tests.support.loopback import Raw, Response
from tests.support.wires import FREE

KEY = "sk-secret"
UNCHANGED = (["search"], "")


def echo(request):
    return {"error": {"message": f"{request.headers} {request.body}"}}


def drip(server, request):
    while not server.closing.wait(0.01):
        yield b" "


def with_answer(**changes):
    def respond(server, request):
        reply = server.reply_to(request)
        reply["answers"][0] |= changes
        return Response(reply)

    return respond


def cut_off(server, request):
    return json.dumps(server.reply_to(request)).encode()[:50]


HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n"
NAN = [{"value": "buy", "probability": float("nan")}]
FAULTS = {
    "hang": (lambda s, r: s.closing.wait(30) and Raw([]), "timeout"),
    "drip": (lambda s, r: Response(drip(s, r)), "timeout"),
    "dropped": (lambda s, r: Raw([]), "connection"),
    "not HTTP": (lambda s, r: Raw([r.body]), "connection"),
    "401": (lambda s, r: Response(echo(r), 401), "401"),
    "429": (lambda s, r: Response(echo(r), 429), "429"),
    "503": (lambda s, r: Response(echo(r), 503), "503"),
    "an error as 200": (lambda s, r: Response(echo(r)), "invalid_reply"),
    "HTML": (lambda s, r: Response(b"<p>" + r.body, content_type="text/html"), "invalid_reply"),
    "cut-off JSON": (lambda s, r: Response(cut_off(s, r)), "invalid_reply"),
    "cut-off body": (lambda s, r: Raw([HEAD, cut_off(s, r)]), "invalid_reply"),
    "deep JSON": (lambda s, r: Response(b"[" * 100_000), "invalid_reply"),
    "huge": (lambda s, r: Response(iter(lambda: b" " * 65536, None)), "invalid_reply"),
    "refusal": (with_answer(type="refusal"), "refusal"),
    "NaN probability": (with_answer(probabilities=NAN), "invalid_reply"),
    "NaN confidence": (with_answer(confidence=float("nan")), "invalid_reply"),
    "vast confidence": (with_answer(confidence=10**400), "invalid_reply"),
    "unknown option": (with_answer(choice="blue mug"), "invalid_reply"),
}


def run_every_way(driver, traced, **settings):
    for mode in ("observe", "force"):
        traced.start(mode=mode, api_key=KEY, **settings)
        assert driver.run("sync") == driver.run("async") == UNCHANGED
    return traced.spans()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault(fault, driver, chat, decisions, traced, caplog, tmp_path):
    respond, error_type = FAULTS[fault]
    decisions.handler = lambda request: respond(decisions, request)
    log = tmp_path / "log.jsonl"

    spans = run_every_way(driver, traced, timeout=0.05 if error_type == "timeout" else 20, log=log)

    outcome = error_type if error_type in ("timeout", "refusal") else "error"
    assert (chat.choices, traced.values("outcome")) == ([FREE] * 4, [outcome] * 4)
    assert {(s.attributes["error.type"], s.status.is_ok) for s in spans} == {(error_type, False)}
    assert len(decisions.requests) <= 4
    written = "".join([caplog.text, log.read_text(), *(span.to_json() for span in spans)])
    assert ("mug" in written, KEY in written) == (False, False)


def test_a_refused_connection_gets_one_warning(driver, traced, caplog):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        spans = run_every_way(driver, traced, base_url=url)

    assert [span.attributes["error.type"] for span in spans] == ["connection"] * 4
    (warning,) = caplog.messages
    assert "check RUNNERUP_BASE_URL" in warning


def test_the_breaker_opens_after_five_tries_once_and_recovers(driver, decisions, traced):
    decisions.handler = lambda request: Response({}, 500, headers={"Retry-After": "0"})
    traced.start(mode="gate")
    for _ in range(6):
        driver.run()
    traced.now += 11
    driver.run(), driver.run()
    traced.now += 11
    decisions.handler = None
    driver.run(), driver.run()

    expected = ["error"] * 5 + ["circuit_open", "error", "circuit_open", "forced", "forced"]
    assert (traced.values("outcome"), len(decisions.requests)) == (expected, 8)


def test_retry_after_is_honoured_at_once(driver, decisions, traced):
    decisions.handler = lambda request: Response({}, 429, headers={"Retry-After": "60"})
    traced.start(mode="gate")
    driver.run()
    decisions.handler = None
    for traced.now in (59, 61):
        driver.run()

    assert traced.values("outcome") == ["error", "circuit_open", "forced"]


def test_refusals_do_not_open_the_breaker(driver, decisions, traced):
    decisions.handler = lambda request: with_answer(type="refusal")(decisions, request)
    traced.start(mode="gate")

    for _ in range(6):
        driver.run()

    assert traced.values("outcome") == ["refusal"] * 6


def test_decisions_run_side_by_side(driver, decisions, traced):
    decisions.open.clear()
    traced.start()

    for _ in range(4):
        driver.run()

    deadline = time.monotonic() + 20
    while len(decisions.requests) < 4 and time.monotonic() < deadline:
        time.sleep(0.005)
    assert len(decisions.requests) == 4
    decisions.open.set()
    assert traced.values("choice") == ["buy"] * 4


@pytest.mark.parametrize("capture", ["false", "log"])
def test_a_step_whose_decision_failed_can_be_labelled(capture, driver, decisions, traced, cli):
    decisions.handler = lambda request: Response({}, 500)
    traced.start(log="log", capture_content=capture)
    driver.run()
    (span,) = traced.spans()
    Path("labels").write_text(f"span_id,expected\n{span.context.span_id:016x},buy\n")

    assert cli.json("report", "log", "--labels", "labels")["labels"] == 1
