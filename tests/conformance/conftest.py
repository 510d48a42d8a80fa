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


def pytest_collection_modifyitems(items):
    """Leaves out the styles that a driver does not list."""

    def applies(item):
        chosen = item.callspec.params if hasattr(item, "callspec") else {}
        styles = getattr(chosen.get("driver"), "styles", None)
        return styles is None or chosen.get("style", styles[0]) in styles

    items[:] = filter(applies, items)
