"""Whether a text is in English, the one language that the default encoder reads.

Released generations use `is_foreign`, so its answers must stay as they are.
"""

from __future__ import annotations

import re
from collections.abc import Set

FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about am an and any are as at be been but by can could did do does for from had has
        have how i if in is it its just like me my need of on or our please s should so some t than
        that the their them then there these they this to us want was we were what when where which
        who why will with would you your""",
    )
)

# The vocabulary holds these too, from foreign names and titles in English text.
_FOREIGN_WORDS = frozenset(
    re.findall(
        r"\w+",
        """el los las del una uno que por para con como es mi mis tu su donde hay gracias hola
        le les des une est je vous mon mes ma pour avec dans sont pas et du au merci bonjour
        der das ein eine einen ich ist sind nicht und mit mein meine wo wie sie bitte von zu den
        il di che sono mio per non vorrei dove um uma meu eu os da na
        het een ik mijn van wil jag att och det min jeg er nie jest na saya yang dan ini
        de la en un se""",
    )
)
_NEVER_JARGON = _FOREIGN_WORDS.difference(
    ("min", "del", "jest", "os", "per", "non", "ini", "su", "um")
).union(
    re.findall(
        r"\w+",
        """auch ihr wir kein keine noch mehr soll kann haben jetzt heute dem zum weg
        voor naar niet geen nog maar graag zet laat alsjeblieft moi les ou sur quel quels
        pra tem tudo qual alla della kirim dulu bir yok""",
    )
)
_AMBIGUOUS = frozenset(("a", "an", "am", "as", "do", "i", "in", "me", "on", "s", "so", "t", "was"))
_ENGLISH_WORDS = FUNCTION_WORDS - _AMBIGUOUS
_PLAIN_WORD = re.compile(r"(?<![^\s(¿¡\"'])[^\W\d_]+(?![\w@/]|[.\-]\w)")
_OTHER_SCRIPT = re.compile(r"[^\W\d_a-zA-Z\u00c0-\u024f\u1e00-\u1eff]")
_LATIN_WORD = re.compile(r"[a-zA-Z]+")
# How the words of other languages in this alphabet tend to end, and terms of art do not.
_INFLECTED = re.compile(r"\w{3}([aeiouz]|[ae]n|[aeiu]r|[ao]s|[eu]m|ung|cht|[ae]t)$")
_CHARACTERS_READ, _SHORTEST_PART = 400, 4


def is_foreign(text: str, vocabulary: Set[str]) -> bool:
    """A name, a code or an address alone counts as English."""
    text = text[:_CHARACTERS_READ]
    if not text.isascii() and len(_OTHER_SCRIPT.findall(text)) > len(_LATIN_WORD.findall(text)):
        return True
    found = [word for word in _PLAIN_WORD.findall(text) if len(word) > 2 or not word.isupper()]
    # After the first word, a capital marks a name.
    words = [word.lower() for word in found[:1]] + [word for word in found[1:] if word.islower()]
    english = sum(word in _ENGLISH_WORDS for word in words)
    marked = sum(word in _FOREIGN_WORDS or not word.isascii() for word in words)
    unknown = sum(word.isascii() and word not in vocabulary for word in words)
    # Jargon and slips of the finger are unknown words too, so those count for less.
    evidence = marked + unknown / 2
    return evidence >= max(1.5 if len(found) > 2 or not marked else 1, len(words) / 3, 2 * english)


def is_jargon(text: str, vocabulary: Set[str]) -> bool:
    """Whether all that looks foreign in a text is terms such as `oauth` and `webhook`."""
    text = text[:_CHARACTERS_READ].lower()
    words = _PLAIN_WORD.findall(text)
    if any(c.isalpha() and not c.isascii() for c in text) or not _NEVER_JARGON.isdisjoint(words):
        return False
    unknown = [word for word in words if word not in vocabulary]
    inflected = [w for w in unknown if _INFLECTED.search(w) and not _is_compound(w, vocabulary)]
    return len(inflected) < max(2, len(unknown) / 2)


def _is_compound(word: str, vocabulary: Set[str]) -> bool:
    cuts = range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1)
    return any(word[:cut] in vocabulary and word[cut:] in vocabulary for cut in cuts)
