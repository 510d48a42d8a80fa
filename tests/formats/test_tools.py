"""Tool definitions are remembered between calls, and an application may edit them in place."""

import pytest

from runnerup.formats.tools import read_tools
from runnerup.selection import Tool


def definition(name):
    function = {"name": name, "description": "Finds things", "parameters": {"type": "object"}}
    return {"type": "function", "function": function}


@pytest.mark.parametrize(
    ("field", "value"),
    [("name", "buy"), ("description", "Buys things"), ("parameters", {"required": ["id"]})],
)
def test_a_definition_edited_in_place_is_read_afresh(field, value):
    tools = [definition("search")]
    read_tools(tools)

    tools[0]["function"][field] = value

    assert read_tools(tools).tools == (Tool(**tools[0]["function"]),)


def test_a_tool_swapped_in_the_same_list_is_noticed():
    tools = [definition("search"), definition("buy")]
    read_tools(tools)

    tools[1] = definition("cancel")

    assert [tool.name for tool in read_tools(tools).tools] == ["search", "cancel"]


def test_a_tool_that_becomes_deferred_makes_the_offer_incomplete():
    tools = [definition("search")]
    assert read_tools(tools).complete

    tools[0]["defer_loading"] = True

    assert not read_tools(tools).complete
