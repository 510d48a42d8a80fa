"""A pytest plugin under which no test is skipped by accident.

A test that skips for want of a module fails, unless the `absent_modules` setting names that
module. With CI set, a test that skips for any other reason fails too.
"""

import os
import re
from fnmatch import fnmatch

import pytest


def pytest_addoption(parser):
    parser.addini("absent_modules", "modules or globs that are not installed here", type="args")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_unexpected((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_unexpected((yield), collector.config)


def _fail_if_unexpected(report, config):
    if not report.skipped or hasattr(report, "wasxfail"):
        return report
    _, _, reason = report.longrepr
    if missing := re.search(r"could not import '([\w.]+)'", reason):
        is_expected = any(fnmatch(missing[1], name) for name in config.getini("absent_modules"))
    else:
        is_expected = not os.environ.get("CI")
    if not is_expected:
        report.outcome = "failed"
        report.longrepr = f"{reason}\nThis skip is not expected here; see tests/support/skips.py."
    return report
