"""One adapter a framework. None imports its framework before the application has."""

from runnerup.frameworks import langchain, llama_index

ADAPTERS = (langchain.ADAPTER, llama_index.ADAPTER)
