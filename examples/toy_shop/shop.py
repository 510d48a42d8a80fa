"""A small shop and its five tools. Orders live in memory, and start afresh with each customer."""

import os
from contextvars import ContextVar

INSTRUCTIONS = (
    "You are the assistant of a small toy shop. Use the tools to help the customer, "
    "and keep your answers short."
)

PRODUCTS = {
    "wooden train": (34.00, "Beech engine with three magnetic wagons. From age 2."),
    "teddy bear": (19.50, "Soft brown bear, 35 cm, machine washable. From birth."),
    "red kite": (14.00, "Single-line diamond kite with 30 m of string. From age 5."),
    "dinosaur puzzle": (11.00, "A jigsaw of 100 cardboard pieces. From age 6."),
    "robot kit": (49.00, "Build a solar-powered walking robot. From age 8."),
    "building blocks": (24.00, "Eighty painted wooden blocks in a tub. From age 1."),
}

_orders: ContextVar[dict[int, dict]] = ContextVar("orders")


def open_account() -> None:
    """Start a customer off with two earlier orders."""
    _orders.set(
        {
            1001: {"product": "teddy bear", "quantity": 1, "status": "delivered"},
            1002: {"product": "robot kit", "quantity": 1, "status": "processing"},
        }
    )


def _find(text: str) -> list[str]:
    words = {word.strip(".,!?").removesuffix("s") for word in text.lower().split()}
    return [name for name in PRODUCTS if words & {part.removesuffix("s") for part in name.split()}]


def search_products(query: str) -> str:
    """Search the toy catalogue to find which products the shop sells."""
    names = _find(query) or list(PRODUCTS)
    return "; ".join(f"{name}, ${PRODUCTS[name][0]:.2f}" for name in names)


def show_product(product: str) -> str:
    """Show the details of one product: its price, size, material and age range."""
    for name in _find(product):
        price, details = PRODUCTS[name]
        return f"{name}, ${price:.2f}. {details}"
    return f"There is no product called {product!r}."


def buy_product(product: str, quantity: int = 1) -> str:
    """Buy a product: purchase it for the customer and place a new order."""
    for name in _find(product):
        orders = _orders.get()
        number = max(orders) + 1
        orders[number] = {"product": name, "quantity": quantity, "status": "processing"}
        return f"Order {number} placed: {quantity} x {name}, ${PRODUCTS[name][0] * quantity:.2f}."
    return f"There is no product called {product!r}."


def check_orders() -> str:
    """Look up the customer's orders, with their numbers and delivery status."""
    return "; ".join(
        f"order {number}: {order['quantity']} x {order['product']}, {order['status']}"
        for number, order in _orders.get().items()
    )


def cancel_order(order_number: int) -> str:
    """Cancel an order, given its order number."""
    order = _orders.get().get(order_number)
    if order is None:
        return f"There is no order {order_number}."
    if order["status"] != "processing":
        return f"Order {order_number} is {order['status']}, so it cannot be cancelled."
    order["status"] = "cancelled"
    return f"Order {order_number} is cancelled."


TOOLS = [search_products, show_product, buy_product, check_orders, cancel_order]

# Two edits that a pull request might make, to try `runnerup check` on.
match os.environ.get("TOY_SHOP_EDIT"):
    case "reword":
        show_product.__doc__ = "Give the details of a single toy, such as its price and size."
    case "swap":
        _descriptions = search_products.__doc__, show_product.__doc__
        show_product.__doc__, search_products.__doc__ = _descriptions
