import sys
from types import ModuleType

import pytest

from runnerup.runtime.intercept.patching import Patch


@pytest.fixture
def module(monkeypatch):
    def make(name, **names):
        made = ModuleType(name)
        vars(made).update(names)
        monkeypatch.setitem(sys.modules, name, made)
        return made

    return make


def test_a_function_imported_before_patching_is_patched_under_any_name(module):
    library = module("library", ask=lambda: "answer")
    application = module("application", alias=library.ask)

    Patch("library", "ask", lambda original: lambda: f"patched {original()}").install()

    assert library.ask() == application.alias() == "patched answer"


def test_a_later_patch_of_the_base_class_still_runs(module):
    base = type("Base", (), {"ask": lambda self: "answer"})
    client = module("library", Client=type("Client", (base,), {})).Client

    def make(original):
        return lambda self: f"patched {original.__get__(self, client)()}"

    Patch("library", "Client.ask", make).install()
    base.ask = lambda self: "theirs"

    assert client().ask() == "patched theirs"
