"""One driver for each framework and provider. A new adapter adds its module here."""

from tests.conformance.drivers import langchain, llama_index

DRIVERS = [*langchain.DRIVERS, *llama_index.DRIVERS]
