"""One strategy per mode: which requests to send, and whose reply the application gets.

Each is written once, as a coroutine. For a sync call its awaits block instead of suspending.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from runnerup.runtime.adapter import ChatRequest
from runnerup.runtime.chat_models import ChatModel
from runnerup.runtime.exchange import Attempt, Exchange
from runnerup.runtime.modes.gate import can_gate, gate
from runnerup.runtime.modes.verify import can_verify, verify
from runnerup.settings import Settings


class Strategy(NamedTuple):
    can_act: Callable[[ChatRequest, ChatModel, Settings], bool]
    run: Callable[[Exchange], Awaitable[Attempt]]
    discards_replies: bool = False
    """It must then run below the framework, whose callbacks would show a discarded reply."""


GATE = Strategy(can_gate, gate)
STRATEGIES: Mapping[str, Strategy] = {
    "gate": GATE,
    "force": GATE,
    "verify": Strategy(can_verify, verify, discards_replies=True),
}
"""For calls on which the mode may act. Every other call is sent as it is, and observed."""
