"""`litellm:NAME`: whatever litellm reaches, with the credentials that litellm finds."""

from __future__ import annotations

import inspect
import time
import uuid
from datetime import datetime
from importlib import import_module
from typing import Any

from runnerup.formats.fields import get, is_a
from runnerup.http.addresses import hosted_by
from runnerup.http.client import UNPAID, wait_asked_for
from runnerup.http.connections import HttpError
from runnerup.models.chat.clients.common import Prompt, Reply
from runnerup.models.chat.clients.completions import LOGPROB_OPTIONS, read_completion, write_request
from runnerup.selection import DecisionError, Step
from runnerup.settings import without_secrets

_HOSTS = {"bedrock": "aws", "vertex_ai": "google", "gemini": "google", "ollama_chat": "ollama"}
_NO_KEY = "none"


class Litellm:
    def __init__(self, name: str, root: str | None, key: str | None, key_setting: str) -> None:
        try:
            litellm: Any = import_module("litellm")
        except ImportError:
            missing = "a litellm: model needs that package; run `pip install litellm`"
            raise DecisionError(missing, error_type="model_not_found") from None
        # Else each error prints a banner on standard output. litellm's `Router` sets this too.
        litellm.suppress_debug_info = True
        self._litellm = litellm
        self._logging = import_module("litellm.litellm_core_utils.litellm_logging").Logging
        try:
            model, provider, _, found_root = litellm.get_llm_provider(name)
            supported = litellm.get_supported_openai_params(model, provider) or ()
        except Exception:
            unknown = f"litellm knows no provider for {name}; write litellm:PROVIDER/MODEL"
            raise DecisionError(unknown, error_type="model_not_found") from None
        self._name, self._key = name, key
        self._fixed = {
            "api_base": root,
            # Given no key, litellm would send the provider's own to this other address.
            "api_key": key or (_NO_KEY if root else None),
            "max_retries": 0,
            "num_retries": 0,
            "caching": False,
            "no-log": True,  # The application's callbacks are for the application's calls.
        }
        address = root or found_root
        self.provider = hosted_by(address) if address else _HOSTS.get(provider, provider)
        self.logprob_options = LOGPROB_OPTIONS if "logprobs" in supported else ()

    def complete(self, prompt: Prompt | Step, deadline: float) -> Reply:
        if (seconds := deadline - time.monotonic()) <= 0:
            raise HttpError("timeout")
        request = write_request(self._name, prompt)
        try:
            # litellm 1.x's decorator would apply the application's rules and retries to this call,
            # and after a failure it resets `litellm.num_retries` for everyone.
            completion = inspect.unwrap(self._litellm.completion)(
                **request, **self._fixed, timeout=seconds, litellm_logging_obj=self._silent(request)
            )
        except Exception as error:
            raise _as_http_error(error) from None
        return read_completion(completion, self._key)

    def _silent(self, request: dict[str, Any]) -> Any:
        """litellm 1.x runs the callbacks before and after a request in spite of `no-log`."""
        logging = self._logging(
            model=self._name,
            messages=request["messages"],
            stream=False,
            call_type="completion",
            start_time=datetime.now(),
            litellm_call_id=str(uuid.uuid4()),
            function_id="",
        )
        logging.pre_call = logging.post_call = lambda *_, **__: None
        return logging


connect = Litellm


def route(name: str, root: str | None) -> str:
    return f"{without_secrets(root) if root else 'its provider'}, through litellm"


def _as_http_error(error: Exception) -> HttpError:
    """litellm's message may quote the request, so only its meaning is kept."""
    if is_a(error, "Timeout"):
        return HttpError("timeout")
    status = getattr(error, "status_code", None)
    if _never_connected(error):
        return HttpError("connection")
    if not isinstance(status, int) or type(error).__name__ == "APIConnectionError":
        return HttpError("litellm")  # Its catch-all, as for missing credentials or packages.
    headers = get(error, "litellm_response_headers") or get(get(error, "response"), "headers")
    return HttpError(
        str(status),
        wait_asked_for(headers or {}),
        is_too_long=is_a(error, "ContextWindowExceededError"),
        is_unpaid=bool(UNPAID.search(str(error))),
    )


def _never_connected(error: BaseException | None) -> bool:
    """litellm 1.x reports a failed connection as status 500."""
    while error and not (is_a(error, "ConnectError") or isinstance(error, ConnectionError)):
        error = error.__context__
    return error is not None
