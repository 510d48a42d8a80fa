"""The manual's tables and links agree with the code."""

import os
import re

import pytest

import runnerup
from runnerup.selection import Blocker, Outcome
from runnerup.settings import CHECKS, Settings, read_settings, variable
from runnerup.telemetry import names
from tests.support.programs import ROOT

PAGES = [
    *ROOT.glob("*.md"),
    *(page for top in ("docs", "integrations", "examples") for page in (ROOT / top).rglob("*.md")),
]


def table(page, heading):
    """The rows under a heading, by the name that each begins with."""
    section = (ROOT / "docs" / page).read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    return dict(re.findall(r"^\| `([\w.]+)[^|]*\| ([^|]*) \|", section, re.MULTILINE))


def test_the_settings_table_gives_every_variable_and_its_default(monkeypatch):
    defaults = table("settings.md", "Settings")
    stated = {name: cell.strip("`") for name, cell in defaults.items() if cell != "unset"}
    monkeypatch.setattr(os, "environ", stated)

    assert list(defaults) == [variable(name) for name in CHECKS]
    assert read_settings() == (Settings(), [])
    assert set(stated) == {
        variable(name) for name in CHECKS if getattr(Settings(), name) not in (None, ())
    }


def test_the_attribute_table_gives_every_attribute():
    constants = {value for name, value in vars(names).items() if name.isupper()}

    assert {*table("spans.md", "Attributes"), *table("spans.md", "Reviews")} == constants - {
        names.SCOPE,
        names.SPAN,
        names.REVIEW_SPAN,
        names.DECISION_KIND,
    }


@pytest.mark.parametrize(("heading", "values"), [("Outcomes", Outcome), ("Blockers", Blocker)])
def test_outcomes_and_blockers_are_listed_in_order(heading, values):
    assert list(table("spans.md", heading)) == list(values)


def test_the_api_table_gives_every_export():
    assert set(table("python-api.md", "Python API")) == set(runnerup.__all__)


def test_links_between_pages_lead_somewhere():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text())
    ]

    assert links
    assert [(page, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [p.name for p in (ROOT / "docs").glob("*.md") if f"(docs/{p.name})" not in readme] == []
