"""The name of the chat model that a framework's object calls."""

from __future__ import annotations


def model_name(llm: object) -> str:
    # A wrapper's `model` may be another model, whose text would hold its key and prompts.
    for field in ("model", "model_name", "model_id"):
        if isinstance(name := getattr(llm, field, None), str) and name:
            return name
    return "" if llm is None else type(llm).__name__
