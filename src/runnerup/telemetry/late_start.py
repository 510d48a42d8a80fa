"""Whether a span can be started later, on our own thread, with nobody able to tell.

Starting it is the largest single cost on the caller's thread. It must happen there if a sampler
may drop it, which saves the decision, or if a processor looks at spans as they start.
"""

from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import Tracer
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, DEFAULT_ON

_IGNORE_STARTS = (BatchSpanProcessor, SimpleSpanProcessor)


def can_start_late(tracer: Any, parent: trace.SpanContext) -> bool:
    if type(tracer) is not Tracer:
        return False
    for processor in getattr(tracer.span_processor, "_span_processors", [None]):
        if type(processor) not in _IGNORE_STARTS:
            return False
    if tracer.sampler is not DEFAULT_ON:
        return tracer.sampler is ALWAYS_ON
    return parent.trace_flags.sampled or not parent.is_valid
