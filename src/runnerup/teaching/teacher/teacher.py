"""The chat model that writes cases and labels. Ask it inside `with teacher.replies`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from runnerup.http.addresses import read_variable
from runnerup.models.chat.access import root_and_key
from runnerup.models.chat.clients.common import Prompt, Reply
from runnerup.models.chat.replies import without_thinking
from runnerup.selection import UsageError
from runnerup.settings import read_settings
from runnerup.settings.model_kinds import KINDS
from runnerup.support.frontend import Frontend
from runnerup.support.words import count_of
from runnerup.teaching.asking.batch import Batch
from runnerup.teaching.asking.chat import NoAnswer, OfflineChat, chat_model_named
from runnerup.teaching.asking.replies import ReplyFile

Answer = TypeVar("Answer")

_UNUSABLE_AT_THE_START = 20
_CUT_OFF = "Use a teacher that thinks less, or a server with a higher limit"


def connect(spelling: str, url: str | None) -> OfflineChat:
    model = chat_model_named(spelling)
    kind = spelling.partition(":")[0]
    if not spelling.strip() or (kind in KINDS and model.name == spelling):
        spellings = "chat:NAME, anthropic:NAME or litellm:NAME"
        raise UsageError(f"--teacher {spelling!r} is no chat model; write {spellings}")
    settings, _ = read_settings()
    key, names = read_variable("TEACHER_API_KEY", "api_key"), ("--teacher-url", "TEACHER_API_KEY")
    return OfflineChat("teacher", spelling, *root_and_key(model, settings, url, key, names))


@dataclass(frozen=True, slots=True)
class Request(Generic[Answer]):
    prompt: Prompt
    read: Callable[[str], Answer | None]
    """Gives `None` where nothing in the reply is usable."""


@dataclass(slots=True)
class Teacher:
    chat: OfflineChat
    replies: ReplyFile
    concurrency: int
    frontend: Frontend
    calls: int = 0
    """Those answered in this run."""
    is_incomplete: bool = False
    """Whether the server left a request unanswered."""
    warnings: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.chat.model)

    def answers(
        self, requests: Sequence[Request[Answer]], what: str, *, answered_before: bool = False
    ) -> list[Answer | None]:
        """One for each request. Only those without a usable stored reply are sent.

        To get nothing usable is an error, unless the teacher `answered_before`.
        """
        keys = [self.replies.key_of(request.prompt) for request in requests]
        by_key = dict(zip(keys, requests, strict=True))
        found = {key: self.stored(request) for key, request in by_key.items()}
        missing = [key for key, answer in found.items() if answer is None]
        unusable: list[Reply] = []

        def is_useless() -> bool:
            return not answered_before and all(answer is None for answer in found.values())

        def keep(key: str, reply: Reply) -> None:
            self.replies.save(key, reply.text)
            found[key] = self.stored(by_key[key])
            if found[key] is None:
                unusable.append(reply)
                if len(unusable) >= _UNUSABLE_AT_THE_START and is_useless():
                    raise self._nothing_usable(unusable)

        self._announce(what, len(missing), len(found) - len(missing))
        with self.frontend.progress("Asking the teacher", len(missing)) as advance:
            batch = Batch(lambda key: self.chat.ask(by_key[key].prompt), keep, advance)
            batch.run([(key, 1) for key in missing], self.concurrency)
        self.calls += batch.answered
        if missing and is_useless():
            raise batch.failures[0] if batch.failures else self._nothing_usable(unusable)
        self._note(batch.failures, unusable)
        return [found[key] for key in keys]

    def stored(self, request: Request[Answer]) -> Answer | None:
        text = self.replies.get(self.replies.key_of(request.prompt))
        return request.read(without_thinking(text)) if text else None

    def _announce(self, what: str, calls: int, stored: int) -> None:
        if stored:
            reused = count_of(stored, "answer")
            self.frontend.tell(f"Reusing {reused} from {self.replies.path}.")
        if calls:
            self.frontend.tell(
                f"Sending {what} to {self.name} at {self.chat.route}, in {count_of(calls, 'call')}."
            )

    def _nothing_usable(self, replies: Sequence[Reply]) -> UsageError:
        if all(reply.is_refusal for reply in replies):
            return UsageError(f"{self.name} declined every request; try another teacher")
        if any(reply.is_cut_off for reply in replies):
            return UsageError(
                f"{self.name}'s replies were cut off at a limit on tokens. {_CUT_OFF}"
            )
        return UsageError(
            f"nothing in {self.name}'s replies is the JSON that was asked for; "
            f"they are in {self.replies.path}. Try a stronger teacher"
        )

    def _note(self, failures: Sequence[NoAnswer], unusable: Sequence[Reply]) -> None:
        again = "Run this again to retry."
        refused = sum(reply.is_refusal for reply in unusable)
        if failures:
            self.is_incomplete = True
            self.warnings.append(f"For {count_of(len(failures), 'call')}, {failures[0]}. {again}")
        if refused:
            self.warnings.append(f"The teacher declined {count_of(refused, 'call')}. {again}")
        if cut_off := sum(reply.is_cut_off for reply in unusable):
            calls = count_of(cut_off, "call")
            self.warnings.append(f"For {calls}, a limit on tokens cut off the reply. {_CUT_OFF}.")
        if garbled := len(unusable) - refused - cut_off:
            self.warnings.append(f"Nothing usable came of {count_of(garbled, 'call')}. {again}")
