"""What a patched method returned, on its way to the application."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, Protocol

from runnerup.runtime.errors import may_be_a_refusal
from runnerup.support.diagnostics import Guard

END: Any = object()

_FIXING = Guard("fixing a forced reply's finish reason")


class Sink(Protocol):
    """Is told what the application receives."""

    def read(self, item: Any) -> None: ...

    def finish(self) -> None: ...

    def abandon(self) -> None: ...


class Follower(Sink, Protocol):
    """A second sink, which is also told when the stream raises."""

    def fail(self) -> None: ...


class Observer:
    """Passes each result or chunk to the sink, on whichever thread the application reads it.

    It holds no stream, so that hooks on a stream can hold it without making a cycle, which would
    keep a dropped stream's connection open until the next garbage collection.
    """

    def __init__(
        self, sink: Sink, fix: Callable[[Any], None] | None, follower: Follower | None = None
    ) -> None:
        self.is_pulling = False
        self._sink = sink
        self._follower = follower
        self._fix = fix

    def see(self, item: Any) -> None:
        self._sink.read(item)
        if self._follower:
            self._follower.read(item)
        self.fix(item)

    def see_whole(self, reply: Any) -> None:
        self.see(reply)
        self.finish()

    def finish(self, *, may_be_early: bool = False) -> None:
        """`may_be_early` where we cannot tell whether the application read to the end."""
        self._sink.finish()
        if self._follower and may_be_early:
            self._follower.abandon()
        elif self._follower:
            self._follower.finish()

    def abandon(self) -> None:
        self._sink.abandon()
        if self._follower:
            self._follower.abandon()

    def raised(self, error: BaseException | None) -> None:
        """Cancellation and the application's own errors say nothing of the chat model."""
        if self._follower and isinstance(error, Exception) and may_be_a_refusal(error):
            self._follower.fail()

    def fix(self, item: Any) -> None:
        if self._fix:
            with _FIXING:
                self._fix(item)

    def abandon_when_dropped(self) -> None:
        """The application may drop a stream without ever starting to read it."""
        weakref.finalize(self, self._sink.abandon).atexit = False

    def closed(self) -> None:
        if not self.is_pulling:  # A stream also closes itself, just before its last chunks.
            self.abandon()


class Delivery:
    """A whole reply. A subclass stands for each kind of stream, and an adapter may add its own.

    A mode may `peek` at it, and then either hands it over or discards it.
    """

    can_peek = True
    is_stream = False
    owner: object = True
    """The value of `scope.call_owner` while a lazy stream is read, which may send its request."""

    def __init__(self, result: Any) -> None:
        self.result = result
        self._unseen = result

    def peek(self) -> Any:
        """The next item, or `END`. The application will still get that item, or that error."""
        item, self._unseen = self._unseen, END
        return item

    async def peek_async(self) -> Any:
        return self.peek()

    def discard(self) -> None:
        """Release the connection."""

    async def discard_async(self) -> None:
        self.discard()

    def hand_over(self, observer: Observer) -> Any:
        """What the application gets."""
        observer.see_whole(self.result)
        return self.result


class Entered(Delivery):
    """An async context manager that has been entered. What it gave is read on the way out."""

    can_peek = False

    def __init__(self, result: tuple[Any, Any]) -> None:
        super().__init__(END)
        self._manager, self._entered = result

    def hand_over(self, observer: Observer) -> Entered:
        self._observer = observer
        return self

    async def __aenter__(self) -> Any:
        return self._entered

    async def __aexit__(self, *error: Any) -> Any:
        self._observer.raised(error[1])
        self._observer.see(self._entered)
        self._observer.finish(may_be_early=True)
        return await self._manager.__aexit__(*error)
