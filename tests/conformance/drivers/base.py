import asyncio

from tests.support.shop import MESSAGE

STYLES = ("sync", "async", "stream", "async_stream")


class Driver:
    """Makes one chat call that offers the shop's tools, through a real provider client.

    A subclass takes the chat server's URL, and defines `call`, `call_async`, `stream` and
    `stream_async`, each of a message and a choice (`None`, "required" or a tool's name);
    `summarise`, which turns the result or the chunks into the called names and the text; and
    `structured`, which asks for structured output.
    """

    framework: str
    chat_model: str
    needs: str
    """A module without which this driver is skipped."""
    can_force_none = True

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
