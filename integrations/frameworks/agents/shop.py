"""The tools of every agent here. Each agent takes the user's message as its one argument."""


def search(query: str) -> str:
    """Search the catalogue for products.

    Args:
        query: What to look for.
    """
    return f"Found: {query}"


def buy(query: str) -> str:
    """Buy a product and place an order for it.

    Args:
        query: What to buy.
    """
    return f"Bought: {query}"
