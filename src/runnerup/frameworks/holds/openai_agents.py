"""The OpenAI Agents SDK, where it runs a tool's input guardrails. An objection acts as one."""

from __future__ import annotations

from runnerup.formats.fields import get
from runnerup.formats.messages import qualified
from runnerup.runtime.adapter import Call
from runnerup.runtime.holder import Holder, HoldPoint, ToolRun


def _read(call: Call) -> ToolRun:
    tool, context = call.kwargs["func_tool"], call.kwargs["tool_context"]
    behaviour = call.kwargs["agent"].tool_use_behavior

    def ends_run(name: str) -> bool:
        if isinstance(behaviour, dict):
            stops = behaviour.get("stop_at_tool_names", ())
            return name in stops or name.rpartition(".")[2] in stops
        return bool(behaviour != "run_llm_again")  # The user's own function may end it too.

    name = qualified(tool.name, get(tool, "_tool_namespace"))
    is_approved = tool.needs_approval is True or context.is_tool_approved(
        name, context.tool_call_id
    )
    return ToolRun(context.tool_call_id, name, context.tool_arguments, bool(is_approved), ends_run)


HOLDER = Holder(
    "openai_agents",
    (
        HoldPoint(
            "agents.run_internal.tool_execution",
            "_execute_tool_input_guardrails",
            _read,
            lambda call, objection: objection,
        ),
    ),
)
