import pytest

pytest_plugins = ["pytester"]

NEEDS_A_MODULE = "import pytest\ndef test_it(): pytest.importorskip('no_such.module')"
ALL_NEED_A_MODULE = "import pytest\npytest.importorskip('no_such.module')"
SKIPS = "import pytest\ndef test_it(): pytest.skip('no browser')"


@pytest.mark.parametrize(
    ("source", "absent", "ci", "outcome"),
    [
        (NEEDS_A_MODULE, "another", "", "failed"),
        (NEEDS_A_MODULE, "another no_such.*", "true", "skipped"),
        (ALL_NEED_A_MODULE, "", "", "errors"),
        (SKIPS, "", "", "skipped"),
        (SKIPS, "", "true", "failed"),
    ],
)
def test_only_an_expected_skip_passes(source, absent, ci, outcome, pytester, monkeypatch):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(source)

    result = pytester.runpytest("-p", "tests.support.skips", "-o", f"absent_modules={absent}")

    result.assert_outcomes(**{outcome: 1})
