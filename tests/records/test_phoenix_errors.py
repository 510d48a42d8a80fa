"""What Phoenix's client raises, other than httpx's errors, is one clear line too."""

import pytest

from runnerup.records.labels.reading import Label
from runnerup.records.traces.phoenix import Phoenix
from runnerup.selection import UsageError
from runnerup.trials.experiment.datasets import read_dataset, upload_cases
from runnerup.trials.experiment.plan import cases_of
from tests.support.loopback import LoopbackServer, Response

pytest.importorskip("phoenix.client")

CASES = cases_of([Label(message="Buy a mug", expected="buy", place="line 1")])


@pytest.fixture
def server(monkeypatch):
    with LoopbackServer() as server:
        monkeypatch.setenv("PHOENIX_ENDPOINT", server.url)
        yield server


def test_a_web_page_in_place_of_the_api(server):
    server.respond = lambda _: Response(b"<html>", content_type="text/html")

    with pytest.raises(UsageError, match="is not Phoenix"):
        read_dataset(Phoenix(), "cases")
    with pytest.raises(UsageError, match="is not Phoenix"):
        upload_cases(Phoenix(), "cases.csv", CASES)


@pytest.mark.parametrize(("status", "cause"), [(403, "PHOENIX_API_KEY"), (507, "Disk full")])
def test_a_refused_upload(server, status, cause):
    refusal = Response({"detail": "Disk full"}, status)
    server.respond = lambda request: refusal if request.body else Response({"data": []})

    with pytest.raises(UsageError, match=f"status {status}.*{cause}"):
        upload_cases(Phoenix(), "cases.csv", CASES)
