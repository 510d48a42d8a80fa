"""Where a call that goes through litellm cannot be forced, whichever framework makes it."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.frameworks.common import harmless

# litellm's own keywords. Not its fallbacks, which would take a refusal for an outage before we saw
# it, nor a mocked reply, which would count as the model ignoring the choice.
HARMLESS = f"""{harmless.ANY_PROVIDER} {harmless.CONNECTION}
    _* litellm_* custom_llm_provider base_model deployment_id model_info specific_deployment
    retry_policy retry_strategy cooldown_time rpm tpm weight order max_parallel_requests tags
    *drop_params allowed_openai_params *callback* logger_fn verbose no-log *cost_per_* *budget*
    cache caching* preset_cache_key ttl cache_control_injection_points ssl_verify shared_session
    proxy_server_request secret_fields merge_reasoning_content_in_choices
"""
_CALLBACKS = ("callbacks", "success_callback", "_async_success_callback", "post_call_rules")


def allows_none(model: str, keywords: Mapping[str, Any]) -> bool:
    """Bedrock has no way to say "no tool"."""
    bare_ids = _setting("bedrock_converse_models") or ()
    return "bedrock" not in _route(model, keywords) and model not in bare_ids


def has_callbacks(keywords: Mapping[str, Any]) -> bool:
    """They would be shown a reply that is then discarded. A `Router`'s own only count calls."""
    given = (items(source(name)) for source in (keywords.get, _setting) for name in _CALLBACKS)
    # litellm 1.114 lists "cache" at any call to Gemini, whether or not there is a cache.
    found = (c for listed in given for c in listed if c != "cache" or _setting("cache"))
    modules = (str(get(callback, "__module__")) for callback in found)
    return not all(module.startswith(("litellm.router", "litellm._")) for module in modules)


def mishandles_a_refusal(model: str, keywords: Mapping[str, Any]) -> bool:
    route = _route(model, keywords)
    # An error makes litellm set its global `num_retries` to `None`, and it stays so.
    if _setting("model_fallbacks") or _setting("num_retries"):
        return True
    # A `Router` sends these streams' requests itself, after our call and before any chunk.
    is_routed_stream = get(keywords.get("metadata"), "model_group") and keywords.get("stream")
    return bool(is_routed_stream) and ("gemini" in route or "vertex_ai" in route)


def _route(model: str, keywords: Mapping[str, Any]) -> str:
    return f"{keywords.get('custom_llm_provider') or ''} {model}"


def _setting(name: str) -> Any:
    return get(sys.modules.get("litellm"), name)
