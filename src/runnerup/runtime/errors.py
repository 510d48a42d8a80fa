"""Whether an error from a forced call could be the fault of the force."""

import sys
import traceback
from collections.abc import Iterator

from runnerup.formats.fields import get, is_a

_CAUSES_SEARCHED = 5
_ABOUT_THE_ACCOUNT = (401, 402, 403, 429)
_CLIENTS = (
    *("llama_index", "pydantic_ai", "litellm", "httpx2", "httpcore2"),
    *("openai", "anthropic", "google", "botocore", "aiobotocore", "ollama"),
    *("httpx", "httpcore", "h11", "h2", "urllib3", "aiohttp", "requests", "websockets", "grpc"),
)
# Clients and applications both call these, so the frame above says whose error it is.
_NEUTRAL = sys.stdlib_module_names | {"pydantic", "pydantic_core", "anyio", "trio", "gevent"}


class BrokenReply(Exception):
    """A reply with status 200 that holds an error, nothing at all, or no JSON."""


def is_refusal(error: BaseException) -> bool:
    """Whether the provider or its client turned the request down as invalid."""
    is_check = is_a(error, "UserError") or isinstance(
        error, ValueError | TypeError | NotImplementedError
    )
    status = _status(error)
    if (status or is_check) and "tool_choice" in str(error):
        return True
    return _is_from_a_client(error) and (status in (400, 422) if status else is_check)


def may_be_a_refusal(error: BaseException) -> bool:
    """Also a server error or a broken connection: some servers refuse so, and some are down."""
    if any(isinstance(cause, BrokenReply) for cause in _causes(error)) or is_refusal(error):
        return True
    return _is_from_a_client(error) and _status(error) not in _ABOUT_THE_ACCOUNT


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_CAUSES_SEARCHED):
        if error is not None:
            yield error
            error = error.__cause__


def _status(error: BaseException) -> int | None:
    candidates = (
        code
        for cause in _causes(error)
        for code in (
            get(cause, "status_code"),
            get(cause, "code"),
            get(get(cause, "response"), "status_code"),
            get(get(get(cause, "response"), "ResponseMetadata"), "HTTPStatusCode"),
            get(get(cause, "payload"), "status"),  # The Agents SDK's WebSocket transport.
        )
    )
    return next((code for code in candidates if isinstance(code, int) and code >= 400), None)


def _is_from_a_client(error: BaseException) -> bool:
    """As opposed to the application's own code inside the call, such as a guardrail or a hook."""
    return all(_is_a_client(_raising_package(cause)) for cause in _causes(error))


def _is_a_client(package: str) -> bool:
    if package == "agents":  # The OpenAI Agents SDK, and a common name for an application's own.
        return "agents.models.openai_responses" in sys.modules
    return package in _CLIENTS or package.startswith("langchain_")


def _raising_package(error: BaseException) -> str:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    modules = [type(error).__module__, *(f.f_globals.get("__name__", "") for f in frames[::-1])]
    packages = (module.partition(".")[0] for module in modules)
    # A cause that was caught inside neutral code, as a timeout is, has no other frame.
    return next((package for package in packages if package not in _NEUTRAL), _CLIENTS[0])
