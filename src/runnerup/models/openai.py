"""OpenAI's Decisions API."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from runnerup.models import question
from runnerup.models.answers import invalid_reply, unit_number
from runnerup.models.transport import Endpoint, resolve
from runnerup.selection import Decision, DecisionError, Message, Outcome, Step
from runnerup.settings import Settings


class OpenAIModel:
    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self.identity = f"openai:{name} wording {question.WORDING_VERSION}"
        self._name = name
        self._endpoint = endpoint

    def decide(self, step: Step, deadline: float) -> Decision:
        options = question.Options.of(step)
        choices = [{"value": v, "description": d} for v, d in options.descriptions.items()]
        asked = {
            "type": "choice",
            "name": question.NAME,
            "instructions": question.INSTRUCTIONS,
            "choices": choices,
        }
        body = {"model": self._name, "input": list(_items(step.messages)), "questions": [asked]}
        reply = self._endpoint.post(body, deadline)
        try:
            return _read(reply, options)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise invalid_reply("is not in the Decisions API's format") from None


def _items(messages: tuple[Message, ...]) -> Iterator[dict[str, str]]:
    call_ids = set()
    for message in messages:
        if message.role != "tool":
            if message.content:
                yield {"role": message.role, "content": message.content}
        elif message.tool_call_id in call_ids:  # An output without its call is rejected.
            yield {
                "type": "function_call_output",
                "call_id": message.tool_call_id,
                "output": message.content,
            }
        for call in message.tool_calls:
            call_ids.add(call.id)
            yield {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            }


def _read(reply: Any, options: question.Options) -> Decision:
    answer = reply["answers"][0]
    if answer["type"] == "refusal":
        raise DecisionError("the decision model refused to answer", outcome=Outcome.REFUSAL)
    decision = Decision.from_probabilities(
        {options.option(p["value"]): unit_number(p["probability"]) for p in answer["probabilities"]}
    )
    usage = reply.get("usage") or {}
    return replace(
        decision,
        choice=options.option(answer["choice"]),
        confidence=decision.confidence
        if answer.get("confidence") is None
        else answer["confidence"],
        model_name=reply.get("model"),
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
    )


def load(settings: Settings) -> OpenAIModel:
    root, key = resolve(
        settings, "https://api.openai.com/v1", "OPENAI_BASE_URL", ["OPENAI_API_KEY"]
    )
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return OpenAIModel(settings.model.name, Endpoint(f"{root}/decisions", headers))
