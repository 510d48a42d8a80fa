import pytest

from runnerup.formats.tools import read_tools
from runnerup.rules.writes import writes
from runnerup.selection import Tool


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("get_order", ""),
        ("listUpdates", "Recent updates"),
        ("mcp__files__read_file", ""),
        ("pods_list", "Lists the pods in a namespace"),
        ("weather", "Use this tool to get the forecast. Prefer it to a search."),
        ("web", "Performs a web search"),
        ("brave_search", "A private search engine"),
        ("get_post", "Returns a post"),
        ("think", "Think it over. It will not obtain information or change the database."),
        ("calculate", "Evaluate a mathematical expression"),
        ("page", "Recursively retrieve a page"),
        ("forecast", "Check the weather in a city"),
        ("query_orders", "Query the orders with a read-only SQL statement"),
        ("transfer_to_billing", "Handoff to the Billing agent to handle the request. Invoices"),
        ("handoff_to_billing", "Handoff to the billing agent."),
        ("transfer_to_billing", "Handoff to billing."),
    ],
)
def test_a_tool_that_says_that_it_reads_does(name, description):
    assert not writes(Tool(name, description))


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("git_reset", "Unstages all staged changes"),
        ("frobnicate", ""),
        ("注文を取り消す", "注文を取り消します"),
        ("get_or_create_user", ""),
        ("search_and_replace", "Search a file"),
        ("add_to_list", ""),
        ("shuffle_list", ""),
        ("mark_as_read", ""),
        ("check_in", "Check a passenger in"),
        ("query", "Execute any SQL statement"),
        ("find_duplicates", "Finds duplicate contacts and merges them"),
        ("find_duplicates", "Find duplicates and automatically delete them"),
        ("browser_tabs", "List, create, close, or select a browser tab."),
        ("todo", "View and manage the todo list"),
        ("get_session", "Gets the session. Creates it if it is missing."),
        ("read_inbox", "Reads unread messages, marking them as read"),
        ("raise_query", "Raise a support query"),
        ("issue_check", "Issues a check to the vendor"),
        ("list_delete", ""),
        ("compute_instances_stop", ""),
        ("checkout", "Checks out a branch"),
        ("list_item_for_sale", "List an item"),
        ("sql_db_query", "Input to this tool is a detailed and correct SQL query"),
        ("database", "Query the database with SQL"),
        ("get_human_help", "Connect the user with a person"),
        ("get_ticket", "Creates a ticket for the queue"),
        ("transfer_to_agent", "Transfer the caller to a live agent"),
    ],
)
def test_any_other_writes(name, description):
    assert writes(Tool(name, description))


@pytest.mark.parametrize(
    ("name", "hints", "expected"),
    [
        ("get_lease", {"readOnlyHint": False}, True),
        ("get_lease", {"destructiveHint": True}, True),
        ("get_lease", {"title": "Lease"}, False),
        ("blame", {"readOnlyHint": True}, False),
    ],
)
def test_an_mcp_servers_hint_outranks_the_name(name, hints, expected):
    (tool,) = read_tools([{"name": name, "inputSchema": {}, "annotations": hints}]).tools

    assert writes(tool) is expected


def test_autogens_handoff_to_the_user_is_a_transfer_to_a_person():
    assert writes(Tool("transfer_to_user", "Handoff to user."))
