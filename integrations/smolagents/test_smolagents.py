from pathlib import Path

from integrations.support.environments import prepare
from tests.support.loopback import Response
from tests.support.programs import logged_spans
from tests.support.shop import MESSAGE
from tests.support.wires import wire_of


def search_then_answer(request):
    if len(request.json["messages"]) == 2:
        return wire_of(request).reply(request, "search")
    completion = wire_of(request).reply(request, "final_answer").body
    completion["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = (
        '{"answer": "One mug."}'
    )
    return Response(completion)


def test_an_unmodified_agent_is_observed_and_its_required_choice_kept(chat, decisions, tmp_path):
    chat.respond = search_then_answer
    environment = prepare("smolagents", "--editable", ".", "smolagents[openai]")

    done = environment.run(
        *("runnerup", "run", "python", Path(__file__).with_name("agent.py"), MESSAGE),
        HF_HUB_OFFLINE=1,
        HF_HUB_DISABLE_TELEMETRY=1,
        OPENAI_BASE_URL=chat.url,
        OPENAI_API_KEY="test",
        RUNNERUP_MODE="gate",
        RUNNERUP_MODEL="openai:gpt-6-luna",
        RUNNERUP_BASE_URL=decisions.url,
        RUNNERUP_TIMEOUT=20,
        RUNNERUP_LOG=tmp_path / "log",
    )

    assert (done.returncode, done.stdout) == (0, "One mug.\n"), done.stderr
    assert [request.json["tool_choice"] for request in chat.requests] == ["required"] * 2
    names = ("framework", "blocked_by", "choice", "called")
    assert [
        [span["attributes"][f"tool_selection.{name}"] for name in names]
        for span in logged_spans(tmp_path / "log")
    ] == [
        ["openai", "caller_choice", "buy", ["search"]],
        ["openai", "caller_choice", "buy", ["final_answer"]],
    ]
