"""Real servers on loopback, started for a test and stopped after it."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import urllib3

from tests.support.programs import environment

HOST = "127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def eventually(look, seconds=60):
    """The first true value that `look()` returns."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(0.2)
    return found


def request(method, url, **options):
    response = urllib3.request(method, url, timeout=60, retries=False, **options)
    assert response.status < 300, f"{response.status} from {url}: {response.data.decode()}"
    return response


@contextmanager
def serving(*command, ready_at, folder, **variables):
    """Runs `command` in `folder` and yields its process once the URL `ready_at` answers.

    The server's output goes to server.log in `folder`.
    """
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [str(part) for part in command],
            env=environment(**variables),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def is_ready():
        assert server.poll() is None, f"{command[0]} stopped:\n{log.read_text()}"
        with suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", ready_at, timeout=5, retries=False).status == 200

    try:
        eventually(is_ready, seconds=300)
        yield server
    finally:
        _stop(server)
    assert "runnerup: internal" not in log.read_text(), log.read_text()


def _stop(server):
    server.terminate()
    with suppress(subprocess.TimeoutExpired):
        server.wait(30)
    with suppress(ProcessLookupError):  # Its process group holds whatever it left behind.
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()
