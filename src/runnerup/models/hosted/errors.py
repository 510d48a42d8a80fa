"""A failed request to a decision API, in words that say what to do about it."""

from collections.abc import Iterator
from contextlib import contextmanager

from runnerup.http.connections import HttpError
from runnerup.models.answers import invalid_reply, too_slow
from runnerup.selection import DecisionError

_CHECK_REQUEST = "check the name in RUNNERUP_MODEL, and that the server has this API"
_ADVICE = {
    400: f"{_CHECK_REQUEST}; Gemini also answers so to a bad API key",
    401: "check the API key (RUNNERUP_API_KEY is the only one sent to RUNNERUP_BASE_URL)",
    403: "check that the API key may use this model",
    404: "check the name in RUNNERUP_MODEL, that RUNNERUP_BASE_URL ends in a version such as /v1, "
    "and that the server has this API (Ollama has System One from 0.35)",
    407: "check the login in HTTPS_PROXY or HTTP_PROXY",
    422: _CHECK_REQUEST,
    429: "raise the account's rate limit, or lower RUNNERUP_SAMPLE_RATE and RUNNERUP_ROLLOUT",
}
_NOT_SENT = {
    "over_context": "the question does not fit Ollama's context; raise OLLAMA_CONTEXT_LENGTH",
    "proxy": "the proxy cannot reach the decision API; check HTTPS_PROXY and NO_PROXY",
    "proxy_address": "the proxy in the environment is not an http or https address; set "
    "HTTPS_PROXY to one, or list the decision API in NO_PROXY",
    "litellm": "litellm could not make the request; check the provider's credentials and packages",
    "tls": "no secure connection to the decision API; for a private CA, set SSL_CERT_FILE",
    "connection": "the connection to the decision API failed; check RUNNERUP_BASE_URL and the "
    "network",
}
_REPLIES = {
    "not_a_reply": "is not a chat model's message",
    "not_json": "is not JSON; check RUNNERUP_BASE_URL",
    "too_large": "is too large",
}


@contextmanager
def as_decision_errors() -> Iterator[None]:
    try:
        yield
    except HttpError as error:
        raise _explained(error) from None


def _explained(error: HttpError) -> DecisionError:
    cause = error.cause
    if cause in _NOT_SENT:
        return DecisionError(_NOT_SENT[cause], error_type=cause.removesuffix("_address"))
    if not cause.isdecimal():
        return too_slow() if cause == "timeout" else invalid_reply(_REPLIES[cause])
    problem = f"the decision API answered with status {cause}; {_advice(error)}"
    return DecisionError(problem, error_type=cause, retry_after=error.retry_after)


def _advice(error: HttpError) -> str:
    if error.is_unpaid:
        return "the account has run out of credit"
    if error.is_too_long:
        return "give the model a larger context"
    status = int(error.cause)
    otherwise = "check the provider's status" if status >= 500 else "check RUNNERUP_BASE_URL"
    return _ADVICE.get(status, otherwise)
