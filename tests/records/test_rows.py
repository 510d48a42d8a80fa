import pytest

from tests.support.decisions import row

RANKED = {"probabilities": [0.5, 0.2, 0.15, 0.1, 0.05]}  # buy, search, cancel, orders, (none)
REDONE = {"outcome": "redone", "first_called": ["cancel"]}


@pytest.mark.parametrize(
    ("called", "more", "own", "probability", "agreed"),
    [
        ("search", {}, ("search",), 0.2, False),
        ("(none)", {}, ("(none)",), 0.05, False),
        (["orders", "buy"], {}, ("orders", "buy"), 0.1, True),
        ("unlisted", {}, ("unlisted",), None, False),
        ("search", {"called_probability": 0.0}, ("search",), 0.0, False),
        (None, {}, (), None, None),
        ("buy", {"outcome": "forced"}, (), None, True),
        ("buy", {"outcome": "confirmed"}, ("buy",), 0.5, True),
        ("search", {"outcome": "rejected"}, ("search",), 0.2, False),
        ("buy", REDONE, ("cancel",), 0.15, False),
        ("buy", {"outcome": "redone"}, (), None, None),
    ],
)
def test_the_chat_models_own_pick(called, more, own, probability, agreed):
    found = row("buy", called, **RANKED, **more)
    assert found.first_called == own
    assert found.called_probability == probability
    assert found.agreed == agreed


def test_discarded_tokens_are_summed():
    found = row(**REDONE, discarded_input_tokens=900, discarded_output_tokens=30)
    assert found.discarded_tokens == 930


def test_a_called_probability_that_is_no_probability_is_refused():
    with pytest.raises(ValueError, match="between 0 and 1"):
        row(called_probability=1.5)
