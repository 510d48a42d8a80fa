"""Its second and third arguments are the provider, and that provider's address."""

import sys

from huggingface_hub import AsyncInferenceClient
from pydantic_ai import Agent
from pydantic_ai.models.groq import GroqModel
from pydantic_ai.models.huggingface import HuggingFaceModel
from pydantic_ai.models.mistral import MistralModel
from pydantic_ai.providers.groq import GroqProvider
from pydantic_ai.providers.huggingface import HuggingFaceProvider
from pydantic_ai.providers.mistral import MistralProvider
from shop import buy, search

message, name, url = sys.argv[1:]
if name == "groq":
    model = GroqModel("llama-3.3", provider=GroqProvider(api_key="test", base_url=url))
elif name == "mistral":
    model = MistralModel("mistral-large", provider=MistralProvider(api_key="test", base_url=url))
else:
    client = AsyncInferenceClient(base_url=url, api_key="test")
    model = HuggingFaceModel(
        "llama", provider=HuggingFaceProvider(hf_client=client, api_key="test")
    )
print(Agent(model, tools=[search, buy]).run_sync(message).output)
