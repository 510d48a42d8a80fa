"""LangChain and LangGraph, at `BaseTool`, through which every agent and `ToolNode` goes."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Iterator
from typing import Any

from runnerup.formats.fields import get
from runnerup.runtime.adapter import Call
from runnerup.runtime.holder import Holder, HoldPoint, Lookout, ToolRun


def _tool_call(call: Call) -> tuple[Any, Any]:
    """Its id and arguments, from a call of `run`, `arun` or `ainvoke`."""
    if call_id := call.kwargs.get("tool_call_id"):
        return call_id, call.argument(0, "tool_input")
    given = call.argument(0, "input")
    is_a_call = isinstance(given, dict) and given.get("type") == "tool_call"
    return (given.get("id"), given.get("args")) if is_a_call else (None, None)


def _read(call: Call) -> ToolRun | None:
    tool, (call_id, arguments) = call.instance, _tool_call(call)
    return ToolRun(call_id, tool.name, arguments, tool.return_direct) if call_id else None


def _refuse(call: Call, objection: str) -> Any:
    from langchain_core.messages import ToolMessage

    call_id, _ = _tool_call(call)
    return ToolMessage(objection, tool_call_id=call_id, name=call.instance.name, status="error")


def _read_node(call: Call) -> Iterator[ToolRun]:
    """A tool that the node lacks is the agent's typed answer, or is the application's to run."""
    tools, made = call.instance.tools_by_name, call.argument(0, "call")
    is_known = made["name"] in tools  # If not, a middleware supplies the tools.

    def ends_run(name: str) -> bool:
        return tools[name].return_direct if name in tools else is_known

    yield ToolRun(made["id"], made["name"], made["args"], ends_run=ends_run)


def _invocation() -> object:
    """LangGraph makes a stream writer for each start or resumption, and subgraphs share it."""
    from langchain_core.runnables.config import var_child_runnable_config

    runtime = get(get(var_child_runnable_config.get(), "configurable"), "__pregel_runtime")
    writer = get(runtime, "stream_writer")
    # A node with a timeout gets a wrapper of its own around it.
    while inspect.isfunction(writer) and "stream_writer" in writer.__code__.co_freevars:
        writer = inspect.getclosurevars(writer).nonlocals["stream_writer"]
    return writer and weakref.ref(writer)


_RUNS = (
    ("base", "BaseTool.run"),
    ("base", "BaseTool.arun"),
    # These send a plain function to a thread, where a cancellation would not end its wait.
    ("structured", "StructuredTool.ainvoke"),
    ("simple", "Tool.ainvoke"),
)
HOLDER = Holder(
    "langchain",
    tuple(
        HoldPoint(f"langchain_core.tools.{module}", target, _read, _refuse)
        for module, target in _RUNS
    ),
    (
        Lookout("langgraph.prebuilt.tool_node", "ToolNode._run_one", _read_node),
        Lookout("langgraph.prebuilt.tool_node", "ToolNode._arun_one", _read_node),
        # LangChain 1.0.0 has a node of its own. Today this names LangGraph's, without the method.
        Lookout("langchain.tools.tool_node", "_ToolNode._inject_runtime", _read_node),
    ),
    _invocation,
)
