"""See the tool that your agent almost called.

The names exported here are the whole Python API. Every submodule is private.
"""

from runnerup.api import decide, flush, instrument, override, uninstrument
from runnerup.instrumentor import RunnerupInstrumentor
from runnerup.selection import Decision, DecisionError, DecisionModel, Message, Review, Step, Tool
from runnerup.version import __version__

__all__ = [
    "Decision",
    "DecisionError",
    "DecisionModel",
    "Message",
    "Review",
    "RunnerupInstrumentor",
    "Step",
    "Tool",
    "__version__",
    "decide",
    "flush",
    "instrument",
    "override",
    "uninstrument",
]
