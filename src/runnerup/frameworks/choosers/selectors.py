"""LlamaIndex's routers: its selectors, and the sub-questions of `SubQuestionQueryEngine`."""

from __future__ import annotations

from functools import partial
from typing import Any

from runnerup.formats.fields import get, is_a, items
from runnerup.formats.reply import Reply
from runnerup.formats.tools import distinct
from runnerup.frameworks.common.model_names import model_name
from runnerup.runtime.adapter import Call, ChatRequest, PatchPoint, Shape
from runnerup.selection import NO_TOOL, Message, Place, Point, Step, Tool, ToolCall

_PICK_ONE = ("LLMSingleSelector", "PydanticSingleSelector", "EmbeddingSingleSelector")
_PICK_SEVERAL = ("LLMMultiSelector", "PydanticMultiSelector")
_REASON = "runnerup's decision model picked this choice."


def _routes(call: Call) -> list[Tool]:
    """A selector's choices, which may have no names, or the same one."""
    choices = items(call.argument(0, "choices"))
    names = [get(choice, "name") for choice in choices]
    numbers = [f"choice_{number}" for number in range(1, len(choices) + 1)]
    return [
        Tool(
            name if name and names.count(name) == 1 and name not in (NO_TOOL, *numbers) else number,
            choice if isinstance(choice, str) else str(get(choice, "description") or ""),
            read_only=True,
        )
        for name, number, choice in zip(names, numbers, choices, strict=True)
    ]


def _read_selector(call: Call) -> ChatRequest:
    selector, query = call.instance, call.argument(1, "query")
    asked = Message("user", str(getattr(query, "query_str", query)))
    picks_several = any(is_a(selector, kind) for kind in _PICK_SEVERAL)
    return ChatRequest(
        Step((asked,), tuple(_routes(call)), tool_required=True),
        model_name(get(selector, "_llm") or get(get(selector, "_selector_program"), "_llm")),
        place=Place(Point.ROUTER, picks_several=picks_several),
        reroute=partial(_selection, call, picks_several) if _is_stock(selector) else None,
    )


def _is_stock(selector: Any) -> bool:
    """An application's own selector may apply rules, such as who may read what."""
    modules = (getattr(type(selector), name).__module__ for name in ("_select", "_aselect"))
    is_known = any(is_a(selector, kind) for kind in (*_PICK_ONE, *_PICK_SEVERAL))
    return is_known and all(module.startswith("llama_index.core.") for module in modules)


def _selection(call: Call, picks_several: bool, route: str, own: Any) -> Any:
    from llama_index.core.base.base_selector import SelectorResult, SingleSelection

    index = [tool.name for tool in _routes(call)].index(route)
    selections = [SingleSelection(index=index, reason=_REASON)]
    if picks_several:
        selections += own.selections
    return SelectorResult(selections=selections[: get(call.instance, "_max_outputs") or None])


def _read_selection(call: Call, result: Any, reply: Reply) -> None:
    routes = dict(enumerate(_routes(call)))
    if calls := tuple(ToolCall(routes[index].name) for index in result.inds if index in routes):
        reply.replace(Message("assistant", "", calls))


def _read_sub_question(call: Call) -> ChatRequest:
    engine, asked = call.instance, Message("user", call.argument(0, "sub_q").sub_question)
    routes = (Tool(m.name, m.description, read_only=True) for m in engine._metadatas if m.name)
    return ChatRequest(
        Step((asked,), distinct(routes), tool_required=True),
        model_name(get(engine._question_gen, "_llm")),
        place=Place(Point.ROUTER),
    )


def _read_sub_questions_route(call: Call, answer: Any, reply: Reply) -> None:
    reply.replace(Message("assistant", "", (ToolCall(call.argument(0, "sub_q").tool_name),)))


POINTS = (
    *(
        PatchPoint(
            "llama_index.core.base.base_selector",
            f"BaseSelector.{method}",
            shape,
            lambda call: call.argument(0, "choices"),
            _read_selector,
            _read_selection,
        )
        for method, shape in (("select", Shape.FUNCTION), ("aselect", Shape.COROUTINE))
    ),
    *(
        PatchPoint(
            "llama_index.core.query_engine.sub_question_query_engine",
            f"SubQuestionQueryEngine.{method}",
            shape,
            lambda call: True,
            _read_sub_question,
            _read_sub_questions_route,
            optional=True,
            claims=None,
        )
        for method, shape in (("_query_subq", Shape.FUNCTION), ("_aquery_subq", Shape.COROUTINE))
    ),
)
