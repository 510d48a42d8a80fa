"""The chat model that writes cases and labels. Ask it inside `with teacher.replies`."""

from __future__ import annotations

from collections import Counter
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
from runnerup.teaching.asking.chat import OfflineChat, chat_model_named
from runnerup.teaching.asking.replies import ReplyFile

Answer = TypeVar("Answer")

_UNUSABLE_AT_THE_START = 20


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
        unusable: list[str] = []
        cut_short: list[str] = []

        def is_useless() -> bool:
            return not answered_before and all(answer is None for answer in found.values())

        def keep(key: str, reply: Reply) -> None:
            self.replies.save(key, reply.text)
            found[key] = self.stored(by_key[key])
            if found[key] is None:
                unusable.append(self._fault_of(reply))
                if len(unusable) >= _UNUSABLE_AT_THE_START and is_useless():
                    raise UsageError(unusable[0])
            elif reply.is_cut_off:
                cut_short.append(key)

        if reused := len(found) - len(missing):
            self.frontend.tell(f"Reusing {count_of(reused, 'answer')} from {self.replies.path}.")
        if missing:
            self.frontend.tell(self.chat.notice(what, [by_key[key].prompt for key in missing]))
        with self.frontend.progress("Asking the teacher", len(missing)) as advance:
            batch = Batch(lambda key: self.chat.ask(by_key[key].prompt), keep, advance)
            batch.run([(key, 1) for key in missing], self.concurrency)
        self.calls += batch.answered
        problems = Counter([*map(str, batch.failures), *unusable])
        if missing and is_useless():
            raise UsageError(problems.most_common()[0][0])
        self.is_incomplete = bool(batch.failures)
        self.warnings += [
            f"For {count_of(calls, 'call')}, {problem}. Run this again to retry."
            for problem, calls in problems.items()
        ]
        if cut_short:
            answers = count_of(len(cut_short), "answer")
            self.warnings.append(f"A limit on tokens cut off {answers}; what was whole is used.")
        return [found[key] for key in keys]

    def stored(self, request: Request[Answer]) -> Answer | None:
        text = self.replies.get(self.replies.key_of(request.prompt))
        return request.read(without_thinking(text)) if text else None

    def _fault_of(self, reply: Reply) -> str:
        if reply.is_refusal:
            return f"{self.name} declined to answer"
        if reply.is_cut_off:
            remedy = "use a teacher that thinks less, or a server with a higher limit"
            return f"{self.name}'s reply was cut off at a limit on tokens; {remedy}"
        return (
            f"{self.name}'s reply is not the JSON that was asked for; see {self.replies.path}, "
            "and try a stronger teacher"
        )
