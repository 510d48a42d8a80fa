import json
import os
from pathlib import Path

import pytest

from tests.support.loopback import Response
from tests.support.programs import ROOT
from tests.support.servers import ChatServer
from tests.support.wires import wire_of

STUBBORN = "tests.trials.agents.stubborn:answer"
MARKUP = "<img src=x> **a** `b` @c [d](http://e)"


class Shop(ChatServer):
    fails_with_tools = False

    def respond(self, request):
        if self.fails_with_tools and "tools" in request.json:
            return Response({"error": {"message": "Down"}}, 503)
        if not (self.fails_with or "tools" in request.json):
            return wire_of(request).reply(request, None)
        return super().respond(request)


@pytest.fixture
def shop(monkeypatch):
    with Shop() as server:
        monkeypatch.setenv("CHAT_URL", server.url)
        monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        yield server


def command(agent=STUBBORN):
    return ("check", "cases.csv", "--agent", agent, "--baseline", "base.json", "--concurrency", 1)


def write(cases, **chosen):
    Path("cases.csv").write_text(cases)
    counts = {message: {tool: 5} for message, tool in chosen.items()}
    stored = {"runnerup_baseline": 1, "setup": {}, "cases": counts}
    Path("base.json").write_text(json.dumps(stored))


def test_a_baseline_catches_a_break_and_no_tool_runs(cli, shop, monkeypatch):
    Path("cases.csv").write_text(f"message,expected\nhello,none\n{MARKUP},search\n")
    assert cli(*command(), "--update") == 0
    assert Path("base.json").read_text().splitlines()[-4:-2] == [
        f'    "{MARKUP}": {{"search": 5}},',
        '    "hello": {"(none)": 5}',
    ]

    shop.pick = "buy"
    monkeypatch.setenv("INSTRUCTIONS", "Sell.")
    Path("cases.csv").write_text(f"message,expected\n{MARKUP},search\nnew,buy\n")
    assert cli(*command(), "--json", "--markdown", "check.md") == 1

    found = json.loads(cli.out)
    assert (found["verdict"], found["added"], found["removed"]) == ("worse", ["new"], ["hello"])
    assert [(f["message"], f["before"], f["after"]) for f in found["flipped"]] == [
        (MARKUP, "search", "buy")
    ]
    assert found["setup_changes"] == [{"part": "instructions", "how": "changed", "name": ""}]
    assert not Path("a tool ran").exists()

    from markdown_it import MarkdownIt

    page = MarkdownIt().render(Path("check.md").read_text())
    assert "<code>&quot;&lt;img src=x&gt; **a** `b` @c [d](http://e)&quot;</code>" in page


def test_an_agent_that_cannot_be_forked_is_imported_for_each_run(cli, shop, monkeypatch):
    monkeypatch.setenv("HAS_A_THREAD", "1")
    write("message\na\nb\n", a="search", b="search")

    assert cli.json(*command())["verdict"] == "same"
    assert Path("imports").read_text() == "xx"
    assert not Path("a tool ran").exists()


@pytest.mark.parametrize("outage", ["fails_with", "fails_with_tools"])
def test_an_outage_is_an_error_though_the_agent_hides_it(cli, shop, outage):
    setattr(shop, outage, 503)
    write("message\na\n", a="search")
    before = Path("base.json").read_text()

    assert "Error code: 503" in cli.refusal(*command(), "--update")
    assert Path("base.json").read_text() == before
    assert not Path("a tool ran").exists()


def test_through_llama_index(cli, shop):
    write("message,expected\na,search\nb,search\n", a="buy", b="search")

    found = cli.json(*command("tests.trials.agents.with_llama_index:answer"))

    assert (found["verdict"], found["share_right"]) == ("better", {"before": 0.5, "after": 1})
    assert all(request.json["messages"][-1]["role"] == "user" for request in shop.requests)


def test_the_toy_shops_harmful_edit_fails_through_langchain(cli, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("TOY_SHOP_EDIT", "swap")
    Path("base.json").write_bytes((ROOT / "examples/toy_shop/baseline.json").read_bytes())
    Path("cases.csv").write_text("message\nhow big is the teddy bear\ncancel order 1002\n")

    assert cli(*command("examples.toy_shop.langchain_agent:answer")) == 1

    assert cli.out.startswith("changed: ")
    assert '"how big is the teddy bear": show_product x5 -> search_products x5' in cli.out
    assert "Setup\n  tool changed: search_products\n  tool changed: show_product\n\n" in cli.out


def test_an_agent_that_is_never_seen_to_choose_does_not_pass(cli):
    write("message\na\n", a="(none)")

    assert "no chat call that offers tools" in cli.refusal(*command("string:capwords"))


@pytest.mark.parametrize(
    ("stored", "flags", "complaint"),
    [
        (None, (), "no baseline at base.json; run this command with --update"),
        ("{\n<<<<<<< HEAD", (), "line 2 is not valid JSON"),
        ('{"runnerup_baseline": 2}', (), "newer runnerup"),
        ('{"runnerup_baseline": 1, "setup": {}, "cases": {"a": {}}}', (), "not a baseline"),
        ("my notes", ("--update",), "would be overwritten"),
        (None, ("--tools", "t.json"), "--tools goes with --chat-model"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(cli, stored, flags, complaint):
    Path("cases.csv").write_text("message\na\n")
    if stored:
        Path("base.json").write_text(stored)

    assert complaint in cli.refusal(*command(), *flags)
