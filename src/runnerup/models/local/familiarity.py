"""How well the embedded model knows a step, and so whether the gate may rely on it.

This runs on the host's thread, so it imports no numpy.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from runnerup.formats.fields import printable
from runnerup.models.local.fitted_file import FittedFile, read_fitted
from runnerup.models.local.inputs import phase_of
from runnerup.rules.plan import Trust
from runnerup.selection import DecisionError, Step
from runnerup.settings.model_kinds import LOCAL, ModelSpec

_ONLY_OPENINGS = (
    "so the gate acts only on a conversation's opening message. Check with `runnerup report` that "
    "gating helps, and teach it your agent with `runnerup fit`."
)

last_read: dict[str, FittedFile | None] = {}
"""By path, so that the gate goes by the file that was loaded. `None` for an unusable one."""


class Familiarity(NamedTuple):
    trust: Trust = Trust.ALWAYS
    warning: str = ""
    is_fitted_on: bool = False


def familiarity_with(model: ModelSpec, step: Step | None) -> Familiarity:
    """With no step, what can be said of the model alone."""
    if model.kind != LOCAL.kind:
        return Familiarity()
    if not model.name:
        warning = f"the embedded model is not fitted to this agent, {_ONLY_OPENINGS}"
        return Familiarity(Trust.OPENINGS, warning)
    if (fitted := _file_at(model.name)) is None:  # Loading will fail, and say why.
        return Familiarity()
    known = _familiarity_of(fitted, Path(model.name).name, step)
    return known._replace(is_fitted_on=step is not None and fitted.was_fitted_on(step))


def expects_tools_as_sent(model: ModelSpec, step: Step) -> bool:
    """Whether it was fitted on handoffs as the chat model sees them, as files before 0.3 were."""
    fitted = _file_at(model.name) if model.kind == LOCAL.kind and model.name else None
    if fitted is None:
        return False
    return fitted.unlearned is None or not fitted.strange_tool_among(step.tools)


def _familiarity_of(fitted: FittedFile, name: str, step: Step | None) -> Familiarity:
    if step and (strange := fitted.strange_tool_among(step.tools)):
        return Familiarity(
            Trust.NEVER,
            f"{name} was not fitted on the tool {printable(strange.name)} as it is now, so nothing "
            "is forced where that is on offer. Run `runnerup fit` again.",
        )
    if not fitted.labelled:
        return Familiarity(Trust.OPENINGS, f"{name} was fitted on no labels, {_ONLY_OPENINGS}")
    is_unseen_kind = step and fitted.method and phase_of(step) not in fitted.phases
    return Familiarity(Trust.OPENINGS if is_unseen_kind else Trust.ALWAYS)


def _file_at(path: str) -> FittedFile | None:
    if path not in last_read:
        try:
            last_read[path] = read_fitted(path)
        except DecisionError:
            last_read[path] = None
    return last_read[path]
