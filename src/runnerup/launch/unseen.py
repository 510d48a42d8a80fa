"""Frameworks whose tool selections runnerup cannot see, and what their users can do."""

from typing import NamedTuple

_REPLAY = (
    "If your traces record its chat calls with their tools, `runnerup replay` can decide those."
)


class Unseen(NamedTuple):
    distribution: str
    module: str
    reason: str

    @property
    def explanation(self) -> str:
        return f"runnerup cannot see into {self.distribution}: {self.reason}. {_REPLAY}"


_OWN_CLIENT = "its client is covered only under a supported framework"
UNSEEN = (
    Unseen(
        "dspy",
        "dspy",
        "it has its own client, and describes tools in the prompt. In DSPy 3.5, set both "
        "dspy.LM(..., engine='litellm') and dspy.ChatAdapter(use_native_function_calling=True)",
    ),
    Unseen("claude-agent-sdk", "claude_agent_sdk", "a subprocess makes its requests"),
    Unseen("claude-code-sdk", "claude_code_sdk", "a subprocess makes its requests"),
    Unseen("cohere", "cohere", _OWN_CLIENT),
    Unseen("groq", "groq", _OWN_CLIENT),
    Unseen("mistralai", "mistralai", _OWN_CLIENT),
)
