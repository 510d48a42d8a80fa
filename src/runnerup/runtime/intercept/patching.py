"""Puts wrappers in place as their modules are imported, and takes them out again."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import wrapt

from runnerup.runtime.adapter import Adapter, Method
from runnerup.runtime.intercept.wrappers import wrap, wrap_in_scope, wrap_with_hook
from runnerup.support.diagnostics import Guard, warn


class _Inherited:
    """A base class's method, looked up at each call, so that a later patch of it still runs."""

    def __init__(self, owner: type, name: str) -> None:
        self._owner = owner
        self._name = name

    def __get__(self, instance: Any, kind: type) -> Any:
        return getattr(super(self._owner, instance), self._name)


def _rebind_imports(old: object, new: object, package: str) -> None:
    """Follow `from package import function` into the modules that have already run it."""
    for module_name, module in sys.modules.copy().items():
        # A module of another class may be lazy, and would load if we looked inside.
        if type(module) is ModuleType and module_name.partition(".")[0] != package:
            names = vars(module)
            for name in [name for name, value in names.copy().items() if value is old]:
                names[name] = new


class Patch:
    """One wrapper, put in place on whichever thread imports its module."""

    def __init__(
        self, module: str, target: str, make: Callable[[Any], Method], *, optional: bool = False
    ) -> None:
        self._module = module
        self._target = target
        self._make = make
        self._optional = optional
        self._wanted = False
        self._hooked = False
        self._was_imported_first = False
        self._applied: tuple[Any, str, Any, Method] | None = None

    def install(self) -> None:
        """Patch now if the module is imported, else when it is."""
        self._wanted = True
        if not self._hooked:
            self._hooked = True
            self._was_imported_first = self._module in sys.modules
            wrapt.register_post_import_hook(self._apply, self._module)
        elif module := sys.modules.get(self._module):
            self._apply(module)

    def remove(self) -> None:
        """Restore the original. Under another's wrapper ours stays, and passes calls through."""
        self._wanted = False
        if self._applied:
            owner, name, original, wrapper = self._applied
            if vars(owner).get(name) is wrapper:
                if original is None:
                    delattr(owner, name)
                else:
                    setattr(owner, name, original)
                self._applied = None

    def _apply(self, module: ModuleType) -> None:
        with Guard(f"patching {self._module}"):
            if not self._wanted:
                return
            class_name, _, name = self._target.rpartition(".")
            owner: Any = getattr(module, class_name, None) if class_name else module
            original = inspect.getattr_static(owner, name, None)
            if original is None:
                if not self._optional:
                    warn(
                        f"missing {self._target}",
                        f"this version of {self._module} has no {self._target}, so calls through "
                        "it get no decision. Upgrade runnerup or the framework.",
                        once=True,
                    )
            elif not self._is_wrapped_by_us(original):
                is_own = name in vars(owner)
                wrapper = self._make(original if is_own else _Inherited(owner, name))
                functools.update_wrapper(wrapper, original)
                # Pickle looks a function up by these names, and the original may be inherited.
                wrapper.__module__, wrapper.__qualname__ = self._module, self._target
                setattr(owner, name, wrapper)
                if owner is module and self._was_imported_first:
                    self._was_imported_first = (
                        False  # A wrapper that is left behind goes on working.
                    )
                    _rebind_imports(original, wrapper, self._module)
                self._applied = (owner, name, original if is_own else None, wrapper)

    def _is_wrapped_by_us(self, method: Any) -> bool:
        """Whether our wrapper is still in place. Another instrumentor may have dropped it."""
        if self._applied is None:
            return False
        wrapper = self._applied[3]
        return inspect.unwrap(method, stop=lambda layer: layer is wrapper) is wrapper


def patches_of(adapter: Adapter) -> Iterator[Patch]:
    for point in adapter.points:
        make = functools.partial(wrap, framework=adapter.name, point=point)
        yield Patch(point.module, point.target, make, optional=point.optional)
    for scope in adapter.scopes:
        make = functools.partial(wrap_in_scope, scope=scope)
        yield Patch(scope.module, scope.target, make, optional=True)
    for hook in adapter.hooks:
        make = functools.partial(wrap_with_hook, hook=hook)
        yield Patch(hook.module, hook.target, make, optional=True)
