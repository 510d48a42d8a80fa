"""The conversation's id as it may leave the process."""

from __future__ import annotations

import secrets

from opentelemetry.context import Context, get_value

from runnerup.rules.plan import OpeningHash, Plan
from runnerup.support.hashing import short_hash
from runnerup.telemetry import names
from runnerup.telemetry.masks import Masks
from runnerup.telemetry.review_record import ReviewPlan

_KEY = secrets.token_hex(16)  # Forked workers inherit it, and so agree.


def exported_conversation(plan: Plan | ReviewPlan, masks: Masks, context: Context) -> str:
    """A bare hash of a user's words would let a span's reader confirm a guess at them."""
    shows_words = plan.settings.capture_content == "true" and not (masks.inputs or masks.messages)
    if shows_words or not isinstance(plan.conversation, OpeningHash):
        return str(plan.conversation)
    return short_hash(f"{_KEY}{plan.conversation}{get_value(names.USER_ID, context) or ''}")
