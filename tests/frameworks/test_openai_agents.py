"""Whole runs of the OpenAI Agents SDK."""

import asyncio

import pytest

from runnerup.runtime.errors import is_refusal
from tests.conformance.drivers.langchain import Query
from tests.conformance.drivers.openai_agents import AgentsChat, AgentsResponses
from tests.support.shop import MESSAGE
from tests.support.wires import FREE

agents = pytest.importorskip("agents")


@pytest.fixture
def shop(chat):
    return AgentsResponses(chat.url)


def run(agent, *, streamed=False, **options):
    async def main():
        if not streamed:
            return await agents.Runner.run(agent, MESSAGE, **options)
        result = agents.Runner.run_streamed(agent, MESSAGE, **options)
        async for _ in result.stream_events():
            pass
        return result

    return asyncio.run(main())


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("driver", [AgentsResponses, AgentsChat])
def test_a_run_is_forced_once_and_then_answers(driver, streamed, chat, traced):
    agent = driver(chat.url).agent(name="clerk", instructions="Be brief.")
    traced.start(mode="gate", gate_steps="all")

    assert run(agent, streamed=streamed).final_output == "Happy to help."

    assert (chat.choices, agent.model_settings.tool_choice) == (["buy", FREE], None)
    assert traced.values("outcome") == ["forced", "already_called"]
    assert traced.values("step") == [0, 1]
    assert traced.values("agent") == ["clerk", "clerk"]
    assert traced.values("called") == [("buy",), ("(none)",)]


def test_a_handoff_is_an_option_and_can_be_forced(shop, decisions, traced):
    billing = shop.agent(name="billing", tools=[])
    decisions.answer({"transfer_to_billing": 0.9}, confidence=0.88)
    traced.start(mode="gate")

    assert run(shop.agent(handoffs=[billing])).last_agent is billing

    selection = traced.only()
    assert (selection["called"], len(selection["options"])) == (("transfer_to_billing",), 5)


def test_the_runners_own_reset_of_tool_choice_still_works(shop, chat, traced):
    settings = agents.ModelSettings(tool_choice="check_orders")
    traced.start(mode="gate")

    assert run(shop.agent(model_settings=settings)).final_output == "Happy to help."

    assert (chat.choices, traced.values("blocked_by")) == (["check_orders", FREE], ["later_step"])


@pytest.mark.parametrize("streamed", [False, True])
def test_an_agent_run_by_a_tool_gets_its_own_decisions(shop, chat, traced, streamed):
    @agents.function_tool
    async def buy(query: str) -> str:
        """Have the buyer place the order."""
        return (await agents.Runner.run(shop.agent(), query)).final_output

    traced.start(mode="gate")

    run(shop.agent(tools=[buy]), streamed=streamed)

    assert chat.choices == ["buy", "buy", FREE, FREE]
    assert traced.values("step") == [0, 0, 1, 1]


def test_a_typed_output_still_arrives(shop, chat, traced):
    traced.start(mode="gate")

    assert run(shop.agent(output_type=Query)).final_output == Query(query="mug")

    assert chat.choices == ["buy", FREE]


def test_hosted_tools_and_history_on_the_server_are_only_observed(shop, chat, traced):
    traced.start(mode="force", gate_steps="all")

    run(shop.agent(tools=[*shop.tools, agents.WebSearchTool()]))
    run(shop.agent(), conversation_id="conv_1")

    assert (chat.choices, traced.values("blocked_by")) == ([FREE] * 4, ["unsupported"] * 4)
    assert traced.values("step") == [0, 1, 0, 1]
    assert len(set(traced.values("conversation")[2:])) == 1


def test_a_background_response_is_only_observed(shop, chat, traced):
    settings = agents.ModelSettings(extra_args={"background": True})
    traced.start(mode="gate")

    run(shop.agent(model_settings=settings), streamed=True)

    assert (chat.choices, traced.values("blocked_by")[0]) == ([FREE, FREE], "unsupported")


@pytest.mark.parametrize("streamed", [False, True])
def test_through_litellm_and_the_openai_sdk_each_request_has_one_span(shop, chat, traced, streamed):
    litellm_model = pytest.importorskip("agents.extensions.models.litellm_model")
    model = litellm_model.LitellmModel("openai/gpt-4.1", chat.url, "test")
    traced.start(mode="gate")

    run(shop.agent(model=model), streamed=streamed)

    assert (chat.choices, traced.values("framework")) == (["buy", FREE], ["openai_agents"] * 2)
    assert traced.values("called") == [("buy",), ("(none)",)]


@pytest.mark.parametrize(
    ("name", "value"), [("model_fallbacks", ["openai/spare"]), ("num_retries", 2)]
)
def test_a_refusal_cannot_set_off_or_clear_a_global_of_litellm(
    shop, chat, traced, monkeypatch, name, value
):
    litellm = pytest.importorskip("litellm")
    from agents.extensions.models.litellm_model import LitellmModel

    monkeypatch.setattr(litellm, name, value)
    chat.refuses_forcing_with = 400
    traced.start(mode="gate")

    run(shop.agent(model=LitellmModel("openai/gpt-4.1", chat.url, "test")))

    assert (chat.choices, getattr(litellm, name)) == ([FREE, FREE], value)


def test_a_session_that_drops_a_repeated_call_id_does_not_make_the_gate_loop(shop, chat, traced):
    session = agents.SQLiteSession("customer")
    traced.start(mode="gate")

    replies = [run(shop.agent(), session=session).final_output for _ in range(2)]
    session.close()

    assert (replies, chat.choices.count("buy")) == (["Happy to help."] * 2, 2)


@pytest.mark.parametrize("reminders", [["user"], ["user", "user"], ["user", "developer"]])
def test_a_reminder_added_to_each_request_does_not_make_the_gate_loop(
    shop, chat, traced, reminders
):
    def remind(data):
        data.model_data.input += [{"role": role, "content": "Be brief."} for role in reminders]
        return data.model_data

    traced.start(mode="gate")

    # The stand-in answers any user with a call, so the runner has to end the run.
    with pytest.raises(agents.AgentsException):
        run(shop.agent(), max_turns=2, run_config=agents.RunConfig(call_model_input_filter=remind))

    assert (chat.choices, traced.values("outcome")) == (["buy", FREE], ["forced", "blocked"])


def test_its_own_check_is_a_refusal_and_its_other_errors_are_not():
    assert is_refusal(agents.UserError("This model takes no tool_choice"))
    assert not is_refusal(agents.ModelBehaviorError("No reply"))


@pytest.mark.parametrize(("status", "refused"), [(400, True), (429, False), (500, False)])
def test_the_status_in_a_websockets_error_is_read(status, refused):
    from agents.models.openai_responses import ResponsesWebSocketError

    event = {"type": "error", "status": status, "error": {"code": "invalid", "message": "No"}}

    assert is_refusal(ResponsesWebSocketError(event)) is refused
