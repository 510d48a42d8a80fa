import asyncio
from contextlib import contextmanager

import pytest
from opentelemetry.sdk.trace import TracerProvider

from tests.support.shop import MESSAGE

STYLES = ("sync", "async", "stream", "async_stream")


class Driver:
    """Makes one chat call that offers the shop's tools, through a real provider client.

    A subclass takes the chat server's URL, and defines `call`, `call_async`, `stream` and
    `stream_async`, each of a message (text, or `SECOND_STEP`) and a
    choice (`None`, "required" or a tool's name);
    `summarise`, which turns the result or the chunks into the called names and the text; and
    `structured`, which asks for structured output.
    """

    framework: str
    chat_model: str
    needs: str
    """A module without which this driver is skipped."""
    can_force = True
    """False where the provider has no `tool_choice`. Tests marked `forcing` say which they need."""
    can_force_none = True
    styles = STYLES
    """Fewer where the framework lacks some, or where its other drivers cover the rest."""

    @classmethod
    @contextmanager
    def opened(cls, url):
        pytest.importorskip(cls.needs)
        yield cls(url)

    def run(self, style="sync", *, message=MESSAGE, choice=None, first_chunk_only=False):
        if style.startswith("async"):
            received = asyncio.run(self.receive_async(style, message, choice, first_chunk_only))
        elif style == "sync":
            received = [self.call(message, choice)]
        else:
            received = []
            for chunk in self.stream(message, choice):
                received.append(chunk)
                if first_chunk_only:
                    break
        return self.summarise(received)

    async def receive_async(self, style, message=MESSAGE, choice=None, first_chunk_only=False):
        if style == "async":
            return [await self.call_async(message, choice)]
        received = []
        async for chunk in await self.stream_async(message, choice):
            received.append(chunk)
            if first_chunk_only:
                break
        return received


class AsyncOnly(Driver):
    """For a framework whose models have no sync form. The sync styles run a loop of their own."""

    styles = ("async", "async_stream")

    def call(self, message, choice):
        return asyncio.run(self.call_async(message, choice))

    def stream(self, message, choice):
        yield from asyncio.run(self.receive_async("async_stream", message, choice))


class Beside:
    """Mixed into a driver, runs it with its framework's OpenInference instrumentor switched on."""

    instrumentor: str
    """`module.Class`, within `openinference.instrumentation`."""

    @classmethod
    @contextmanager
    def opened(cls, url, provider=None):
        pytest.importorskip(cls.needs)
        with cls.tracing(provider or TracerProvider(shutdown_on_exit=False)):
            yield cls(url)

    @classmethod
    @contextmanager
    def tracing(cls, provider):
        module, name = cls.instrumentor.split(".")
        package = pytest.importorskip(f"openinference.instrumentation.{module}")
        instrumentor = getattr(package, name)()
        instrumentor.instrument(tracer_provider=provider, raise_exception_on_conflict=True)
        try:
            yield
        finally:
            instrumentor.uninstrument()
