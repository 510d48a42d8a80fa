"""Which tools write. A tool does unless it is known to only read."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from runnerup.selection import Tool


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READING = _words(
    """analyse analyze browse calculate check compare compute count describe diff display estimate
    explain fetch find get grep inspect list locate look lookup peek preview query read
    recommend retrieve search see show suggest summarise summarize think translate view"""
)
# In a name, these may be what is written to, as in `void_check` or `list_delete`.
_ALSO_NOUNS = _words("check compute count display estimate list preview query read search view")
# A tool with no reading verb writes anyway. These only outrank one, as in `add_to_list`.
_WRITING = _words(
    """accept acquire activate add append apply approve archive assign attach book buy cancel change
    charge claim clear close commit confirm consume create deactivate decline delete deploy dequeue
    disable drop edit enable escalate exchange fix forward grant insert install invite kill link
    lock manage mark merge modify move notify overwrite pay place pop post publish purchase purge
    push put rebook refund register reject remove rename reorder replace reserve reset restart
    restore revoke save schedule send set share start stop store submit subscribe sync toggle
    transfer trigger unlock unsubscribe update upload upsert void withdraw write"""
)
_RUNNING = _words("call do eval evaluate exec execute invoke perform run")
_SAFE_TO_RUN = _words("arithmetic lookup math mathematical search select")
_JOINING = _words("and or then also")
_LEADS_TO_A_VERB = _words(
    """a allow an can function for helps it let of the this to tool use used useful when you need
    want should be"""
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
# Where more verbs stand: "List, create or select a tab", or "Gets a tab, creating it if need be".
_FURTHER_VERBS = re.compile(r"^\w+(?: ?[,/] ?\w+)+|(?<=[.,;] )\w+(?= (?:it|them)\b)")
_ADVERB = re.compile(r"\w{4,}ly")
# Reading verbs that do not read: checking in, listing for sale, getting a person, any SQL.
_MISLEADING_NAME = re.compile(
    r"\bcheck(s|ing)? (\w+ ){0,2}(in|out|off)\b|\bfor sale\b|\bhuman( help| agent|$)"
)
_MISLEADING_OPENING = re.compile(r"check (in|out|off)\b|query (?!.*\b(select|read only)).*sql\b")
# The frameworks' own wording. The name is no guide: `transfer_to_agent` may mean a person.
_HANDOFF = re.compile(
    r"Handoff to the .+ agent to handle the request"  # OpenAI Agents SDK
    r"|Handoff to the \S+ agent\.$"  # Microsoft Agent Framework
    r"|Ask agent '.+' for help"  # langgraph-supervisor and langgraph-swarm
    r"|Useful for handing off to another agent"  # LlamaIndex
    r"|Transfer the (question|query) to another agent"  # ADK
    r"|Transfer control to another agent in the swarm"  # Strands
    r"|Handoff to (?!(?i:user|human))\w+\.$"  # AutoGen, where "user" is a person
)
_DESCRIPTION_CHARACTERS = 600


def writes(tool: Tool) -> bool:
    if tool.read_only is not None:
        return not tool.read_only
    return not _only_reads(tool.name, tool.description[:_DESCRIPTION_CHARACTERS].strip())


def writes_among(tools: Iterable[Tool]) -> list[str]:
    return [tool.name for tool in tools if writes(tool)]


@lru_cache(maxsize=4096)
def _only_reads(name: str, description: str) -> bool:
    """One of the name and the description says that it reads, and neither says otherwise."""
    if _HANDOFF.match(description):
        return True
    sentences = [_split(sentence) for sentence in _SENTENCE_END.split(description)]
    named = _split(name)
    opening = [stem for stem in map(_stem, sentences[0]) if stem not in _LEADS_TO_A_VERB]
    if _MISLEADING_NAME.search(" ".join(named)) or _MISLEADING_OPENING.match(" ".join(opening)):
        return False
    further = map(_stem, _split(" ".join(_FURTHER_VERBS.findall(description))))
    if not _WRITING.isdisjoint(further) or any(map(_goes_on_to_write, (named, *sentences))):
        return False
    by_name = next((_reads(named[n:]) for n, word in enumerate(named) if _is_verb(word)), None)
    by_description = _reads(opening)
    if False in (by_name, by_description):
        return False
    return bool(by_description or (by_name and not _may_name_a_thing(named)))


def _may_name_a_thing(named: Sequence[str]) -> bool:
    """Whether the name's reading word may be no verb. Last in a name, "search" still is one."""
    verb = next(filter(_is_verb, named))
    is_last = len(named) > 1 and named[-1] == verb != "search"
    return verb in _ALSO_NOUNS and (is_last or named[-1] in _WRITING)


def _reads(phrase: Sequence[str]) -> bool | None:
    """By its first word. `None` if that is no verb that we know."""
    verb = phrase[0] if phrase else ""
    if verb in _RUNNING:  # What is run could be anything, unless the phrase says.
        return not _SAFE_TO_RUN.isdisjoint(phrase[1:4])
    return False if verb in _WRITING else verb in _READING or None


def _goes_on_to_write(phrase: Sequence[str]) -> bool:
    """As in `get_or_create` or "Finds it and cancels it", but not "Does not add or change"."""
    return any(
        word in _JOINING
        and _stem(following) in _WRITING
        and not (word == "or" and "not" in phrase[:position])
        for position, (word, following) in enumerate(pairwise(phrase))
    )


def _is_verb(word: str) -> bool:
    return word in _READING or word in _WRITING or word in _RUNNING


def _split(text: str) -> list[str]:
    """Without adverbs, which would hide the verb in "and automatically deletes"."""
    return [word.lower() for word in _WORD.findall(text) if not _ADVERB.fullmatch(word)]


def _stem(word: str) -> str:
    """The verb that we know, if any, of a form such as "searches" or "getting"."""
    root = word.removesuffix("ing")
    forms = (word.removesuffix("s"), word.removesuffix("es"), f"{word.removesuffix('ies')}y")
    stems = (word, *forms, *((root, f"{root}e", root[:-1]) if root != word else ()))
    return next((stem for stem in stems if _is_verb(stem) or stem in _LEADS_TO_A_VERB), word)
