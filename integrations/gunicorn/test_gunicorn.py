import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from integrations.support.processes import HOST, eventually, free_port, request, serving
from tests.support.programs import ROOT, logged_spans

PURCHASE = "I want to buy the robot kit, please place an order"
GREETING = "Good morning!"


@pytest.fixture
def gunicorn(shop, otlp, tmp_path):
    @contextmanager
    def start(*flags, **variables):
        address = f"{HOST}:{free_port()}"
        with serving(
            *(shop.program("runnerup"), "run", shop.program("gunicorn"), "--workers", 2, *flags),
            *("--bind", address, "--no-control-socket", "--timeout", 120),
            "integrations.shop_server",
            ready_at=f"http://{address}",
            folder=tmp_path,
            PYTHONPATH=ROOT,
            RUNNERUP_TIMEOUT=60,
            RUNNERUP_LOG=tmp_path / "decisions.jsonl",
            OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url,
            **variables,
        ) as master:
            yield f"http://{address}"
        assert master.returncode == 0
        assert "Traceback" not in (tmp_path / "server.log").read_text()

    return start


@pytest.fixture
def outcomes(otlp, tmp_path):
    """The outcomes recorded, having checked that each span was logged and exported once."""

    def read():
        logged = logged_spans(tmp_path / "decisions.jsonl")
        exported = [span.span_id.hex() for span in otlp.spans]
        assert sorted(exported) == sorted({span["spanId"] for span in logged})
        return sorted(span["attributes"]["tool_selection.outcome"] for span in logged)

    return read


def ask_both_workers(url, message):
    replies = []

    def both_have_answered():
        with ThreadPoolExecutor(2) as pool:
            replies.extend(pool.map(lambda _: request("POST", url, body=message), range(2)))
        return len({reply.headers["Worker"] for reply in replies}) == 2

    eventually(both_have_answered, seconds=120)
    return [reply.data.decode() for reply in replies]


@pytest.mark.usefixtures("encoder_files")
@pytest.mark.parametrize(
    ("flags", "warm_up"),
    [([], ""), (["--preload"], ""), (["--preload"], PURCHASE)],
    ids=["plain", "preload", "preload and a decision in the master"],
)
def test_every_worker_gates_with_the_embedded_model(flags, warm_up, gunicorn, outcomes):
    with gunicorn(
        *flags, RUNNERUP_MODE="force", RUNNERUP_ALLOW_FORCE="*", TOY_SHOP_WARM_UP=warm_up
    ) as url:
        replies = ask_both_workers(url, PURCHASE)

    # Left to itself, the stand-in chat model only searches.
    assert all("placed: 1 x robot kit" in reply for reply in replies)
    conversations = len(replies) + bool(warm_up)
    assert outcomes() == ["blocked"] * conversations + ["forced"] * conversations


def test_decisions_pending_at_the_fork_and_at_shutdown_are_recorded_once(
    gunicorn, decisions, outcomes
):
    decisions.open.clear()

    with gunicorn(
        "--preload",
        RUNNERUP_MODEL="openai:gpt-6-luna",
        RUNNERUP_BASE_URL=decisions.url,
        TOY_SHOP_WARM_UP=GREETING,
    ) as url:
        replies = ask_both_workers(url, GREETING)
        threading.Timer(2, decisions.open.set).start()  # After gunicorn is told to stop.

    assert outcomes() == ["observed"] * (len(replies) + 1)
    assert len(decisions.requests) == len(replies) + 1
