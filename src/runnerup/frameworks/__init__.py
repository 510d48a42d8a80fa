"""One adapter a framework. None imports its framework before the application has."""

from runnerup.frameworks import langchain, litellm, llama_index, openai_agents, pydantic_ai, sdks

ADAPTERS = (
    langchain.ADAPTER,
    llama_index.ADAPTER,
    openai_agents.ADAPTER,
    pydantic_ai.ADAPTER,
    litellm.ADAPTER,
    sdks.OPENAI,
    sdks.ANTHROPIC,
)
