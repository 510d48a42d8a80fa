"""One strategy per mode: which requests to send, and whose reply the application gets.

Each is written once, as a coroutine. For a sync call its awaits block instead of suspending.
"""

from collections.abc import Awaitable, Callable, Mapping

from runnerup.runtime.exchange import Attempt, Exchange
from runnerup.runtime.modes.gate import gate

Strategy = Callable[[Exchange], Awaitable[Attempt]]

STRATEGIES: Mapping[str, Strategy] = {"gate": gate, "force": gate}
"""For calls on which the mode may act. Every other call is sent as it is, and observed."""
