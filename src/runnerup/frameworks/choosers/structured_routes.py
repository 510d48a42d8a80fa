"""Structured output by which a LangGraph node or edge routes: one field with a few fixed values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from runnerup.formats.fields import get, items, parsed
from runnerup.formats.mentions import said_of
from runnerup.selection import NO_TOOL, Message, Step, Tool, ToolCall

# Beside other data, a field of fixed values is a route only by its name. Else it is extraction.
_NAMES_A_ROUTE = re.compile(r"next|rout|go_?to|destination|datasource|agent|worker|node", re.I)
_EXPLAINS = re.compile(r"reason|rational|expla|justif|thought|think|analysis|why|confiden", re.I)
_MOST_DEPTH = 4


class RouteField(NamedTuple):
    name: str
    values: Mapping[str, str]
    """Each with the description that the schema gives to it alone."""
    may_be_null: bool
    descriptions: tuple[str, ...]
    """Of the field, its type and the whole schema."""

    def step_for(self, messages: tuple[Message, ...]) -> Step:
        instructions = (message.content for message in messages if message.role == "system")
        said = said_of(self.values, [*self.descriptions, *instructions])
        routes = (
            Tool(value, f"{about} {said[value]}".strip(), read_only=True)
            for value, about in self.values.items()
        )
        return Step(messages, tuple(routes), tool_required=not self.may_be_null)

    def read_choice(self, reply: Message) -> Message | None:
        """The output, whether it came as text or as a call, as a call to its route."""
        output = parsed(reply.tool_calls[0].arguments if reply.tool_calls else reply.content)
        value = get(output, self.name)
        if str(value) in self.values:
            return Message("assistant", tool_calls=(ToolCall(str(value)),))
        is_null = value is None and self.may_be_null and isinstance(output, dict)
        return Message("assistant") if is_null else None


_by_class: WeakKeyDictionary[type, RouteField | None] = WeakKeyDictionary()


def route_field_of(schema: Any) -> RouteField | None:
    """From a pydantic class, a `TypedDict`, a JSON Schema or a tool's definition."""
    if not isinstance(schema, type):
        return _read(schema)
    if schema not in _by_class:
        from langchain_core.utils.function_calling import convert_to_openai_tool

        _by_class[schema] = _read(convert_to_openai_tool(schema))
    return _by_class[schema]


def _read(definition: Any) -> RouteField | None:
    definition = get(definition, "function", "json_schema") or definition
    schema = get(definition, "parameters", "input_schema", "schema") or definition
    properties = get(schema, "properties")
    if not isinstance(properties, Mapping):
        return None
    fields = [_field(name, part, schema, definition) for name, part in properties.items()]
    fixed = [field for field in fields if len(field.values) > 1]
    if len(fixed) != 1:
        return None
    others = properties.keys() - {fixed[0].name}
    is_route = _NAMES_A_ROUTE.search(fixed[0].name) or all(map(_EXPLAINS.search, others))
    return fixed[0] if is_route else None


def _field(name: str, part: Any, schema: Any, definition: Any) -> RouteField:
    values: dict[Any, str] = {}
    descriptions = [get(definition, "description"), get(schema, "description")]
    forms = list(_forms_of(part, schema, _MOST_DEPTH))
    for form in forms:
        listed = [form["const"]] if "const" in form else items(form.get("enum"))
        about = str(form.get("description") or "")
        descriptions.append(about if len(listed) != 1 else "")
        named = (str(value) for value in listed if value not in (None, "", NO_TOOL))
        values |= dict.fromkeys(named, about if len(listed) == 1 else "")
    may_be_null = any(form.get("type") == "null" for form in forms)
    return RouteField(name, values, may_be_null, tuple(str(text) for text in descriptions if text))


def _forms_of(part: Any, schema: Any, depth: int) -> Iterator[Mapping[str, Any]]:
    """A property's schema, with all that it refers to or is a union of."""
    if depth and isinstance(part, Mapping):
        yield part
        referred = str(part.get("$ref")).rpartition("/")[2]
        inner = items(get(part, "anyOf", "oneOf", "allOf"))
        for form in (get(get(schema, "$defs", "definitions"), referred), *inner):
            yield from _forms_of(form, schema, depth - 1)
