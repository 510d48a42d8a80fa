"""From observing the example, through labelling and fitting, to gating."""

import csv

import pytest

import runnerup
from examples.toy_shop import langchain_agent, shop
from tests.support.programs import logged_spans, run

# The example's stand-in searches when it is asked to buy, and is right on the others.
REQUESTS = [
    ("I want to buy the {}", "buy_product"),
    ("Please purchase one {} for me", "buy_product"),
    ("I'll take the {}", "buy_product"),
    ("Do you sell a {}?", "search_products"),
    ("Tell me about the {}", "show_product"),
    ("Where is the parcel with my {}?", "check_orders"),
    ("My son loves his {}, thanks!", "(none)"),
]
LABELS = {text.format(product): tool for product in shop.PRODUCTS for text, tool in REQUESTS}
EXAMPLE = ("runnerup", "run", "python", "-m", "examples.toy_shop.langchain_agent")
NEW_PURCHASE = "I'll take a red kite, please"

pytestmark = pytest.mark.usefixtures("encoder_files")


def test_observe_label_fit_and_gate(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNERUP_ALLOW_FORCE", "buy_product")
    runnerup.instrument(log="observed.jsonl", capture_content="log", timeout=30)
    for message in LABELS:
        langchain_agent.answer(message)
        assert runnerup.flush(60)
    runnerup.uninstrument()
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("message", "expected"), *LABELS.items()])

    fitted = cli.json("fit", "observed.jsonl", "--labels", "labels.csv", "--output", "shop.json")
    advice = fitted["recommendation"]
    cli("replay", "observed.jsonl", "--model", "local:shop.json", "--output", "again.jsonl")
    (tmp_path / "shop.json").rename(tmp_path / "elsewhere")
    again = cli.json("report", "again.jsonl", "--labels", "labels.csv")["recommendation"]
    (tmp_path / "elsewhere").rename(tmp_path / "shop.json")
    log = tmp_path / "gated.jsonl"
    variables = {"RUNNERUP_MODE": "gate", "RUNNERUP_LOG": log, **advice["variables"]}
    gated = run(*EXAMPLE, NEW_PURCHASE, RUNNERUP_TIMEOUT=60, **variables)

    assert fitted["helped"]
    assert advice["leader"]["passes"]
    for void in (advice, again):
        assert (void["verdict"], void["basis"]) == ("need_more_labels", "fitted_on")
    assert advice["variables"] == {"RUNNERUP_MODEL": f"local:{tmp_path / 'shop.json'}"}
    assert "placed" not in langchain_agent.answer(NEW_PURCHASE)
    assert "Order 1003 placed: 1 x red kite" in gated.stdout
    first = min(logged_spans(log), key=lambda span: int(span["startTimeUnixNano"]))["attributes"]
    assert first["tool_selection.outcome"] == "forced"
    assert first["decision.model_name"] == "local:shop.json"


def test_a_host_with_a_damaged_file_is_warned_and_not_gated(traced, tmp_path, caplog):
    (tmp_path / "shop.json").write_text('{"runnerup_fitted": 1, "labe')
    traced.start(mode="force", model=f"local:{tmp_path / 'shop.json'}")

    assert langchain_agent.answer("I want to buy the red kite") == "red kite, $14.00"
    assert set(traced.values("outcome")) == {"error"}
    assert any("shop.json is damaged" in message for message in caplog.messages)
