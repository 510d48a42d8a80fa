"""What an adapter tells the runtime. An adapter only translates; the runtime does the rest."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from opentelemetry.trace import Span

from runnerup.formats.reply import Reply
from runnerup.runtime.delivery.results import Delivery
from runnerup.runtime.scope import call_owner
from runnerup.selection import ANY_CHAT_CALL, Message, Place, Step

Method = Callable[..., Any]


@dataclass(slots=True)
class Call:
    """A call to a patched method. Positions count from the argument after `self`."""

    instance: Any
    """`None` for a module's function."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    prepared: Any = None

    def argument(self, position: int, name: str) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name)

    def with_keywords(self, **keywords: Any) -> Call:
        return Call(self.instance, self.args, self.kwargs | keywords)

    def with_argument(self, position: int, name: str, value: Any) -> Call:
        if position >= len(self.args):
            return self.with_keywords(**{name: value})
        args = (*self.args[:position], value, *self.args[position + 1 :])
        return Call(self.instance, args, self.kwargs)


@dataclass(slots=True)
class Forcing:
    """How one call can be forced."""

    apply: Callable[[str | None], Call]
    """Returns a copy of the call that names this tool, or no tool."""
    unknown_parts: Callable[[], Iterable[str]]
    """Names the fields and blocks that are not known to be harmless. Any thread may call it."""
    allows_none: bool
    allows_tool: bool = True
    """False for a model that refuses a named tool. It may still be asked again."""
    resend: Call | None = None
    """What to send after a refusal, where the first attempt spoils the original's arguments."""


@dataclass(slots=True)
class ServerHistory:
    """For an API whose server can hold the conversation."""

    continues: str = ""
    """The reply or stored conversation that this request's messages follow."""
    conversation_id: str = ""
    """Under which the server keeps this exchange, if not under the reply's id."""
    is_kept: bool = True
    includes_tools: bool = False
    """The server holds the tools and instructions too."""


@dataclass(slots=True)
class ChatRequest:
    """A call as its adapter reads it."""

    step: Step
    chat_model: str = ""
    endpoint: str = ""
    """With `chat_model`, the key under which refusals are remembered. Never recorded."""
    forcing: Forcing | None = None
    """`None` where the call can only be observed."""
    is_fixed: bool = False
    """The caller has named the tool, or ruled all out, so there is nothing to decide."""
    parent: Span | None = None
    """The LLM span's parent, where that is not the current span."""
    thread_id: object = None
    run_id: Hashable = None
    """Equal for the calls of one run, where the framework tells."""
    temperature: object = None
    can_redo: bool = True
    """False where the application would see a discarded reply. Verify mode then gates instead."""
    may_need_a_call: bool = False
    """A reply in words could lose the application its result, so "no tool" is not enforced."""
    reply_tools: frozenset[str] = frozenset()
    """Calling one of these is the agent's way to reply, and counts as "no tool"."""
    own_names: Mapping[str, str] | None = None
    """The step's name for each tool that is sent under another."""
    alternatives: object = None
    """The request's `n`."""
    server_history: ServerHistory | None = None
    place: Place = ANY_CHAT_CALL
    reroute: Callable[[str, Any], Any] | None = None
    """Makes a router's result from a route, and from its own result if it has run."""
    read_choice: Callable[[Message], Message | None] | None = None
    """Where the choice lies in the reply's arguments or text, makes it a call to that option."""
    abilities: Mapping[str, str] | None = None
    """What the agents that it can hand off to can do, by their names."""

    def new_reply(self) -> Reply:
        several = self.alternatives not in (None, 1)
        return Reply(
            self.reply_tools,
            self.step.tools,
            self.own_names,
            has_alternatives=several,
            read_choice=self.read_choice,
        )


class Shape(Enum):
    """How a patched method is called. Its wrapper must be of the same kind."""

    FUNCTION = auto()
    COROUTINE = auto()
    GENERATOR = auto()
    ASYNC_GENERATOR = auto()
    ASYNC_CONTEXT = auto()
    """Returns an async context manager. What entering it gives is read on the way out."""


@dataclass(frozen=True, slots=True)
class PatchPoint:
    """One method to patch, and how to read its calls. Its functions run on the caller's thread."""

    module: str
    target: str
    """`Class.method` or `function` in that module."""
    shape: Shape
    offers_tools: Callable[[Call], object]
    """A quick test. Where it is false, the call runs untouched and a layer below may take it."""
    read_request: Callable[[Call], ChatRequest | None]
    """`None` where the call is no turn of an agent. No layer below takes the call then."""
    read_reply: Callable[[Call, Any, Reply], None]
    """Reads the result, or each chunk, into the reply."""
    delivery: Callable[[Any], Delivery] = Delivery
    """Wraps what the method returns. The default takes it for a whole reply."""
    sends_request: bool = False
    """An SDK's method, below every framework's callbacks. Only here can a call be redone."""
    without_retries: Callable[[Call], Call] = lambda call: call
    """For a second request, on which a good first reply waits."""
    optional: bool = False
    """Only some versions of the framework have it, so its absence is no news."""
    prepare: Callable[[Call], Awaitable[Any]] | None = None
    """Fetches what `read_request` needs but would have to await, into `Call.prepared`."""
    finish_reason_fixer: Callable[[], Callable[[Any], None]] | None = None
    """Makes, for one forced call, what removes the marks of forcing from its result or chunks."""
    claims: ContextVar[Any] | None = call_owner
    """Set while it runs. With another flag or none, layers below record choices of their own."""

    @property
    def is_async(self) -> bool:
        return self.shape not in (Shape.FUNCTION, Shape.GENERATOR)

    def invoke(self, original: Method, call: Call) -> Any:
        args = (call.instance, *call.args) if "." in self.target else call.args
        return original(*args, **call.kwargs)


@dataclass(frozen=True, slots=True)
class ResultHook:
    """A method that makes no chat call, but whose arguments and result an adapter has to see."""

    module: str
    target: str
    see: Callable[[Call, Any], None]


@dataclass(frozen=True, slots=True)
class Scope:
    """A method or function that sets a flag while it runs, for the layers below to read."""

    module: str
    target: str
    flag: ContextVar[Any]
    value: Callable[[Call], object] = lambda call: True


@dataclass(frozen=True, slots=True)
class Adapter:
    """All that runnerup knows of one framework or SDK."""

    name: str
    distribution: str
    points: tuple[PatchPoint, ...]
    scopes: tuple[Scope, ...] = ()
    hooks: tuple[ResultHook, ...] = ()
