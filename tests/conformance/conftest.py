import pytest

from tests.conformance.drivers import DRIVERS
from tests.conformance.drivers.base import STYLES


@pytest.fixture(params=DRIVERS, ids=lambda driver: driver.__name__)
def driver(request, chat):
    with request.param.opened(chat.url) as opened:
        yield opened


@pytest.fixture(params=STYLES)
def style(request):
    return request.param
