"""Keeps the spans that exist only because of `runnerup run` out of the program's requests.

Libraries such as the anthropic SDK send the current span in a `traceparent` header. Without our
stand-in provider they would have none to send, or only one that came in with a request.
"""

from __future__ import annotations

from functools import cache
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.propagators.textmap import TextMapPropagator
from wrapt import register_post_import_hook

_by_id: WeakValueDictionary[int, trace.Span] = WeakValueDictionary()
_hidden: WeakKeyDictionary[trace.Span, trace.Span] = WeakKeyDictionary()
"""For each of the stand-in's spans, the one that would be current without it."""


def _without_stand_in(context: Context | None) -> trace.Span:
    current = trace.get_current_span(context)
    # By id, because instrumentors wrap their spans.
    ours = _by_id.get(current.get_span_context().span_id)
    return current if ours is None else _hidden[ours]


class _Propagator(TextMapPropagator):
    def __init__(self, inner: TextMapPropagator) -> None:
        self._inner = inner

    def extract(self, *args: Any, **kwargs: Any) -> Context:
        return self._inner.extract(*args, **kwargs)

    def inject(
        self, carrier: Any, context: Context | None = None, *args: Any, **kwargs: Any
    ) -> None:
        context = trace.set_span_in_context(_without_stand_in(context), context)
        self._inner.inject(carrier, context, *args, **kwargs)

    @property
    def fields(self) -> set[str]:
        return self._inner.fields


@cache
def _wrap_the_global_propagator() -> None:
    def wrap(module: Any) -> None:
        module.set_global_textmap(_Propagator(module.get_global_textmap()))

    register_post_import_hook(wrap, "opentelemetry.propagate")


def keep_out_of_requests(tracer: trace.Tracer) -> trace.Tracer:
    _wrap_the_global_propagator()
    start = tracer.start_span

    def start_span(name: str, context: Context | None = None, *args: Any, **kwargs: Any) -> Any:
        outer = _without_stand_in(context)
        span = start(name, context, *args, **kwargs)
        if span.get_span_context().span_id != outer.get_span_context().span_id:
            _hidden[span] = outer
            _by_id[span.get_span_context().span_id] = span
        return span

    tracer.start_span = start_span  # type: ignore[method-assign]
    return tracer
