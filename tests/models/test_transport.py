import itertools
import socket
import ssl
import time
from email.utils import formatdate

import pytest

from runnerup import DecisionError
from runnerup.http import connections
from runnerup.http.client import Endpoint, retry_after
from runnerup.models.hosted.errors import as_decision_errors
from tests.support.loopback import Raw, Response
from tests.support.programs import run
from tests.support.servers import DecisionServer, Tunnel


def post(server, seconds=20):
    with as_decision_errors():
        return Endpoint(server.url, {}).post({}, time.monotonic() + seconds)


@pytest.mark.parametrize(
    "start",
    [
        b"HTTP/1.1 200 ",
        b"HTTP/1.1 200 OK\r\nX-Slow: ",
        b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
    ],
    ids=["status", "header", "body", "chunk size"],
)
def test_a_drip_frees_its_thread_at_the_deadline(start, decisions):
    sent = itertools.count()
    drops = (b"0" for _ in itertools.takewhile(lambda n: n < 2000, sent) if not time.sleep(0.005))
    decisions.handler = lambda request: Raw(itertools.chain([start], drops))

    with pytest.raises(DecisionError) as raised:
        post(decisions, seconds=0.1)

    assert (raised.value.outcome, next(sent) < 2000) == ("timeout", True)


def test_a_connection_that_the_server_has_closed_is_not_used(decisions):
    decisions.handler = lambda request: Response({"n": len(decisions.requests)})
    accepted, accept = [], decisions._server.get_request
    decisions._server.get_request = lambda: accepted.append(accept()) or accepted[-1]
    post(decisions)

    accepted[0][0].shutdown(socket.SHUT_RDWR)

    assert post(decisions) == {"n": 2}


@pytest.mark.parametrize(
    ("status", "advice"),
    [
        (401, "API key"),
        (404, "RUNNERUP_MODEL.*the server has this API"),
        (429, "SAMPLE_RATE"),
        (307, "RUNNERUP_BASE_URL"),
    ],
)
def test_an_error_says_what_to_do_and_is_not_sent_again(status, advice, decisions):
    headers = {"Retry-After": "7", "Location": f"{decisions.url}/elsewhere"}
    decisions.handler = lambda request: Response({}, status, headers=headers)

    with pytest.raises(DecisionError, match=advice) as raised:
        post(decisions)

    assert (raised.value.retry_after, len(decisions.requests)) == (7, 1)


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """A server with a self-signed certificate, whose file is `pem`."""
    made = run(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "-", "-out", "-"),
    )
    server = DecisionServer()
    server.pem = tmp_path / "server.pem"
    server.pem.write_text(made.stdout)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server.pem)
    server._server.socket = context.wrap_socket(server._server.socket, server_side=True)
    server.url = server.url.replace("http", "https")
    server.handler = lambda request: Response({"secure": True})
    monkeypatch.setattr(connections, "_pool", connections._pool.__wrapped__)
    with server:
        yield server


@pytest.fixture
def tunnel(secure, monkeypatch):
    with Tunnel(secure) as proxy:
        monkeypatch.setenv("https_proxy", proxy.url.replace("//", "//me:p%40ss@"))
        monkeypatch.setenv("no_proxy", "")
        yield proxy


@pytest.mark.parametrize("route", ["secure", "tunnel"])
def test_tls_is_verified_and_keeps_the_deadline(route, secure, request, monkeypatch):
    request.getfixturevalue(route)
    with pytest.raises(DecisionError, match="SSL_CERT_FILE"):
        post(secure)
    monkeypatch.setenv("SSL_CERT_FILE", str(secure.pem))
    assert post(secure) == {"secure": True}
    secure.handler = lambda request: Response(iter(lambda: time.sleep(0.005) or b" ", None))
    with pytest.raises(DecisionError, match="in time"):
        post(secure, seconds=0.1)


def test_a_proxy_sees_no_key_and_the_provider_no_proxy_login(secure, tunnel, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(secure.pem))
    endpoint = Endpoint(secure.url, {"Authorization": "Bearer key"})

    for _ in range(2):
        endpoint.post({}, time.monotonic() + 20)

    (opening,) = tunnel.requests
    assert opening.headers["proxy-authorization"] == "Basic bWU6cEBzcw=="
    assert "authorization" not in opening.headers
    seen = [
        (r.headers["authorization"], "proxy-authorization" in r.headers) for r in secure.requests
    ]
    assert seen == [("Bearer key", False)] * 2


def test_a_proxy_that_turns_us_away_is_named(secure, tunnel):
    tunnel.refuses = True

    with pytest.raises(DecisionError, match="HTTPS_PROXY"):
        post(secure)

    assert not secure.requests


def test_certifi_stands_in_only_where_python_finds_no_roots(secure, tmp_path, monkeypatch):
    monkeypatch.setattr("certifi.where", lambda: secure.pem)
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda *_: None)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with pytest.raises(DecisionError, match="SSL_CERT_FILE"):
        post(secure)

    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "absent"))

    assert post(secure) == {"secure": True}


def test_a_wait_in_milliseconds_outranks_the_one_in_seconds(decisions):
    headers = {"retry-after-ms": "250", "Retry-After": "1"}
    decisions.handler = lambda request: Response({}, 429, headers=headers)

    with pytest.raises(DecisionError) as raised:
        post(decisions)

    assert raised.value.retry_after == 0.25


def test_retry_after_as_a_date():
    assert 100 < retry_after(formatdate(time.time() + 120, usegmt=True)) <= 120
    assert retry_after(formatdate(time.time() - 120, usegmt=True)) is None


@pytest.mark.parametrize("header", ["", "soon", "nan", "inf", "-3", "0", "1 Jan 99999999999 0:0"])
def test_a_retry_after_that_asks_for_no_wait(header):
    assert retry_after(header) is None
