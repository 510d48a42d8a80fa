"""A pytest plugin that runs the tests which every driver shares pairwise, unless told otherwise.

Each test meets each driver, and so on for any two of test, driver, style and other parameters.
"""

import zlib
from itertools import combinations

import pytest


def pytest_addoption(parser):
    parser.addoption("--combinations", choices=["pairwise", "rest", "all"], default="pairwise")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    wanted = config.getoption("combinations")
    if wanted != "all":
        spare = _spare([item for item in items if _is_shared(item)])
        items[:] = [item for item in items if (item in spare) == (wanted == "rest")]


def _is_shared(item):
    chosen = item.callspec.params if hasattr(item, "callspec") else {}
    return hasattr(chosen.get("driver") or chosen.get("any_driver"), "styles")


def _spare(items):
    """Those that bring no new pair. Items that bring more are taken first."""
    left = sorted(items, key=lambda item: zlib.crc32(item.nodeid.encode()))
    pairs, covered = {item: set(combinations(_factors(item), 2)) for item in left}, set()
    for fewest in range(max(map(len, pairs.values()), default=0), 0, -1):
        for item in left.copy():
            if len(pairs[item] - covered) >= fewest:
                covered |= pairs[item]
                left.remove(item)
    return set(left)


def _factors(item):
    chosen = item.callspec.params
    return [item.originalname, *(f"{name}={value}" for name, value in sorted(chosen.items()))]
