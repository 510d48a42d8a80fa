import pytest

from runnerup.runtime.refusals import is_refusal


@pytest.mark.parametrize("package", ["agents", "pydantic_ai"])
def test_a_frameworks_own_check_is_a_refusal_and_its_other_errors_are_not(package):
    errors = pytest.importorskip(f"{package}.exceptions")
    other = errors.ModelBehaviorError if package == "agents" else errors.UnexpectedModelBehavior

    assert is_refusal(errors.UserError("This model takes no tool_choice"))
    assert not is_refusal(other("No reply"))


@pytest.mark.parametrize(("status", "refused"), [(400, True), (429, False), (500, False)])
def test_the_status_in_a_websockets_error_is_read(status, refused):
    responses = pytest.importorskip("agents.models.openai_responses")
    event = {"type": "error", "status": status, "error": {"code": "invalid", "message": "No"}}

    assert is_refusal(responses.ResponsesWebSocketError(event)) is refused
