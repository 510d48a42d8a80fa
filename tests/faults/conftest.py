import pytest

from tests.conformance.drivers import DRIVERS
from tests.conformance.drivers.base import Beside
from tests.conformance.drivers.langchain import LangChainOpenAI

# The provider makes no difference to these faults, so each framework's first driver will do,
# alone and beside its instrumentor.
_FIRST_OF_EACH = {(d.framework, issubclass(d, Beside)): d for d in reversed(DRIVERS)}.values()


@pytest.fixture(params=list(_FIRST_OF_EACH), ids=lambda driver: driver.__name__)
def any_driver(request, chat):
    with request.param.opened(chat.url) as driver:
        yield driver


@pytest.fixture
def driver(chat):
    """For faults that are met below the adapters, where one framework stands for all."""
    return LangChainOpenAI(chat.url)
