"""What a LangChain run's callbacks and metadata say of where a choice is made."""

from __future__ import annotations

from typing import Any

from runnerup.formats.fields import get

_PREBUILT_NODES = ("model", "agent", "tools")


def current_config(given: Any = None) -> Any:
    from langchain_core.runnables.config import ensure_config

    return ensure_config(given)


def thread_in(metadata: Any) -> object:
    return get(metadata, "session_id", "conversation_id", "thread_id")


def agent_in(metadata: Any) -> str:
    """The graph's node. All prebuilt agents have the same nodes, so there it is the agent."""
    node = str(get(metadata, "langgraph_node") or "")
    if node and node not in _PREBUILT_NODES:
        return node
    path = str(get(metadata, "langgraph_checkpoint_ns") or "").split("|")
    around = [part.partition(":")[0] for part in path[:-1] if ":" in part]
    holder = around[-1] if around and around[-1] not in _PREBUILT_NODES else node
    return str(get(metadata, "lc_agent_name") or holder)


def parent_span(callbacks: Any) -> Any:
    """Tracers that work through callbacks keep their spans by run, not in the current context."""
    run_id = getattr(callbacks, "parent_run_id", None)
    for handler in callbacks.handlers if run_id else ():
        package = type(handler).__module__
        if package.startswith("openinference.") and (span := handler.get_span(run_id)):
            return span
        if package.startswith("opentelemetry.") and (held := get(handler, "spans")):
            return get(held.get(run_id), "span")
    return None
