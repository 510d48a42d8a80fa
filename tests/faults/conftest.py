import pytest

from tests.conformance.drivers import DRIVERS
from tests.conformance.drivers.langchain import LangChainOpenAI


@pytest.fixture(params=DRIVERS, ids=lambda driver: driver.__name__)
def any_driver(request, chat):
    with request.param.opened(chat.url) as driver:
        yield driver


@pytest.fixture
def driver(chat):
    """For faults that are met below the adapters, where one framework stands for all."""
    return LangChainOpenAI(chat.url)
