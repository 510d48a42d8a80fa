"""Agents that require a tool on every step, and so reply by calling one that ends the run."""

from dataclasses import replace

from runnerup.formats.reply import in_words
from runnerup.runtime.adapter import ChatRequest
from runnerup.selection import Step

_FINAL_ANSWER = "final_answer"  # Its name in smolagents and BeeAI.


def as_free_choice(request: ChatRequest) -> ChatRequest:
    """Naming one tool stays within "required". The final-answer tool, if any, becomes "no tool"."""
    step, forcing = request.step, request.forcing
    tools = tuple(tool for tool in step.tools if tool.name != _FINAL_ANSWER)
    if len(tools) == len(step.tools):
        return replace(request, forcing=forcing and replace(forcing, allows_none=False))
    if forcing:
        name_tool = forcing.apply
        forcing = replace(
            forcing,
            apply=lambda name: name_tool(name or _FINAL_ANSWER),
            allows_none=forcing.allows_tool,
        )
    calls = (call for message in step.messages for call in message.tool_calls)
    answers = {call.id for call in calls if call.name == _FINAL_ANSWER and call.id}
    reply_tools = frozenset([_FINAL_ANSWER])
    messages = (in_words(m, reply_tools) for m in step.messages if m.tool_call_id not in answers)
    free = Step(tuple(messages), tools)
    return replace(request, step=free, forcing=forcing, reply_tools=reply_tools)
