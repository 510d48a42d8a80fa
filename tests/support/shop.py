"""Three tools for tests, as plain functions and in OpenAI's format."""


def search(query: str) -> str:
    """Search the catalogue for products."""
    return f"Found: {query}"


def buy(query: str) -> str:
    """Buy a product and place an order for it."""
    return f"Bought: {query}"


def check_orders(query: str) -> str:
    """Look up the customer's orders and their status."""
    return "Order 7: shipped"


FUNCTIONS = [search, buy, check_orders]
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
TOOLS = [
    {
        "type": "function",
        "function": {"name": f.__name__, "description": f.__doc__, "parameters": SCHEMA},
    }
    for f in FUNCTIONS
]
MESSAGE = "I'll take the blue mug, please"
RESULT = "Found: mug"
SECOND_STEP = [
    {"role": "user", "content": MESSAGE},
    {
        "role": "assistant",
        "content": "",
        "tool_calls": [
            {
                "id": "call_0",
                "type": "function",
                "function": {"name": "search", "arguments": '{"query": "mug"}'},
            }
        ],
    },
    {"role": "tool", "content": RESULT, "tool_call_id": "call_0"},
]
"""In place of a message, it has a driver send this history in its framework's own form."""
