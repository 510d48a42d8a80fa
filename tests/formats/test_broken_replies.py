"""A reply that failed under status 200 says nothing of what the chat model chose."""

from runnerup.formats.providers import anthropic, chat_completions
from runnerup.formats.reply import Reply


def test_a_completion_that_ended_in_an_error():
    reply = Reply()
    choice = {"message": {"content": "Let me"}, "finish_reason": "error"}

    chat_completions.read_reply({"choices": [choice]}, reply)

    assert reply.message() is None


def test_a_stream_of_messages_that_ends_before_its_stop_reason():
    reply = Reply()
    text = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Let me"}}

    for event in ({"type": "message_start"}, text):
        anthropic.read_reply(event, reply)
    assert reply.message() is None

    anthropic.read_reply({"type": "message_delta"}, reply)
    assert reply.message().content == "Let me"
