"""LangChain's `LLMToolSelectorMiddleware`, once it knows which tools it keeps."""

from __future__ import annotations

from typing import Any

from runnerup.formats.fields import get
from runnerup.formats.reply import Reply
from runnerup.formats.tools import distinct
from runnerup.frameworks.common import langchain_runs
from runnerup.frameworks.common.langchain_hints import read_only_of
from runnerup.frameworks.common.langchain_messages import read_messages
from runnerup.frameworks.common.model_names import model_name
from runnerup.runtime.adapter import Call, ChatRequest, PatchPoint, Shape
from runnerup.selection import Message, Place, Point, Step, Tool, ToolCall


def _own_tools(request: Any) -> list[Any]:
    """A provider's tools are dicts, and are always kept."""
    return [tool for tool in request.tools if not isinstance(tool, dict)]


def _read_request(call: Call) -> ChatRequest:
    request, config = call.argument(3, "request"), langchain_runs.current_config()
    tools = distinct(
        Tool(tool.name, tool.description, read_only=read_only_of(tool))
        for tool in _own_tools(request)
    )
    # At every step of a turn, it chooses for the user's request.
    said = Step(read_messages(request.messages), ())
    messages = said.messages[: len(said.messages) - len(said.turn)]
    return ChatRequest(
        Step(messages, tools, tool_required=True),
        model_name(get(call.instance, "model") or request.model),
        place=Place(Point.SHORTLIST, langchain_runs.agent_in(config["metadata"])),
        parent=langchain_runs.parent_span(config["callbacks"]),
        thread_id=langchain_runs.thread_in(config["metadata"]),
    )


def _read_kept(call: Call, request: Any, reply: Reply) -> None:
    reply.replace(Message("assistant", "", tuple(ToolCall(t.name) for t in _own_tools(request))))


POINT = PatchPoint(
    "langchain.agents.middleware.tool_selection",
    "LLMToolSelectorMiddleware._process_selection_response",
    Shape.FUNCTION,
    lambda call: call.argument(3, "request"),
    _read_request,
    _read_kept,
    optional=True,
    claims=None,
)
