"""A chat model's replies, kept so that a command resumes without paying twice."""

from typing import Any

from runnerup.models.chat.clients.common import Prompt
from runnerup.records.files.journal import Journal, resume_key
from runnerup.selection import UsageError
from runnerup.teaching.asking.chat import OfflineChat

VERSION = 1
_MARK = "runnerup_reply"
_ANY_SERVER = ""
"""0.2.0 did not store which server replied."""


class ReplyFile(Journal):
    """`OUTPUT.replies`. A reply holds for the same model, server and prompt."""

    def __init__(self, output: str, chat: OfflineChat) -> None:
        super().__init__(f"{output}.replies", _MARK, "a chat model's reply")
        self._chat = chat
        self.texts: dict[tuple[str, str], str] = {}
        """By key and server."""

    def load(self) -> None:
        self.texts = dict(self.read(_read_line))
        self.append([])  # Before anything is paid for, prove that the file can be written.

    def key_of(self, prompt: Prompt) -> str:
        options = [prompt.options] if prompt.options else []
        return resume_key(str(self._chat.model), prompt.instructions, prompt.content, *options)

    def get(self, key: str) -> str | None:
        return self.texts.get((key, self._chat.server), self.texts.get((key, _ANY_SERVER)))

    def save(self, key: str, text: str) -> None:
        self.append([{_MARK: VERSION, "key": key, "server": self._chat.server, "text": text}])
        self.texts[key, self._chat.server] = text


def _read_line(stored: dict[str, Any]) -> tuple[tuple[str, str], str]:
    if stored[_MARK] > VERSION:
        raise UsageError("these replies were stored by a newer runnerup; upgrade to read them")
    return (str(stored["key"]), str(stored.get("server", _ANY_SERVER))), str(stored["text"])
