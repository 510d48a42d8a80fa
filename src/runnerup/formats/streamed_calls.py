"""Joining the pieces of streamed tool calls, from servers that cut and label them in any way."""

from __future__ import annotations

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from runnerup.selection import Tool, ToolCall

LATEST: Hashable = object()
"""In place of a missing index: the piece goes with its id's call, or else with the latest."""


@dataclass(slots=True)
class _PartialCall:
    index: Hashable
    id: str = ""
    name_pieces: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    may_be_an_echo: bool = False
    """Only a repeated name began it. It is a call of its own if arguments follow."""

    def has_whole_arguments(self) -> bool:
        if not (self.arguments and self.arguments[-1].rstrip().endswith("}")):
            return False
        try:
            json.loads("".join(self.arguments), strict=False)
        except (ValueError, RecursionError):
            return False
        return True


class StreamedCalls:
    """The names on offer settle what the pieces alone leave open."""

    def __init__(self, offered: Sequence[Tool] = ()) -> None:
        self._offered = offered
        self._calls: list[_PartialCall] = []

    def __bool__(self) -> bool:
        return bool(self._calls)

    def add(self, index: Hashable, name: str, arguments: str, call_id: str) -> None:
        call = self._find(index, call_id)
        if call is None or (name and self._starts_another(call, name, call_id)):
            is_echo = call is not None and not call_id and name == self._name(call)
            call = _PartialCall(index, may_be_an_echo=is_echo)
            self._calls.append(call)
        if name and not (call.arguments and name == self._name(call)):
            call.name_pieces.append(name)
        call.id = call.id or call_id
        if arguments:
            call.arguments.append(arguments)

    def _find(self, index: Hashable, call_id: str) -> _PartialCall | None:
        latest = None
        for call in () if index is None else reversed(self._calls):
            if index is LATEST or call.index == index:
                if not call_id or call.id == call_id:
                    return call
                latest = latest or call
        return latest

    def _starts_another(self, call: _PartialCall, name: str, call_id: str) -> bool:
        """Some servers give every parallel call the same index, or none."""
        so_far = self._name(call)
        if not so_far or (call_id and call_id == call.id):
            return False
        has_new_id = bool(call_id and call.id)
        if any(tool.name.startswith(so_far + name) for tool in self._offered):
            return self._is_offered(so_far) and (has_new_id or call.has_whole_arguments())
        if name == so_far and call.arguments:
            return call.has_whole_arguments()
        is_another_name = name != so_far and self._is_offered(so_far) and self._is_offered(name)
        return has_new_id or is_another_name or call.has_whole_arguments()

    def _is_offered(self, name: str) -> bool:
        return any(tool.name == name for tool in self._offered)

    def _name(self, call: _PartialCall) -> str:
        """Some servers send a name in pieces, and others repeat all of it in every chunk."""
        pieces = call.name_pieces
        joined = "".join(pieces)
        if len(pieces) > 1 and len(set(pieces)) == 1:
            is_cut = any(tool.name.startswith(joined) for tool in self._offered)
            return joined if is_cut and not self._is_offered(pieces[0]) else pieces[0]
        return joined

    def certain_names(self) -> list[str]:
        """Until its arguments begin, a name may still grow."""
        return [self._name(call) for call in self._calls if call.arguments]

    def joined(self) -> tuple[ToolCall, ...]:
        return tuple(
            ToolCall(self._name(call), "".join(call.arguments) or "{}", call.id)
            for call in self._calls
            if call.name_pieces and (call.arguments or not call.may_be_an_echo)
        )
