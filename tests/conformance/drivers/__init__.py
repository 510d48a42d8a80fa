"""One driver for each framework and provider. A new adapter adds its module here."""

from tests.conformance.drivers import (
    langchain,
    litellm,
    llama_index,
    openai_agents,
    pydantic_ai,
    sdks,
)

DRIVERS = [
    driver
    for module in (langchain, llama_index, openai_agents, pydantic_ai, litellm, sdks)
    for driver in module.DRIVERS
]
