"""Replies that leave the user with nothing."""

from __future__ import annotations

import re

_ACTION = (
    r"(?:look|check|search|find|fetch|pull|retriev|verify|see\b|tak\w+ a look|get (?:that|th[eo]se"
    r"|it|your|the)\b|cancel|plac(?:e|ing)\b|order|book|buy|purchas|process|updat|proceed|call|use)"
)
_FILLER = r"(?:(?:now|just|first|quickly|go ahead and|try to|need to|have to) )*"
_PROMISE = re.compile(
    rf"\b(?:(?:i|we)(?:'ll| will|'m going to| am going to)|let me|allow me to) {_FILLER}{_ACTION}"
    rf"|(?:^|\bi'm |\bi am ){_FILLER}(?:checking|searching|fetching|looking (?:up|into|for|it))"
    r"|\b(?:one|just a|give me a) (?:moment|second|sec|minute)\b"
    r"|\b(?:hold on|hang on|please (?:wait|hold)|bear with me)\W*(?:$|while|a moment)"
)
_WAITS_FOR_THE_USER = re.compile(
    r"\?|\b(?:if|once|as soon as) you\b|\b(?:provide|confirm|tell me|send me|let me know)\b"
    r"|\b(?:give me|share|i need) (?:the|your)\b"
)
_SENTENCE_END = re.compile(r"(?<=[.!…])\s+|\n+")
_CALL_AS_TEXT = re.compile(r"<tool_call>|<function[=_]|\[TOOL_CALLS\]|<\|python_tag\|>")


def is_empty(reply: str) -> bool:
    return not reply.strip()


def is_unfinished(reply: str) -> bool:
    """Whether the agent's last words promise to act, or are a call that nothing ran.

    The promise must be in English, stand in the last sentence, and not wait on the user.
    """
    if _CALL_AS_TEXT.search(reply):
        return True
    text = reply.strip().lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    last_sentence = _SENTENCE_END.split(text)[-1]
    return bool(_PROMISE.search(last_sentence)) and not _WAITS_FOR_THE_USER.search(text)
