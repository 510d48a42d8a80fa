"""Makes a request speak of the agents that it can hand off to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from runnerup.formats.handoffs import (
    TARGET_ARGUMENTS,
    is_target,
    with_handoffs_spelled_out,
    with_targets_named,
)
from runnerup.models.local.familiarity import expects_tools_as_sent
from runnerup.runtime.adapter import ChatRequest
from runnerup.selection import Step
from runnerup.settings import Settings


def step_to_decide(
    step: Step, settings: Settings, abilities: Mapping[str, str] | None = None
) -> Step:
    spelled_out = with_handoffs_spelled_out(step, abilities)
    is_kept = spelled_out is step or expects_tools_as_sent(settings.model, step)
    return step if is_kept else spelled_out


def with_handoffs_as_options(request: ChatRequest, settings: Settings) -> ChatRequest:
    step = step_to_decide(request.step, settings, request.abilities)
    if step is request.step:
        return request
    tool = next((t.name for t in request.step.tools if t.name in TARGET_ARGUMENTS), None)
    if forcing := request.forcing:
        name_tool = forcing.apply
        forcing = replace(forcing, apply=lambda n: name_tool(tool if n and is_target(n) else n))
    read_choice = partial(with_targets_named, options={tool.name for tool in step.tools})
    return replace(request, step=step, forcing=forcing, read_choice=read_choice)
