import pytest

from tests.conformance.drivers import DRIVERS
from tests.conformance.drivers.base import STYLES


@pytest.fixture(params=DRIVERS, ids=lambda driver: driver.__name__)
def driver(request, chat):
    pytest.importorskip(request.param.needs)
    return request.param(chat.url)


@pytest.fixture(params=STYLES)
def style(request):
    return request.param
