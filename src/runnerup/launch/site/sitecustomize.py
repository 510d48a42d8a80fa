"""Starts runnerup in a Python that `runnerup run` launched, then runs the `sitecustomize` it hid.

Any Python below that command imports this file, so it asks for little and never raises.
"""

import importlib.machinery
import importlib.util
import os
import sys


def _start() -> None:
    try:
        from runnerup.launch import start
    except Exception as error:
        sys.stderr.write(
            f"runnerup: {sys.executable} cannot import runnerup ({error}), so it runs without. "
            "Install runnerup in the application's own environment.\n"
        )
    else:
        start()


def _run_the_hidden_one() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120
    sys.path[:] = [path for path in sys.path if path != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    try:
        _run_the_hidden_one()
    finally:
        _start()
