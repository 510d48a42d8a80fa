"""Follows a forced reply to its end, to learn whether forcing this chat model works."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from runnerup.formats.reply import Reply
from runnerup.runtime.chat_models import ChatModel
from runnerup.selection import option_name
from runnerup.support.diagnostics import Guard
from runnerup.telemetry.record import called_in

_FOLLOWING = Guard("following a forced reply")


class ForcedReply:
    """Counts once, as a success or a failure. One that the application drops counts as neither."""

    def __init__(
        self,
        chat_model: ChatModel,
        choice: str | None,
        reply: Reply,
        read_reply: Callable[[Any, Reply], None],
    ) -> None:
        self._chat_model = chat_model
        self._choice = choice
        self._reply = reply
        self._read_reply = read_reply
        self._is_counted = False

    def read(self, item: Any) -> None:
        with _FOLLOWING:
            self._read_reply(item, self._reply)
        if self._reply.finished:
            self.finish()

    def finish(self) -> None:
        with _FOLLOWING:
            if not self._reply.ended_normally:
                self.fail()
            elif message := self._reply.message():
                has_obeyed = option_name(self._choice) in called_in(message)
                self._count(self._chat_model.obeyed if has_obeyed else self._chat_model.ignored)

    def abandon(self) -> None:
        if self._reply.complete or self._reply.is_whole:
            self.finish()

    def fail(self) -> None:
        self._count(self._chat_model.broke_off)

    def _count(self, tell_chat_model: Callable[[], None]) -> None:
        if not self._is_counted:
            self._is_counted = True
            tell_chat_model()
