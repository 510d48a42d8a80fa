"""One driver for each framework and provider. A new adapter adds its module here."""

from tests.conformance.drivers import (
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

_FRAMEWORKS = (langchain, llama_index, openai_agents, pydantic_ai, litellm)
_SDKS = (sdks, google_genai, bedrock, ollama)
DRIVERS = [driver for module in (*_FRAMEWORKS, *_SDKS) for driver in module.DRIVERS]
