"""What the last exchange does: agrees, declines, answers a question, says goodbye."""

from __future__ import annotations

import re
from typing import NamedTuple


def _cue(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives))


# All are matched against lower-case text.
_AGREES = _cue(
    r"^\W{0,3}(yes|yeah|yep|yup|sure|ok|okay|correct|right|exactly|absolutely|confirm(ed)?)\b",
    r"^\W{0,3}(perfect|great|fine|alright)\b",
    r"\b(go ahead|proceed|do it|please do|i confirm|sounds (good|great)|works for me|suits me)\b",
    r"\b(that|it|this|everything|details)('s| is| are| looks| seems)( all)? "
    r"(right|correct|fine|good|great|perfect|ok)",
    r"\b(that|it|this)( works|'ll work| will work)\b",
)
_DECLINES = _cue(r"^\W{0,3}(no|nope|nah|not|wait|never ?mind|sorry|don'?t|do not)\b")
_CLOSES = _cue(
    r"\b(thanks?|bye|goodbye|cheers|appreciate|nothing else)\b",
    r"\bthat('s| is| will be|'ll be) (all|it|everything)\b",
)
_QUESTION = _cue(r"\?", r"^\W{0,3}(what|where|when|which|who|how|is|are|do|does)\b")
_REQUEST = _cue(
    r"\b(i('d| would) (like|love)|i (also )?(want|need|wanna)|(can|could|would|will) you)\b",
    r"\b(please|looking for|find|search|show|check|get me|help me|look up)\b",
)
_ANOTHER = _cue(r"\b(else|other|another|different|instead|alternatives?|again)\b")
_COMPOSING = _cue(
    r"^\W{0,3}(please |can you )?(write|explain|describe|compose|imagine|translate|summari[sz]e|"
    r"rewrite|why|you are|pretend|define)\b"
)
_PLEASANTRY = re.compile(
    r"(\W*\b(hi|hello|hey|there|good|morning|afternoon|evening|night|day|thanks?|you|so|very|much|"
    r"a lot|ok|okay|bye|goodbye|cheers|great|how are|that's all|never ?mind)\b){0,8}\W*"
)
_PROPOSES = _cue(
    r"\b(confirm|proceed|go ahead|shall i|should i|(want|like) me to|to be (sure|clear))\b",
    r"\b(is|are) (that|this|these|it|everything)( all)? (correct|right|ok|okay)\b",
    r"\b(correct|right)\?",
)
_ASKS = _cue(
    r"\b(what|which|where|when|who|how (many|much|long))\b[^.!?]{0,200}\?",
    r"^(what|which|where|when|how (many|much|long))\b",
    r"\b(provide|tell me|let me know|specify|give me)\b",
)
_OFFERS_MORE = _cue(
    r"\b(anything|something|what) (else|more|further)\b",
    r"\b(further|more|other|additional) (help|assist|question)",
    r"\b(can|may) i (help|assist|do for)",
)
_FIGURE = re.compile(r"\d+")
_LONGEST_PLEASANTRY = 60


class Cues(NamedTuple):
    agrees: bool
    """The assistant proposed something, and the user said yes."""
    answers: bool
    """The assistant asked for details, and the user did not ask back."""
    declines: bool
    closes: bool
    wants_another: bool
    wants_prose: bool
    pleasantry: bool
    asks: bool
    requests: bool
    affirms: bool
    was_proposed: bool
    was_asked: bool
    was_reported: bool


def cues_of(user: str, assistant: str, *, reported: bool) -> Cues:
    """`reported` says that the assistant spoke just after a tool's result."""
    user, assistant = (text.lower().replace("\u2019", "'") for text in (user, assistant))
    asks, requests = bool(_QUESTION.search(user)), bool(_REQUEST.search(user))
    declines, affirms = bool(_DECLINES.match(user)), bool(_AGREES.search(user))
    # Figures that come from no result are most likely the user's own, read back to be checked.
    read_back = not reported and len(_FIGURE.findall(assistant)) > 1 and affirms
    was_proposed = read_back or bool(_PROPOSES.search(assistant))
    was_asked = bool(_ASKS.search(assistant)) and not _OFFERS_MORE.search(assistant)
    agrees = affirms and was_proposed and not declines
    return Cues(
        agrees=agrees,
        answers=was_asked and not was_proposed and not (asks and _QUESTION.match(user)),
        declines=declines and not requests,
        closes=bool(_CLOSES.search(user)) and not (requests or asks or agrees),
        wants_another=bool(_ANOTHER.search(user)),
        wants_prose=bool(_COMPOSING.match(user)),
        pleasantry=not agrees
        and len(user) < _LONGEST_PLEASANTRY
        and bool(_PLEASANTRY.fullmatch(user)),
        asks=asks,
        requests=requests,
        affirms=affirms,
        was_proposed=was_proposed,
        was_asked=was_asked,
        was_reported=reported,
    )
