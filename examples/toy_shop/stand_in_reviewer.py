"""A stand-in for a reviewer, with one rule. It shows the mechanics, and proves nothing."""

import json

from runnerup import Review, Step


def review(step: Step, call) -> Review:
    """Doubts the cancelling of an order that the customer has asked to keep."""
    number = json.loads(call.arguments).get("order_number")
    if call.name == "cancel_order" and f"keep {number}" in step.user_text.lower():
        return Review(0.9, f"The customer asked to keep order {number}.")
    return Review(0.0)
