"""The chat model's reply, put together from one result or from a stream's chunks."""

from __future__ import annotations

from collections.abc import Container, Hashable
from dataclasses import dataclass, field

from runnerup.formats.usage import read_usage
from runnerup.selection import Message, ToolCall


@dataclass(slots=True)
class _PartialCall:
    name: str = ""
    id: str = ""
    arguments: list[str] = field(default_factory=list)


def in_words(message: Message, reply_tools: Container[str]) -> Message:
    """With calls to these tools, by which some agents give their answer, turned into text."""
    answers = [call.arguments for call in message.tool_calls if call.name in reply_tools]
    if not answers:
        return message
    calls = tuple(call for call in message.tool_calls if call.name not in reply_tools)
    return Message(message.role, "\n".join(filter(None, [message.content, *answers])), calls)


class Reply:
    """Filled in by an adapter's `read_reply`, on the thread that reads the result."""

    def __init__(self, reply_tools: Container[str] = ()) -> None:
        self._reply_tools = reply_tools
        self.finished = False
        """Set by an adapter whose stream may never be exhausted, on its last chunk."""
        self.complete = False
        """Nothing but token counts should follow, so the host may stop reading here."""
        self.must_complete = False
        """The format always marks its end, so a stream that stops short of it was cut off."""
        self.held: list[object] = []
        """Pieces that a format can only make sense of once the stream has ended."""
        self.input_tokens: int | None = None
        """Those read from a prompt cache, or written to one, included."""
        self.output_tokens: int | None = None
        self.cache_read_tokens = 0
        self.cache_write_tokens = 0
        self._whole: Message | None = None
        self._text: list[str] = []
        self._calls: dict[Hashable, _PartialCall] = {}

    def replace(self, message: Message) -> None:
        """Take a whole message: a result, or a chunk that repeats all before it."""
        self._whole = message

    def set_usage(self, usage: object) -> None:
        """Take the token counts so far, in any provider's spelling."""
        if usage:
            tokens = read_usage(usage)
            # Counts only grow, and a stream's last event may leave some out.
            self.input_tokens = max(tokens.input or 0, self.input_tokens or 0) or None
            self.output_tokens = tokens.output or self.output_tokens
            self.cache_read_tokens = tokens.cache_read or self.cache_read_tokens
            self.cache_write_tokens = tokens.cache_write or self.cache_write_tokens

    def add_usage(self, usage: object) -> None:
        """Take the counts of a chunk that holds only its own tokens."""
        if usage:
            tokens = read_usage(usage)
            self.input_tokens = (self.input_tokens or 0) + (tokens.input or 0)
            self.output_tokens = (self.output_tokens or 0) + (tokens.output or 0)
            self.cache_read_tokens += tokens.cache_read
            self.cache_write_tokens += tokens.cache_write

    def add_text(self, text: str) -> None:
        self._text.append(text)

    def add_call(
        self, index: Hashable, name: str | None, arguments: str | None, call_id: str | None
    ) -> None:
        """Take a piece of a call. Pieces with one index join up; with none, each is a call."""
        key = object() if index is None else index
        call = self._calls.setdefault(key, _PartialCall())
        if call_id and call.id and call_id != call.id and name:
            # Some servers give every parallel call the same index.
            self._calls[object()] = self._calls.pop(key)
            call = self._calls[key] = _PartialCall()
        call.name = call.name or name or ""
        call.id = call.id or call_id or ""
        call.arguments.append(arguments or "")

    @property
    def has_content(self) -> bool:
        """Whether any text or call has come yet."""
        whole = self._whole or Message("assistant")
        texts = (whole.content, *self._text)
        return bool(whole.tool_calls or self._calls or any(map(str.strip, texts)))

    @property
    def names_so_far(self) -> list[str]:
        """The calls that are certain by now. Until its arguments begin, a name may still grow."""
        if self._whole:
            return [call.name for call in self._whole.tool_calls]
        return [call.name for call in self._calls.values() if any(call.arguments)]

    def message(self) -> Message | None:
        """What was read, or `None` if nothing was, or only a part."""
        if self.must_complete and not (self.complete or self.finished):
            return None
        if self._whole or not (self._text or self._calls):
            return self._whole and in_words(self._whole, self._reply_tools)
        calls = tuple(
            ToolCall(call.name, "".join(call.arguments) or "{}", call.id)
            for call in self._calls.values()
            if call.name
        )
        return in_words(Message("assistant", "".join(self._text), calls), self._reply_tools)
