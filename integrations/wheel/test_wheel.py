"""runnerup as a stranger gets it: built, and installed with no extras outside the checkout."""

import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
from packaging.version import Version

from integrations.support.environments import create, uv
from tests.support.programs import ROOT, logged_spans, run

HOST_PACKAGES = (
    *("langchain", "langchain-openai"),
    *("llama-index-core", "llama-index-llms-openai"),
    "transformers",
)
MESSAGE = "Please renew my loan, I want to keep the book for longer"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The wheel is built from the sdist, so what one lacks the other does too."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder)
    return folder


@pytest.fixture(scope="module")
def wheel(built):
    (path,) = built.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """An application's environment, and its versions before runnerup is installed."""
    environment = create(tmp_path_factory.mktemp("host"))
    environment.install("pip", *HOST_PACKAGES)
    return environment, installed_in(environment)


@pytest.fixture(scope="module")
def with_pip(host, wheel):
    environment, _ = host
    done = environment.run("pip", "install", "--no-compile", wheel, cwd=environment.path)
    assert done.returncode == 0, done.stderr
    return environment


@pytest.fixture(scope="module")
def with_uv(tmp_path_factory):
    """Holds the last commit, and little else that could hide an undeclared dependency."""
    environment = create(tmp_path_factory.mktemp("git"))
    environment.install(f"runnerup @ git+{ROOT.as_uri()}", "openai")
    return environment


def installed_in(environment):
    listed = json.loads(uv("pip", "list", "--python", environment.python, "--format", "json"))
    return {package["name"]: Version(package["version"]) for package in listed}


def downgrades(before, after):
    """The `otlp` extra's packages pin each other, so OpenTelemetry's do not count."""
    return {
        name: f"{version} to {after[name]}"
        for name, version in before.items()
        if after.get(name, version) < version and not name.startswith("opentelemetry-")
    }


def test_the_wheel_holds_every_file_of_the_package(wheel):
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT / "src")
    with zipfile.ZipFile(wheel) as archive:
        held = set(archive.namelist())

    package = {name for name in held if ".dist-info/" not in name}
    assert package == set(listed.stdout.splitlines())
    assert {"runnerup/py.typed", "runnerup/launch/site/sitecustomize.py"} <= package
    assert any(name.endswith("/LICENSE") for name in held - package)


def test_the_sdist_holds_the_tests_and_no_environment(built):
    (sdist,) = built.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        top = {Path(name).parts[1] for name in archive.getnames()}

    assert {"src", "tests", "README.md", "LICENSE", "pyproject.toml"} <= top
    assert not {name for name in top if name.startswith((".venv", ".envs"))}


@pytest.mark.usefixtures("encoder_files")
@pytest.mark.parametrize(
    ("install", "agent"), [("with_pip", "library_langchain.py"), ("with_uv", "library_openai.py")]
)
def test_a_plain_install_observes_and_reports(install, agent, request, chat, otlp, tmp_path):
    environment = request.getfixturevalue(install)
    shutil.copy(Path(__file__).with_name(agent), tmp_path)
    chat.pick = "find_book"

    observed = environment.run(
        *("runnerup", "run", "--quiet", "python", agent, MESSAGE),
        cwd=tmp_path,
        OPENAI_BASE_URL=chat.url,
        OPENAI_API_KEY="test",
        RUNNERUP_LOG="decisions.jsonl",
        RUNNERUP_TIMEOUT=60,
        OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url,
    )
    reported = environment.run(
        "runnerup", "report", "decisions.jsonl", "--html", "report.html", "--json", cwd=tmp_path
    )

    assert (observed.stdout, observed.returncode) == ("Happy to help.\n", 0), observed.stderr
    (only_line,) = observed.stderr.splitlines()
    assert "otlp" in only_line and not otlp.requests
    first, _ = sorted(
        (span["attributes"] for span in logged_spans(tmp_path / "decisions.jsonl")),
        key=lambda attributes: attributes["tool_selection.step"],
    )
    assert first["tool_selection.choice"] == "renew_loan"
    assert first["tool_selection.called"] == ["find_book"]
    assert reported.returncode == 0, reported.stderr
    advice = json.loads(reported.stdout)["recommendation"]
    assert (advice["verdict"], advice["left_out"]["writes"]) == ("do_not_gate", 1)
    assert "renew_loan" in (tmp_path / "report.html").read_text()


@pytest.mark.usefixtures("encoder_files")
@pytest.mark.parametrize("install", ["with_pip", "with_uv"])
def test_a_plain_install_runs_the_demos_agent_and_replays(install, request, tmp_path):
    environment = request.getfixturevalue(install)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    replay = ("runnerup", "replay", "examples/toy_shop/traces.jsonl", "--output", "old.jsonl")
    agent = ("runnerup", "run", "python", "-m", "examples.toy_shop.langchain_agent", "Buy a kite")

    replayed = environment.run(*replay, cwd=tmp_path)
    environment.install("langchain", "langchain-openai")
    observed = environment.run(*agent, cwd=tmp_path, RUNNERUP_LOG="new.jsonl")

    assert replayed.returncode == 0, replayed.stderr
    assert len(logged_spans(tmp_path / "old.jsonl")) == 27
    assert observed.returncode == 0, observed.stderr
    assert len(logged_spans(tmp_path / "new.jsonl")) == 2


def test_pip_downgrades_nothing_of_the_hosts(host, with_pip):
    _, before = host

    assert downgrades(before, installed_in(with_pip)) == {}


@pytest.mark.parametrize("extras", ["", "[otlp,phoenix,prices]"])
def test_resolving_beside_the_host_holds_nothing_back(extras, host, wheel, tmp_path):
    environment, alone = host
    wanted = tmp_path / "requirements.in"
    wanted.write_text("\n".join([*HOST_PACKAGES, f"runnerup{extras} @ {wheel.as_uri()}"]))

    resolved = uv("pip", "compile", wanted, "--python", environment.python, "--no-annotate")

    pins = (line.split("==") for line in resolved.splitlines() if "==" in line)
    together = {name: Version(version) for name, version in pins}
    assert {*HOST_PACKAGES, "onnxruntime"} <= together.keys()
    assert downgrades(alone, together) == {}
