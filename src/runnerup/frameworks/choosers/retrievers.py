"""LlamaIndex's tool retrievers, where their node mapping can list the whole catalogue."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from runnerup.formats.fields import get, is_a, items
from runnerup.formats.reply import Reply
from runnerup.formats.tools import distinct
from runnerup.runtime.adapter import Call, ChatRequest, PatchPoint, Shape
from runnerup.selection import Message, Place, Point, Step, Tool, ToolCall

_is_being_recorded: ContextVar[bool] = ContextVar("runnerup_shortlist", default=False)
"""By the agent that asked, which also sees what a retriever's subclass does to the list."""


class _Retrieval(NamedTuple):
    retriever: Any
    query: Any
    agent: str = ""


def _by_retriever(call: Call) -> _Retrieval:
    return _Retrieval(call.instance, call.argument(0, "str_or_query_bundle"))


def _by_agent(call: Call) -> _Retrieval:
    agent = call.instance
    return _Retrieval(agent.tool_retriever, call.argument(0, "input_str"), agent.name)


def _by_workflow(call: Call) -> _Retrieval:
    name = call.argument(0, "agent_name")
    retriever = get(call.instance.agents.get(name), "tool_retriever")
    return _Retrieval(retriever, call.argument(1, "input_str"), name)


def _catalogue(retriever: Any) -> list[Any]:
    """The tools' metadata. Empty for an index of other things, such as tables."""
    mapping = get(retriever, "_object_node_mapping", "object_node_mapping")
    listed = get(mapping, "_tools")
    if listed is None:
        with suppress(NotImplementedError):
            listed = get(mapping, "obj_node_mapping")
    objects = list(listed.values()) if isinstance(listed, Mapping) else []
    if not (objects and is_a(objects[0], "BaseTool")):
        return []
    return [metadata for tool in objects if (metadata := get(tool, "metadata"))]


def _point(
    module: str, target: str, shape: Shape, retrieval_in: Callable[[Call], _Retrieval]
) -> PatchPoint:
    def lists_tools(call: Call) -> object:
        retriever, query, _ = retrieval_in(call)
        return query and not _is_being_recorded.get() and _catalogue(retriever)

    def read_request(call: Call) -> ChatRequest:
        retriever, query, agent = retrieval_in(call)
        asked = Message("user", str(getattr(query, "query_str", query)))
        tools = distinct(Tool(m.name, m.description or "") for m in _catalogue(retriever) if m.name)
        step = Step((asked,), tools, tool_required=True)
        return ChatRequest(step, place=Place(Point.SHORTLIST, agent))

    def read_kept(call: Call, tools: Any, reply: Reply) -> None:
        listed = {metadata.name for metadata in _catalogue(retrieval_in(call).retriever)}
        names = dict.fromkeys(get(get(tool, "metadata"), "name") for tool in items(tools))
        reply.replace(Message("assistant", "", tuple(ToolCall(n) for n in names if n in listed)))

    return PatchPoint(
        f"llama_index.core.{module}",
        target,
        shape,
        lists_tools,
        read_request,
        read_kept,
        optional=True,
        claims=_is_being_recorded,
    )


POINTS = (
    _point("objects.base", "ObjectRetriever.retrieve", Shape.FUNCTION, _by_retriever),
    _point("objects.base", "ObjectRetriever.aretrieve", Shape.COROUTINE, _by_retriever),
    _point("agent.workflow.base_agent", "BaseWorkflowAgent.get_tools", Shape.COROUTINE, _by_agent),
    _point(
        "agent.workflow.multi_agent_workflow",
        "AgentWorkflow.get_tools",
        Shape.COROUTINE,
        _by_workflow,
    ),
)
