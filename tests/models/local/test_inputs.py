"""What the model reads of the inputs that frameworks really send."""

import pytest

from runnerup.models.local.inputs import read_conversation, tool_text
from runnerup.selection import Message, Step, Tool, ToolCall

TOOLS = (Tool("track", "Track a parcel."),)
CREWAI_TASK = (
    "\nCurrent Task: Find my parcel\n\nThis is the expected criteria for your final answer: A "
    "sentence\nyou MUST return the actual complete content as the final answer, not a summary."
)
CREWAI_PROMPT = "Analyze the tool result. If requirements are met, provide the Final Answer."
CALLED = (Message("assistant", "", (ToolCall("track"),)), Message("tool", "In Leeds"))


def text_of(argument, required):
    schema = {"properties": {"parcel_id": argument}, "required": ["parcel_id"] * required}
    return tool_text(Tool("track", "Track a parcel.", schema))


@pytest.mark.parametrize(
    "argument",
    [
        {"anyOf": [{"type": "string"}, {"type": "null"}]},
        {"type": ["string", "null"]},
        {"type": "string", "nullable": True},
        {"type": "string", "default": "latest"},
    ],
)
def test_a_strict_schemas_optional_argument_reads_as_optional(argument):
    assert text_of(argument, required=True) == text_of({"type": "string"}, required=False)


def test_a_required_argument_does_not():
    assert text_of({"type": "string"}, required=True) != text_of({"type": "string"}, required=False)


def test_crewais_wrapping_is_not_read():
    wrapped = (Message("user", CREWAI_TASK), *CALLED, Message("user", CREWAI_PROMPT))
    plain = (Message("user", "Find my parcel"), *CALLED)
    described = "Tool Name: track\nTool Arguments: {}\nTool Description: Track a parcel."

    assert read_conversation(Step(wrapped, TOOLS)) == read_conversation(Step(plain, TOOLS))
    assert tool_text(Tool("track", described)) == tool_text(TOOLS[0])


def test_the_request_outlives_a_long_run_of_calls():
    step = Step((Message("user", "Find my parcel"), *CALLED * 100), TOOLS)

    assert read_conversation(step).slots.request.content == "Find my parcel"
