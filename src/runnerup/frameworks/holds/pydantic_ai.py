"""Pydantic AI, at its tool manager. An objection is a plain result, so it uses up no retry."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from runnerup.formats.fields import arguments_of, get
from runnerup.runtime.adapter import Call
from runnerup.runtime.holder import Holder, HoldPoint, Lookout, ToolRun


def _run_of(part: Any, *, must_run: object) -> ToolRun:
    return ToolRun(part.tool_call_id, part.tool_name, arguments_of(part.args), bool(must_run))


def _read(call: Call) -> ToolRun:
    """A call that is invalid or deferred gets the framework's own answer."""
    validated = call.argument(0, "validated")
    is_answered = not validated.args_valid or get(validated, "deferral")
    return _run_of(validated.call, must_run=is_answered or validated.ctx.tool_call_approved)


def _read_reply(call: Call) -> Iterator[ToolRun]:
    """Once the run has its output, the chat model is not asked again."""
    manager, parts = call.argument(0, "tool_manager"), call.kwargs["tool_calls"]
    kinds = [get(manager.get_tool_def(part.tool_name), "kind") for part in parts]
    is_last = call.kwargs.get("final_result") is not None or "output" in kinds
    for part, kind in zip(parts, kinds, strict=True):
        yield _run_of(part, must_run=is_last or kind != "function")


HOLDER = Holder(
    "pydantic_ai",
    (
        HoldPoint(
            "pydantic_ai.tool_manager",
            "ToolManager.execute_tool_call",
            _read,
            lambda call, objection: objection,
        ),
    ),
    (Lookout("pydantic_ai._agent_graph", "process_tool_calls", _read_reply),),
)
