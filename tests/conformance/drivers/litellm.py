import os

from tests.conformance.drivers.base import Beside
from tests.conformance.drivers.sdks import ChatFormat, ResponsesFormat

# Otherwise litellm fetches these lists from GitHub.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"


class LiteLLM:
    framework = needs = "litellm"
    function = "completion"

    def __init__(self, url):
        import litellm

        litellm.suppress_debug_info = True
        self.options = {"api_base": url, "api_key": "test", "max_retries": 0}

    def send(self, *, prefix="", **keywords):
        import litellm

        return getattr(litellm, prefix + self.function)(**self.options, **keywords)

    def send_async(self, **keywords):
        return self.send(prefix="a", **keywords)


class LiteLLMOpenAI(LiteLLM, ChatFormat):
    """Goes through the `openai` SDK."""

    chat_model = "openai/gpt-4.1"
    styles = ("sync", "async_stream")


class LiteLLMAnthropic(LiteLLM, ChatFormat):
    chat_model = "anthropic/claude-haiku-4-5"
    styles = ("async",)


class LiteLLMGemini(LiteLLM, ChatFormat):
    """Sends a streamed request only when the first chunk is asked for."""

    chat_model = "gemini/gemini-2.5-flash"
    styles = ("stream", "async_stream")


class LiteLLMResponses(LiteLLM, ResponsesFormat):
    chat_model, function = "openai/gpt-4.1", "responses"
    styles = ("stream", "async")


class LiteLLMTraced(Beside, LiteLLMOpenAI):
    instrumentor = "litellm.LiteLLMInstrumentor"
    styles = ("stream", "async")


DRIVERS = [LiteLLMOpenAI, LiteLLMAnthropic, LiteLLMGemini, LiteLLMResponses, LiteLLMTraced]
