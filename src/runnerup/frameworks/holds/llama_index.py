"""LlamaIndex, at the `call_tool` step of an agent or of a workflow of agents."""

from __future__ import annotations

from typing import Any

from runnerup.formats.fields import get
from runnerup.runtime.adapter import Call
from runnerup.runtime.holder import Holder, HoldPoint, ToolRun


async def _read(call: Call) -> ToolRun:
    agent, context, event = call.instance, call.argument(0, "ctx"), call.argument(1, "ev")
    if agents := get(agent, "agents"):
        agent = agents[await context.store.get("current_agent_name")]
    # Not `get_tools`, which would run the user's retriever once more.
    ending = {tool.metadata.name for tool in agent.tools or () if tool.metadata.return_direct}
    return ToolRun(event.tool_id, event.tool_name, event.tool_kwargs, ends_run=ending.__contains__)


def _refuse(call: Call, objection: str) -> Any:
    """With the two events that the step streams for any call."""
    from llama_index.core.agent.workflow import ToolCall, ToolCallResult
    from llama_index.core.tools import ToolOutput

    context, event = call.argument(0, "ctx"), call.argument(1, "ev")
    made = {name: getattr(event, name) for name in ("tool_name", "tool_kwargs", "tool_id")}
    output = ToolOutput(
        content=objection,
        tool_name=event.tool_name,
        raw_input=event.tool_kwargs,
        raw_output=objection,
        is_error=True,
    )
    result = ToolCallResult(**made, tool_output=output, return_direct=False)
    context.write_event_to_stream(ToolCall(**made))
    context.write_event_to_stream(result)
    return result


_STEPS = {"base_agent": "BaseWorkflowAgent", "multi_agent_workflow": "AgentWorkflow"}
HOLDER = Holder(
    "llama_index",
    tuple(
        HoldPoint(f"llama_index.core.agent.workflow.{module}", f"{kind}.call_tool", _read, _refuse)
        for module, kind in _STEPS.items()
    ),
)
