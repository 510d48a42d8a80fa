"""Bedrock's `Converse` and `ConverseStream`, in boto3 and aiobotocore.

Every call to AWS goes through the patched method, so the others must leave at the first test.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.providers import bedrock
from runnerup.formats.tools import Choice, read_tool_choice, read_tools
from runnerup.frameworks.common import forcing, harmless
from runnerup.frameworks.common.parents import llm_spans_parent
from runnerup.runtime.adapter import Adapter, Call, ChatRequest, PatchPoint, Shape
from runnerup.runtime.delivery.proxies import ClosingProxy, StreamObject
from runnerup.runtime.delivery.results import END, Delivery
from runnerup.selection import Step

_OPERATIONS = ("Converse", "ConverseStream")
_HARMLESS = harmless.Harmless(harmless.BEDROCK)


def _offers_tools(call: Call) -> object:
    is_chat = call.argument(0, "operation_name") in _OPERATIONS
    return is_chat and get(get(call.argument(1, "api_params"), "toolConfig"), "tools")


def _read_request(call: Call) -> ChatRequest | None:
    body = call.argument(1, "api_params")
    config = body["toolConfig"]
    choice = read_tool_choice(config.get("toolChoice"))
    offer = read_tools(config["tools"])
    request = ChatRequest(
        Step(bedrock.read_conversation(body), offer.tools, choice is Choice.SOME_TOOL),
        str(body.get("modelId") or ""),
        call.instance.meta.endpoint_url,
        is_fixed=choice is Choice.FIXED,
        parent=llm_spans_parent(),
        temperature=get(body.get("inferenceConfig"), "temperature"),
    )

    def with_choice(name: str | None) -> Call:
        forced = {**config, "toolChoice": forcing.BEDROCK.tool_choice(name)}
        return call.with_argument(1, "api_params", {**body, "toolConfig": forced})

    native = body.get("additionalModelRequestFields")  # In the model's own format.
    if offer.complete:
        thinking = {"thinking": get(native, "thinking", "reasoning_config", "reasoningConfig")}
        said = (*items(body.get("system")), *items(body.get("messages")))
        request.forcing = forcing.forcing_of(
            forcing.BEDROCK,
            request.chat_model,
            thinking,
            with_choice,
            _HARMLESS.check(dict(body), said),
        )
    return request


class _Events(StreamObject):
    """The response of `ConverseStream`. The application gets that dict, with its stream proxied."""

    def __init__(self, response: dict[str, Any]) -> None:
        self._response = response
        self._stream = stream = response["stream"]
        self._is_async = hasattr(stream.__class__, "__aiter__")
        super().__init__(aiter(stream) if self._is_async else iter(stream))

    def discard(self) -> None:
        self._stream.close()

    async def discard_async(self) -> None:
        self.discard()

    def _wrapped(self) -> Any:
        response, self._response = self._response, {}  # A cycle would keep the connection open.
        response["stream"] = (_AsyncEventStream if self._is_async else _EventStream)(self)
        return response


class _EventStream(ClosingProxy):
    """Like the original it is no iterator, and a second loop goes on where the first one left."""

    def __init__(self, events: _Events) -> None:
        super().__init__(events._stream, events.observer)
        self._self_events = events

    def __iter__(self) -> Iterator[Any]:
        while (event := self._self_events.pull()) is not END:
            yield event


class _AsyncEventStream(_EventStream):
    def __iter__(self) -> Any:
        return iter(self.__wrapped__)

    async def __aiter__(self) -> AsyncIterator[Any]:
        while (event := await self._self_events.pull_async()) is not END:
            yield event


def _delivery_of(response: Any) -> Delivery:
    return _Events(response) if get(response, "stream") else Delivery(response)


def _adapter(name: str, distribution: str, client: str, shape: Shape) -> Adapter:
    point = PatchPoint(
        f"{distribution}.client",
        f"{client}._make_api_call",
        shape,
        _offers_tools,
        _read_request,
        lambda call, item, reply: bedrock.read_reply(item, reply),
        _delivery_of,
        sends_request=True,
    )
    return Adapter(name, distribution, (point,))


BOTO3 = _adapter("boto3", "botocore", "BaseClient", Shape.FUNCTION)
AIOBOTOCORE = _adapter("aiobotocore", "aiobotocore", "AioBaseClient", Shape.COROUTINE)
