"""What a chat call's selection and its reviews both start from."""

from __future__ import annotations

from typing import NamedTuple

from opentelemetry.context import Context

from runnerup.runtime.adapter import ChatRequest
from runnerup.runtime.engine import Engine
from runnerup.runtime.recording.open_record import ReadReply
from runnerup.settings import Settings


class ChatCall(NamedTuple):
    engine: Engine
    settings: Settings
    framework: str
    request: ChatRequest
    session: object
    conversation: str
    parent: Context
    read_reply: ReadReply
