"""The `ollama` SDK: where asking again would be of no use."""

import pytest

from tests.conformance.drivers.ollama import Ollama
from tests.support.shop import MESSAGE

pytest.importorskip("ollama")


@pytest.mark.parametrize(
    ("options", "requests"), [({"temperature": 0}, 1), ({"seed": 7}, 1), ({"temperature": 1}, 2)]
)
def test_a_model_that_would_say_the_same_is_not_asked_again(options, requests, chat, traced):
    ollama = Ollama(chat.url)
    traced.start(mode="verify")

    ollama.send(**ollama.keywords(MESSAGE, None), options=options)

    assert len(chat.requests) == requests
    assert traced.only()["called"] == ("search",)
