"""Ranks tools by the words that they share with the conversation, for providers with a limit."""

from __future__ import annotations

import math
import re
from collections import Counter
from functools import lru_cache

from runnerup.formats.fields import clip_middle
from runnerup.selection import Step

_RECENT_MESSAGES = 6
_CHARACTERS_READ = 2000
_STEM_LETTERS = 5
_NAME_WEIGHT = 2.0
_EARLIER_WEIGHT = 0.3
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
# Chinese, Japanese and Thai put no spaces between words, so each character counts as one.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]{{2,}}")


def ranked(step: Step) -> list[str]:
    """The tools' names, the likeliest first. Ties keep the caller's order."""
    recent = [message for message in step.messages if message.role != "system"][-_RECENT_MESSAGES:]
    said = {word: _EARLIER_WEIGHT for message in recent for word in _words(message.content)}
    said |= dict.fromkeys(_words(step.user_text), 1.0)
    described = {tool.name: _tool_words(tool.name, tool.description) for tool in step.tools}
    shared = {name: words.keys() & said.keys() for name, words in described.items()}
    holders = Counter(word for words in shared.values() for word in words)
    worth = {word: said[word] * math.log(1 + len(shared) / n) for word, n in holders.items()}
    used = {call.name for message in recent for call in message.tool_calls}

    def merit(name: str) -> tuple[bool, float]:
        # `fsum`, because a plain sum would depend on the order of a set, and so on the process.
        return name in used, math.fsum(worth[word] * described[name][word] for word in shared[name])

    return sorted(described, key=merit, reverse=True)


@lru_cache(maxsize=4096)
def _tool_words(name: str, description: str) -> dict[str, float]:
    return dict.fromkeys(_words(description), 1.0) | dict.fromkeys(_words(name), _NAME_WEIGHT)


def _words(text: str) -> set[str]:
    spaced = _CAMEL_HUMP.sub(" ", clip_middle(text, _CHARACTERS_READ)).casefold()
    return {word.removesuffix("s")[:_STEM_LETTERS] for word in _WORD.findall(spaced)}
