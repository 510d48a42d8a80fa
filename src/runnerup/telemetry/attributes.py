"""A record as span attributes, user text aside."""

from __future__ import annotations

from typing import Any

from opentelemetry.context import Context, get_value

from runnerup.formats.fields import encodable
from runnerup.models import ModelInfo
from runnerup.rules.plan import opens_conversation
from runnerup.rules.writes import writes_among
from runnerup.selection import Decision, DecisionError, Review, option_name
from runnerup.telemetry import names
from runnerup.telemetry.record import Record, called_in
from runnerup.telemetry.setup_hash import setup_hash

# What OpenInference's `using_attributes` sets. Its prompt template describes an LLM span.
_FROM_CONTEXT = (names.SESSION_ID, names.USER_ID, names.METADATA, names.TAGS)


def span_attributes(record: Record, context: Context) -> dict[str, Any]:
    plan = record.plan
    attributes = {
        **shared_attributes(record.model, record.error, context),
        names.CALLED: record.called,
        names.CALLED_PROBABILITY: record.called_probability,
        names.FIRST_CALLED: record.first_reply and called_in(record.first_reply),
        names.DISCARDED_INPUT_TOKENS: record.discarded_input_tokens,
        names.DISCARDED_OUTPUT_TOKENS: record.discarded_output_tokens,
        names.AGREED: record.agreed,
        names.OUTCOME: record.outcome.value,
        names.BLOCKED_BY: plan.blocked_by and plan.blocked_by.value,
        names.ARM: plan.arm and plan.arm.value,
        names.CONVERSATION: str(plan.conversation),
        names.MODE: plan.settings.mode,
        names.THRESHOLD: plan.settings.threshold_in_force,
        names.STEP: plan.step.index,
        names.OPENING: opens_conversation(plan.step),
        names.FITTED_ON: plan.is_fitted_on or None,
        names.POINT: str(plan.place.point),
        names.AGENT: encodable(plan.place.agent) or None,
        names.SEVERAL: plan.place.picks_several or None,
        names.WRITES: writes_among(plan.step.tools),
        names.FRAMEWORK: plan.framework,
        names.CHAT_MODEL: plan.chat_model or None,
        names.SETUP: setup_hash(record.model_identity, plan.step.tools),
        names.LOADING_SECONDS: record.loading_seconds,
    }
    if record.decision:
        attributes |= _decision_attributes(record.decision, record.model.name)
        left_out = len(plan.step.options) - len(record.decision.probabilities)
        attributes[names.LEFT_OUT] = left_out or None
    return {name: value for name, value in attributes.items() if value is not None}


def shared_attributes(
    model: ModelInfo, error: DecisionError | None, context: Context
) -> dict[str, Any]:
    """Those that a selection and a review have alike."""
    return {
        names.SPAN_KIND: names.DECISION_KIND,
        names.SYSTEM: model.system,
        names.PROVIDER: model.provider,
        names.MODEL_NAME: model.name,
        names.REQUEST_MODEL_NAME: model.name,
        names.ERROR_TYPE: error.error_type if error else None,
        **{name: get_value(name, context) for name in _FROM_CONTEXT},
    }


def usage_attributes(answer: Decision | Review, requested_model: str) -> dict[str, Any]:
    return {
        names.MODEL_NAME: answer.model_name or requested_model,
        names.RESPONSE_MODEL_NAME: answer.model_name,
        names.INPUT_TOKENS: answer.input_tokens,
        names.OUTPUT_TOKENS: answer.output_tokens,
    }


def _decision_attributes(decision: Decision, requested_model: str) -> dict[str, Any]:
    probabilities = list(decision.probabilities.values())
    others = [option_name(option) for option in decision.probabilities if option != decision.choice]
    return {
        **usage_attributes(decision, requested_model),
        names.OPTIONS: [option_name(option) for option in decision.probabilities],
        names.PROBABILITIES: probabilities,
        names.PROBABILITY_SOURCE: decision.probability_source,
        names.CHOICE: option_name(decision.choice),
        names.RUNNER_UP: others[0] if others else None,
        names.CONFIDENCE: decision.confidence,
        names.MARGIN: probabilities[0] - probabilities[1] if others else None,
    }
