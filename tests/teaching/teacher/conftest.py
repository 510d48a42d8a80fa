import pytest

from tests.support.chat_models import QuestionServer


@pytest.fixture
def teacher(cli, monkeypatch):
    """A server that the flags in `.flags` name as the teacher."""
    monkeypatch.setattr("runnerup.support.retrying._PAUSES", (0,))
    monkeypatch.delenv("TEACHER_API_KEY", raising=False)
    with QuestionServer() as server:
        server.flags = ("--teacher", "chat:wise", "--teacher-url", server.url)
        yield server
