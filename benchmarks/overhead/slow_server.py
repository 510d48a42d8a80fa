"""A decision API on loopback that answers after a pause, and takes little CPU to do it."""

import asyncio
import json
import multiprocessing
import re
from contextlib import contextmanager, suppress
from functools import partial

_PROBABILITIES = [{"value": "tool_0", "probability": 0.95}]
_ANSWER = {"type": "choice", "choice": "tool_0", "probabilities": _PROBABILITIES}
_BODY = json.dumps({"answers": [_ANSWER]}).encode()


async def _answer(seconds, reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            await asyncio.sleep(seconds)
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(_BODY), _BODY))


def _serve(address, seconds):
    async def main():
        server = await asyncio.start_server(partial(_answer, seconds), "127.0.0.1", 0, backlog=1024)
        address.put(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")
        await server.serve_forever()

    asyncio.run(main())


@contextmanager
def running(seconds):
    """In a process of its own. Gives the settings that make it the decision model."""
    processes = multiprocessing.get_context("spawn")
    address = processes.SimpleQueue()
    server = processes.Process(target=_serve, args=(address, seconds), daemon=True)
    server.start()
    try:
        yield {"model": "openai:gpt-6-luna", "base_url": address.get()}
    finally:
        server.terminate()
