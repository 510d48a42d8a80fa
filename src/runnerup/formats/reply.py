"""The chat model's reply, put together from one result or from a stream's chunks."""

from __future__ import annotations

import json
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import replace

from runnerup.formats.streamed_calls import StreamedCalls
from runnerup.formats.usage import read_usage
from runnerup.selection import Message, Tool, ToolCall

FINAL_ANSWER = "final_answer"
"""The tool by which agents of smolagents and BeeAI reply."""

# Stop reasons in every provider's spelling. Any other one means that the reply was cut short.
_OWN_ENDS = ("stop", "end_turn", "stop_sequence", "completed", "complete", "eos", "eos_token")
_ENDS_IN_A_CALL = ("tool_calls", "tool_call", "tool_use", "function_call", "requires_action")
_AFTER_A_CALL = (
    *_ENDS_IN_A_CALL,
    *("malformed_function_call", "unexpected_tool_call", "malformed_tool_use"),
    "guardrail_intervened",  # Its text is the guardrail's, and may stand in for a call.
)
_DECLINED = (
    *("refusal", "content_filter", "content_filtered", "guardrail_intervened"),
    *("safety", "prohibited_content", "blocklist", "spii", "recitation"),
)
_FAILURES = ("error", "failed")


def with_answers_as_text(message: Message, reply_tools: Container[str]) -> Message:
    """With calls to these tools, by which some agents give their answer, turned into text."""
    answers = [call.arguments for call in message.tool_calls if call.name in reply_tools]
    if not answers:
        return message
    calls = tuple(call for call in message.tool_calls if call.name not in reply_tools)
    return Message(message.role, "\n".join(filter(None, [message.content, *answers])), calls)


def renamed(message: Message, names: Mapping[str, str]) -> Message:
    if not (names and message.tool_calls):
        return message
    calls = (replace(call, name=names.get(call.name, call.name)) for call in message.tool_calls)
    return replace(message, tool_calls=tuple(calls))


def _is_cut_off(call: ToolCall) -> bool:
    """Some servers give a reply that ran into its token limit an ordinary stop reason."""
    try:
        if call.arguments.lstrip().startswith("{"):
            json.loads(call.arguments, strict=False)
    except ValueError:
        return True
    return False


class Reply:
    """Filled in by an adapter's `read_reply`, on the thread that reads the result."""

    def __init__(
        self,
        reply_tools: Container[str] = (),
        offered: Sequence[Tool] = (),
        own_names: Mapping[str, str] | None = None,
        *,
        has_alternatives: bool = False,
        read_choice: Callable[[Message], Message | None] | None = None,
    ) -> None:
        self._read_choice = read_choice
        self._reply_tools = reply_tools
        self._own_names = own_names or {}
        self.has_alternatives = has_alternatives
        """Several replies were asked for, and only the first counts. Else they are parts of one."""
        self.id = ""
        """By which a later request may continue from it."""
        self.hides_a_call = False
        """There are signs of a call that the reply does not list."""
        self.is_declined = False
        """The chat model or a filter would not answer, for safety's sake."""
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
        self._calls = StreamedCalls(offered)
        self._built_ins: dict[str, ToolCall] = {}
        self._stop_reason = ""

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

    def set_stop_reason(self, reason: object) -> None:
        """Take why the chat model stopped, as any provider's word or enum."""
        if reason and self._stop_reason not in _FAILURES:
            self._stop_reason = str(getattr(reason, "name", reason)).lower()
            self.hides_a_call |= self._stop_reason in _AFTER_A_CALL
            self.set_native_stop_reason(self._stop_reason)

    def set_native_stop_reason(self, reason: object) -> None:
        """Take the provider's own word, which a gateway may have reported as a plain "stop"."""
        self.is_declined |= str(reason).lower() in _DECLINED

    def add_built_in(self, call: ToolCall | None) -> None:
        """Take a call that the provider runs itself. A stream may show the same one twice."""
        if call:
            self._built_ins[call.id or call.name] = call

    def add_text(self, text: str) -> None:
        self._text.append(text)

    def add_call(
        self, index: Hashable, name: str | None, arguments: str | None, call_id: str | None
    ) -> None:
        """Take a piece of a call. Pieces with one index join up; with none, each is a call."""
        self._calls.add(index, name or "", arguments or "", call_id or "")

    @property
    def is_whole(self) -> bool:
        """A whole message has come, with the reason why it ended."""
        return bool(self._whole and self._stop_reason in (*_OWN_ENDS, *_ENDS_IN_A_CALL))

    @property
    def has_content(self) -> bool:
        """Whether any text or call has come yet."""
        whole = self._whole or Message("assistant")
        has_calls = whole.tool_calls or self._calls or self._built_ins
        return bool(has_calls or any(map(str.strip, (whole.content, *self._text))))

    @property
    def names_so_far(self) -> list[str]:
        """The calls that are certain by now. Until its arguments begin, a name may still grow."""
        whole = self._whole
        names = [call.name for call in whole.tool_calls] if whole else self._calls.certain_names()
        return [self._own_names.get(name, name) for name in names]

    @property
    def is_cut_short(self) -> bool:
        """By a token limit or a filter, or by a stream that ended with no reason given."""
        if self.must_complete and not (self.complete or self.finished):
            return True
        if not self._stop_reason:
            return not (self._whole or self.complete or self.finished)
        return self._stop_reason not in (*_OWN_ENDS, *_ENDS_IN_A_CALL)

    @property
    def ended_normally(self) -> bool:
        """Only such a reply is replaced, and only such a forced one counts as a success."""
        calls = self._whole.tool_calls if self._whole else self._calls.joined()
        return not (self.is_cut_short or self.is_declined or any(map(_is_cut_off, calls)))

    def message(self) -> Message | None:
        """What was read, or `None` where that does not show what the chat model chose."""
        message = self._as_written()
        return self._read_choice(message) if message and self._read_choice else message

    def _as_written(self) -> Message | None:
        has_ended = self.complete or self.finished
        if (self.must_complete and not has_ended) or self._stop_reason in _FAILURES:
            return None
        message = self._whole or Message("assistant", "".join(self._text), self._calls.joined())
        if self._built_ins:
            ids = {call.id for call in message.tool_calls if call.id}
            built_ins = (call for call in self._built_ins.values() if call.id not in ids)
            message = replace(message, tool_calls=(*built_ins, *message.tool_calls))
        if message.tool_calls:
            return with_answers_as_text(renamed(message, self._own_names), self._reply_tools)
        if self.hides_a_call or (self._calls and not self._whole):
            return None
        if message.content.strip() or self._stop_reason in _OWN_ENDS:
            return message
        return message if not self._stop_reason and (self._whole or has_ended) else None
