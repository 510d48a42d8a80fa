"""Where each framework runs a tool, which is where a doubted write is held."""

from runnerup.frameworks.holds import langchain, llama_index, openai_agents, pydantic_ai

HOLDERS = (langchain.HOLDER, llama_index.HOLDER, openai_agents.HOLDER, pydantic_ai.HOLDER)
