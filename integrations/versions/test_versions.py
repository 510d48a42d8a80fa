"""The suite on the oldest versions that pyproject.toml allows, and on another Python.

`make test` covers Python 3.11 with the newest versions that can be installed together.
"""

import subprocess
import tomllib
from dataclasses import dataclass
from itertools import chain

import pytest
from packaging.requirements import Requirement

from integrations.support.environments import prepare
from integrations.versions.pythons import find_python
from tests.conformance.drivers import DRIVERS
from tests.support.programs import ROOT, environment

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
ALWAYS = ("--editable", ".[otlp,phoenix,prices]", "pytest", "pytest-xdist", "hypothesis")


def pinned_to_floors(requirements):
    floors = {}
    for requirement in map(Requirement, requirements):
        (floor,) = requirement.specifier
        assert floor.operator == ">=", f"{requirement} must have a floor and nothing else"
        floors[requirement.name] = f"{requirement.name}=={floor.version}"
    return floors


OLDEST = pinned_to_floors(chain(PYPROJECT["project"]["dependencies"], *EXTRAS.values()))
# Their oldest versions need newer provider clients than the other frameworks' oldest take.
AGENT_FRAMEWORKS = ("openai-agents", "pydantic-ai-slim", "litellm")
_CUT_OFF = "conformance/test_called.py::test_a_reply_that_is_cut_off_before_any_content"
HIDDEN_BY_THE_OLDEST_AGENTS = (
    # They drop the reason why a reply ended, so an empty one is recorded as "no tool".
    f"{_CUT_OFF}[AgentsResponses-async]",
    f"{_CUT_OFF}[AgentsChat-",
    f"{_CUT_OFF}[PydanticAIResponses-async_stream]",
    # This Pydantic AI does not say that an enqueued message is part of the run.
    "frameworks/test_pydantic_ai.py::test_a_message_enqueued_during_a_run",
    # This litellm lists Claude's built-in calls, reports Anthropic's 403 as a server error, and
    # ends a stream whose connection broke as if it were whole.
    "conformance/test_called.py::test_a_built_in_call_is_named[LiteLLMAnthropic",
    "conformance/test_conformance.py::"
    "test_the_hosts_exception_is_unchanged[LiteLLMAnthropic-async-gate-403]",
    "conformance/test_verify.py::"
    "test_the_first_reply_stands_whichever_way_the_second_fails[LiteLLMOpenAI-async_stream]",
    "conformance/test_failed_force.py::"
    "test_forced_streams_that_keep_breaking_off_pause_the_forcing[LiteLLMOpenAI-async_stream]",
)


@dataclass(frozen=True)
class Setup:
    python: str
    requirements: tuple[str, ...]
    drivers: tuple[str, ...]
    """The modules, as drivers name them in `needs`, that this environment must hold."""
    tests: tuple[str, ...] = ()
    """pytest's arguments for what runs besides the conformance suite."""


