"""One adapter per framework. None imports its framework before the application has."""

from runnerup.frameworks import (
    bedrock,
    google_genai,
    langchain,
    litellm,
    llama_index,
    ollama,
    openai_agents,
    pydantic_ai,
    sdks,
)

ADAPTERS = (
    langchain.ADAPTER,
    llama_index.ADAPTER,
    openai_agents.ADAPTER,
    pydantic_ai.ADAPTER,
    litellm.ADAPTER,
    sdks.OPENAI,
    sdks.ANTHROPIC,
    google_genai.ADAPTER,
    bedrock.BOTO3,
    bedrock.AIOBOTOCORE,
    ollama.ADAPTER,
)
