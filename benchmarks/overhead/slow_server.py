"""A decision API on loopback that answers after 250 ms, and takes little CPU to do it."""

import asyncio
import json
import re
from contextlib import suppress

_SECONDS = 0.25
_PROBABILITIES = [{"value": "tool_0", "probability": 0.95}]
_ANSWER = {"type": "choice", "choice": "tool_0", "probabilities": _PROBABILITIES}
_BODY = json.dumps({"answers": [_ANSWER]}).encode()


async def _answer(reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            await asyncio.sleep(_SECONDS)
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(_BODY), _BODY))


def serve(address):
    async def main():
        server = await asyncio.start_server(_answer, "127.0.0.1", 0, backlog=1024)
        address.put(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")
        await server.serve_forever()

    asyncio.run(main())
