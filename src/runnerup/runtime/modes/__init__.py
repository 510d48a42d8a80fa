"""One strategy per mode: which requests to send, and whose reply the application gets.

Each is written once, as a coroutine. For a sync call its awaits block instead of suspending.
"""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from runnerup.runtime.adapter import ChatRequest
from runnerup.runtime.chat_models import ChatModel
from runnerup.runtime.exchange import Attempt, Exchange
from runnerup.runtime.modes.gate import can_gate, gate
from runnerup.runtime.modes.routing import can_reroute, replace_selection, skip_chat_call
from runnerup.runtime.modes.verify import can_verify, verify
from runnerup.selection import Point
from runnerup.settings import Settings
from runnerup.support.diagnostics import warn

_FIELD_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)


class Strategy(NamedTuple):
    suits_chat_model: Callable[[ChatRequest, ChatModel, Settings], bool]
    run: Callable[[Exchange], Awaitable[Attempt]]
    discards_replies: bool = False
    """It must then run below the framework, whose callbacks would show a discarded reply."""

    def can_act(self, request: ChatRequest, chat_model: ChatModel, settings: Settings) -> bool:
        unknown = next(iter(request.forcing.unknown_parts()), None) if request.forcing else None
        if unknown is None:
            return self.suits_chat_model(request, chat_model, settings)
        if settings.gating:
            # Whatever does not look like a field's name could be a user's text.
            part = f"`{unknown}`" if _FIELD_NAME.fullmatch(unknown) else "an unnamed field or block"
            message = (
                f"requests with {part} are only observed: forcing is not known to be safe there."
            )
            warn(message, message, once=True)
        return False


GATE = Strategy(can_gate, gate)
STRATEGIES: Mapping[str, Strategy] = {
    "gate": GATE,
    "force": GATE,
    "verify": Strategy(can_verify, verify, discards_replies=True),
}
"""For calls on which the mode may act. Every other call is sent as it is, and observed."""
_SKIP_CHAT_CALL = Strategy(can_reroute, skip_chat_call)
_REPLACE_SELECTION = Strategy(can_reroute, replace_selection)


def strategy_for(mode: str, request: ChatRequest) -> Strategy:
    """Observing records what a gate could have done."""
    strategy = STRATEGIES.get(mode, GATE)
    if request.place.point != Point.TOOL:
        needs_own_result = strategy.discards_replies or request.place.picks_several
        return _REPLACE_SELECTION if needs_own_result else _SKIP_CHAT_CALL
    return GATE if strategy.discards_replies and not request.can_redo else strategy