SETUPS = {
    "oldest": Setup(
        "3.11",
        (
            *(pin for name, pin in OLDEST.items() if name not in AGENT_FRAMEWORKS),
            *("langchain==1.0.0", "langchain-openai==1.0.0", "langchain-anthropic==1.0.0"),
            *("langchain-aws==1.0.0", "llama-index-llms-openai==0.6.4"),
            *("langgraph==1.0.0", "langgraph-prebuilt==1.0.0", "langgraph-checkpoint<3"),
            *("openinference-instrumentation-langchain", "scipy", "uv"),
        ),
        drivers=(
            *("langchain_openai", "langchain_anthropic", "langchain_aws"),
            *("llama_index.llms.openai", "openai", "anthropic"),
            *("google.genai", "boto3", "aiobotocore", "ollama"),
        ),
        # What uses the other dependencies.
        tests=(
            *("tests/telemetry", "tests/cli/test_run.py", "tests/models/test_transport.py"),
            *("tests/records/test_sources.py", "tests/report/test_report.py"),
            *("tests/trials/test_measures.py", "tests/models/local"),
            *(f"tests/frameworks/test_{name}_routers.py" for name in ("llama_index", "langgraph")),
            *("integrations/phoenix/test_grading.py", "integrations/phoenix/test_experiment.py"),
            # The toy shop keeps its orders in a context variable, which this LlamaIndex loses.
            "--deselect=tests/cli/test_run.py::"
            "test_the_example_is_shown_logged_gated_and_exported[llama_index_agent]",
        ),
    ),
    "oldest-agents": Setup(
        "3.11",
        (
            *(OLDEST[name] for name in AGENT_FRAMEWORKS),
            "pydantic-ai-slim[openai,anthropic,google,bedrock]",
            # They break on later ones.
            *("openai==2.29.0", "anthropic<1", "google-genai<3", "genai-prices==0.0.62"),
        ),
        drivers=(
            *("agents", "litellm", "pydantic_ai.models.openai", "pydantic_ai.models.anthropic"),
            *("pydantic_ai.models.google", "pydantic_ai.models.bedrock"),
            "google.genai._gaos",  # The Interactions API, which the oldest google-genai lacks.
        ),
        tests=(
            *(f"tests/frameworks/test_{name}.py" for name in ("litellm", "openai_agents")),
            "tests/frameworks/test_pydantic_ai.py",
            # This litellm recurses without end on `model_fallbacks`, and its streams lack `with`.
            # This Pydantic AI has no background responses, and leaves `run_stream_sync` open.
            # This Agents SDK has no WebSocket transport.
            "-k not (model_fallbacks or keeps_its_class_attributes or it_is_polled"
            " or streamed_in_a_thread or a_websockets_error)",
            *(f"--deselect=tests/{test}" for test in HIDDEN_BY_THE_OLDEST_AGENTS),
            # These two are written on LangChain, and run in the other environments.
            "--deselect=tests/conformance/test_layers.py::test_a_call_that_an_outer_layer_declines",
            "--deselect=tests/conformance/test_layers.py::test_a_call_between_two_chunks",
        ),
    ),
    # litellm holds tokenizers below 1. LlamaIndex's providers hold anthropic below 1 and
    # google-genai below 3, and aiobotocore holds botocore back, so `make test` cannot have them.
    "python3.13": Setup(
        "3.13",
        (
            *("tokenizers>=1", "wrapt>=2", "anthropic<1", "openai-agents"),
            *("langchain", "langchain-openai", "langchain-aws", "llama-index-llms-openai"),
            *("llama-index-llms-anthropic>=0.12.3", "llama-index-llms-google-genai>=0.12"),
            *("openinference-instrumentation-langchain", "aiobotocore>=3.10"),
        ),
        drivers=(
            *("langchain_openai", "langchain_aws", "agents", "openai", "anthropic"),
            *("llama_index.llms.openai", "llama_index.llms.anthropic"),
            *("llama_index.llms.google_genai", "aiobotocore"),
        ),
        tests=(
            *("tests/runtime", "tests/frameworks/test_llama_index.py"),
            *("tests/cli/test_run.py", "tests/models/local"),
            # llama-index-llms-anthropic 0.12 passes no event of a built-in call on.
            "--deselect=tests/conformance/test_called.py::"
            "test_a_built_in_call_is_named[LlamaIndexAnthropic-async_stream]",
            # Before anthropic 1, its tool runner sends the whole history each time.
            "-k not tool_runner",
        ),
    ),
}
NEEDED = {driver.needs for driver in DRIVERS}
OTHER_INSTRUMENTORS = "openinference.instrumentation.*"  # `make test` runs beside those.


def test_what_make_test_skips_runs_here():
    skipped = PYPROJECT["tool"]["pytest"]["ini_options"]["absent_modules"]

    assert set(skipped) <= {module for setup in SETUPS.values() for module in setup.drivers}


@pytest.mark.parametrize("name", SETUPS)
def test_the_suite_passes(name):
    setup = SETUPS[name]
    assert set(setup.drivers) <= NEEDED
    held = prepare(name, *ALWAYS, *setup.requirements, python=find_python(setup.python))
    absent = " ".join([*NEEDED.difference(setup.drivers), OTHER_INSTRUMENTORS])
    print(f"\n== {name}: Python {setup.python}, {' '.join(setup.requirements)}", flush=True)

    done = subprocess.run(
        [
            *(held.program("pytest"), "-q", "-n", "auto", "--maxprocesses", "4"),
            *("--dist", "loadgroup", "--combinations", "all"),
            *("-p", "no:cacheprovider", "-o", f"absent_modules={absent}"),
            *("tests/conformance", *setup.tests),
        ],
        cwd=ROOT,
        env=environment(**held.variables()),
    )

    assert done.returncode == 0
