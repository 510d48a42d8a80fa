"""Agents that require a tool on every step, and so reply by calling one that ends the run."""

from collections.abc import Container
from dataclasses import replace

from runnerup.formats.reply import FINAL_ANSWER, with_answers_as_text
from runnerup.runtime.adapter import ChatRequest
from runnerup.selection import Step


def as_free_choice(request: ChatRequest) -> ChatRequest:
    """Naming one tool stays within "required". The final-answer tool, if any, becomes "no tool"."""
    step, forcing = request.step, request.forcing
    if FINAL_ANSWER not in step.options:
        return replace(request, forcing=forcing and replace(forcing, allows_none=False))
    if forcing:
        name_tool = forcing.apply
        forcing = replace(
            forcing,
            apply=lambda name: name_tool(name or FINAL_ANSWER),
            allows_none=forcing.allows_tool,
        )
    reply_tools = frozenset([FINAL_ANSWER])
    free = without_reply_tools(step, reply_tools)
    return replace(request, step=free, forcing=forcing, reply_tools=reply_tools)


def without_reply_tools(step: Step, reply_tools: Container[str]) -> Step:
    """The step as if these tools were not offered, and their earlier calls had been text."""
    calls = (call for message in step.messages for call in message.tool_calls)
    answers = {call.id for call in calls if call.name in reply_tools and call.id}
    messages = (
        with_answers_as_text(m, reply_tools) for m in step.messages if m.tool_call_id not in answers
    )
    return Step(tuple(messages), tuple(t for t in step.tools if t.name not in reply_tools))
