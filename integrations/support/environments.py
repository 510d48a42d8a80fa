"""Virtual environments under .envs/, for software that cannot share the test environment."""

import fcntl
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from tests.support import programs

ENVIRONMENTS = programs.ROOT / ".envs"


@dataclass(frozen=True)
class Environment:
    path: Path

    @property
    def python(self):
        return self.program("python")

    def program(self, name):
        return self.path / "bin" / name

    def variables(self, **variables):
        """Add these to the caller's variables to activate this environment."""
        search_path = f"{self.path / 'bin'}:{programs.environment()['PATH']}"
        return {"PATH": search_path, "VIRTUAL_ENV": self.path, **variables}

    def run(self, program, *arguments, **options):
        """`tests.support.programs.run`, for one of this environment's programs."""
        return programs.run(self.program(program), *arguments, **self.variables(**options))

    def install(self, *requirements):
        uv("pip", "install", "--python", self.python, *requirements)


def uv(*arguments):
    done = subprocess.run(
        [find_uv_bin(), *map(str, arguments)], cwd=programs.ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def create(path, python=sys.executable):
    uv("venv", "--clear", "--python", python, path)
    return Environment(path)


def prepare(name, *requirements, python=sys.executable):
    """The environment `.envs/NAME`, made anew if it was last made from other requirements.

    `requirements` go to `uv pip install`; `"--editable", "."` installs runnerup from this checkout.
    """
    path = ENVIRONMENTS / name
    stamp = path / "requirements.stamp"
    wanted = "\n".join([str(Path(python).resolve()), *requirements])
    if "--editable" in requirements:
        wanted += (programs.ROOT / "pyproject.toml").read_text()
    ENVIRONMENTS.mkdir(exist_ok=True)
    with (ENVIRONMENTS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            create(path, python).install(*requirements)
            stamp.write_text(wanted)
    return Environment(path)
