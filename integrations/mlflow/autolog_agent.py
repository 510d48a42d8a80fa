"""The traced agents under MLflow's own autologging. The argument is the chat server's address."""

import sys

import mlflow

from tests.support import traced_agent

url = sys.argv[1]
mlflow.openai.autolog()
mlflow.anthropic.autolog()
mlflow.langchain.autolog()
traced_agent.openai_chat(url)
traced_agent.openai_responses(url)
traced_agent.langchain(url)
traced_agent.anthropic(url)
mlflow.flush_trace_async_logging()
