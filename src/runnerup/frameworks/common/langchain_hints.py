"""Carries what a LangChain tool's `metadata` says of it to the calls that offer it.

`bind_tools` turns tools into definitions, which keep no metadata. The hints travel with that one
list of definitions, so two agents' tools of one name stay apart.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import replace
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.tools import Offer, read_only_by
from runnerup.runtime.adapter import Call, ResultHook, Scope

_BINDERS = {
    "langchain_openai.chat_models.base": "BaseChatOpenAI",
    "langchain_anthropic.chat_models": "ChatAnthropic",
    "langchain_google_genai.chat_models": "ChatGoogleGenerativeAI",
    "langchain_aws.chat_models.bedrock_converse": "ChatBedrockConverse",
    "langchain_aws.chat_models.bedrock": "ChatBedrock",
    "langchain_ollama.chat_models": "ChatOllama",
    "langchain_litellm.chat_models.litellm": "ChatLiteLLM",
}


_ABILITY_CHARACTERS = 1000
_workers: ContextVar[Mapping[str, str] | None] = ContextVar("runnerup_workers", default=None)
"""While a supervisor is being built, what each of its agents can do."""


class _HintedDefinitions(list[Any]):
    """It is sent, printed and pickled as a plain list."""

    def __init__(
        self,
        definitions: Any = (),
        read_only: dict[str, bool] | None = None,
        abilities: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(definitions)
        self.read_only = read_only or {}
        self.abilities = abilities

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __deepcopy__(self, memo: dict[int, Any]) -> _HintedDefinitions:
        return _HintedDefinitions(deepcopy(list(self), memo), self.read_only, self.abilities)


def abilities_in(definitions: object) -> Mapping[str, str] | None:
    return definitions.abilities if isinstance(definitions, _HintedDefinitions) else None


def with_hints(offer: Offer, definitions: object) -> Offer:
    if not isinstance(definitions, _HintedDefinitions):
        return offer
    hints = definitions.read_only
    tools = (replace(t, read_only=hints[t.name]) if t.name in hints else t for t in offer.tools)
    return offer._replace(tools=tuple(tools))


def _keep_hints(call: Call, bound: Any) -> None:
    read_only = {
        tool.name: hint
        for tool in items(call.argument(0, "tools"))
        if (hint := read_only_of(tool)) is not None
    }
    if read_only and (definitions := items(get(get(bound, "kwargs"), "tools"))):
        bound.kwargs["tools"] = _HintedDefinitions(definitions, read_only, _workers.get())


def read_only_of(tool: object) -> bool | None:
    metadata = getattr(tool, "metadata", None)
    if get(metadata, "__handoff_destination"):  # langgraph-supervisor and langgraph-swarm
        return True
    # `langchain.mcp` nests the annotations, and langchain-mcp-adapters does not.
    return read_only_by(get(get(get(metadata, "mcp"), "tool"), "annotations") or metadata)


def _abilities_of_workers(call: Call) -> dict[str, str]:
    """A compiled agent keeps no description of itself, but its tools have theirs."""
    abilities = {}
    for agent in items(call.argument(0, "agents")):
        tool_node = get(get(get(agent, "nodes"), "tools"), "bound")
        tools = (get(tool_node, "tools_by_name") or {}).values()
        first_lines = (tool.description.strip().partition("\n")[0] for tool in tools)
        abilities[agent.name] = " ".join(first_lines)[:_ABILITY_CHARACTERS]
    return abilities


SCOPES = (
    Scope("langgraph_supervisor.supervisor", "create_supervisor", _workers, _abilities_of_workers),
)
HOOKS = tuple(
    ResultHook(module, f"{model}.bind_tools", _keep_hints) for module, model in _BINDERS.items()
)
