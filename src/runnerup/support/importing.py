"""Finding the object that a user names as `module:object`."""

import sys
from functools import reduce
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any


class NotFound(LookupError):
    """`module` is set where the module exists, and only the object is missing."""

    def __init__(self, problem: str, module: ModuleType | None = None) -> None:
        super().__init__(problem)
        self.module = module


def import_object(module_name: str, path: str) -> Any:
    """Raises `NotFound`, or whatever the module's own code raises."""
    _look_in_working_directory(module_name.partition(".")[0])
    try:
        module = _as_running_program(module_name) or import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise NotFound(
            f"there is no module {error.name} on the path or in this directory"
        ) from None
    try:
        return reduce(getattr, path.split("."), module)
    except AttributeError:
        raise NotFound(f"{module_name} has no {path}", module) from None


def _look_in_working_directory(package: str) -> None:
    """A console script leaves it off the path."""
    if package in sys.modules or find_spec(package):
        return
    if Path(package).is_dir() or Path(f"{package}.py").is_file():
        sys.path.append(str(Path.cwd()))  # Last, so that it hides nothing else.
        invalidate_caches()


def _as_running_program(module: str) -> ModuleType | None:
    """`__main__`, if that is this module's file. An import would run the program a second time."""
    spec = None if module in sys.modules else find_spec(module)
    main = sys.modules.get("__main__")
    # A script loses its `__file__` at its last line, and a spawned child has no loader.
    file = getattr(main, "__file__", None) or getattr(getattr(main, "__loader__", None), "path", "")
    is_same = file and spec and spec.origin and Path(file).resolve() == Path(spec.origin).resolve()
    return main if is_same else None
