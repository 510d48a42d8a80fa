"""Finding an interpreter of a given version."""

import shutil
import subprocess

import pytest
from uv import find_uv_bin

from integrations.support.environments import ENVIRONMENTS


def find_python(version):
    """One that is installed, else one from conda-forge or from uv."""
    for source in (_known_to_uv, _from_pyenv, _from_conda_forge, _downloaded_by_uv):
        if found := source(version):
            return found
    pytest.fail(
        f"Python {version} is not installed, and could not be downloaded. "
        f"Put python{version} on the PATH.",
        pytrace=False,
    )


def _output(program, *arguments):
    """What the program prints; None if it is missing or fails."""
    if not shutil.which(program):
        return None
    done = subprocess.run([program, *arguments], capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else None


def _known_to_uv(version):
    return _output(find_uv_bin(), "python", "find", "--system", "--no-project", version)


def _from_pyenv(version):
    prefix = _output("pyenv", "prefix", version)
    return prefix and f"{prefix}/bin/python"


def _from_conda_forge(version):
    prefix = ENVIRONMENTS / f"cpython-{version}"
    python = prefix / "bin" / "python"
    if not python.exists():
        _output(
            "micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", f"python={version}"
        )
    return python.exists() and str(python)


def _downloaded_by_uv(version):
    _output(find_uv_bin(), "python", "install", "--no-bin", version)
    return _known_to_uv(version)
