"""The toy shop as a WSGI application: POST a message, and read the agent's reply.

With TOY_SHOP_WARM_UP set, it answers that message once while it is imported.
"""

import os
import sys
from wsgiref.simple_server import make_server

from examples.toy_shop.langchain_agent import answer

if warm_up := os.environ.get("TOY_SHOP_WARM_UP"):
    answer(warm_up)


def application(request, start_response):
    message = request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0)).decode()
    reply = answer(message) if message else "The shop is open."
    start_response("200 OK", [("Content-Type", "text/plain"), ("Worker", str(os.getpid()))])
    return [f"{reply}\n".encode()]


if __name__ == "__main__":
    make_server("127.0.0.1", int(sys.argv[1]), application).serve_forever()
