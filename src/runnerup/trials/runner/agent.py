"""The user's agent inside a worker: importing it, calling it, and telling if it has changed."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
import site
import sys
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any

from runnerup.formats.fields import get, items
from runnerup.formats.messages import read_text
from runnerup.selection import UsageError
from runnerup.settings import PREFIX
from runnerup.support.hashing import short_hash
from runnerup.support.importing import NotFound, import_object
from runnerup.support.words import clip, suggest

_ERROR_CHARACTERS = 500


class Agent:
    def __init__(self, name: str) -> None:
        module_name, _, path = name.rpartition(":")
        if module_name.endswith(".py"):
            file = Path(module_name).resolve()
            if not file.is_file():
                raise UsageError(f"--agent {name}: there is no file {module_name}")
            sys.path[:0] = [str(file.parent), str(Path.cwd())]
            module_name = file.stem
        else:
            sys.path.insert(0, str(Path.cwd()))
        folders = [Path(sys.path[0]), Path.cwd()]
        self._function = _find(name, module_name, path)
        self.code = _hash_of_sources(sys.modules[module_name], folders)
        # One loop for every run, because a provider's async client cannot move between loops.
        self._runner = asyncio.Runner()

    def answer(self, message: str) -> str:
        context = contextvars.copy_context()  # Nothing that one run sets reaches the next.
        reply = context.run(self._function, message)
        if inspect.isawaitable(reply) or isinstance(reply, AsyncIterator):
            return self._runner.run(_text_awaited(reply), context=context)
        return context.run(_text_of, reply)


def describe(error: BaseException) -> str:
    text = " ".join(traceback.format_exception_only(error)[0].split())
    if isinstance(error, SyntaxError):
        text = f"{type(error).__name__}: {error}"
    return clip(text, _ERROR_CHARACTERS)


def model_variables() -> str:
    """A hash of variables such as OPENAI_MODEL: only a run would show the chat model itself."""
    named = [
        f"{name}={value}"
        for name, value in sorted(os.environ.items())
        if "MODEL" in name.upper().split("_") and not name.startswith(PREFIX)
    ]
    return short_hash("\n".join(named))


def _find(name: str, module_name: str, path: str) -> Callable[[str], Any]:
    try:
        function: Callable[[str], Any] = import_object(module_name, path)
    except NotFound as missing:
        defined = vars(missing.module) if missing.module else {}
        known = [n for n, value in defined.items() if callable(value) and n[0] != "_"]
        hint = f"; {suggest(path, known)}" if known else ""
        raise UsageError(f"--agent {name}: {missing}{hint}") from None
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = "" if frame.filename.startswith("<") else f" at {frame.filename}:{frame.lineno}"
        raise UsageError(f"--agent {name}: importing it raised {describe(error)}{place}") from None
    if not _takes_a_message(function):
        raise UsageError(f"--agent {name} must be a function that takes one message")
    return function


def _takes_a_message(function: Any) -> bool:
    try:
        inspect.signature(function).bind("")
    except TypeError:
        return False
    except ValueError:  # A built-in may have no signature.
        pass
    return True


def _hash_of_sources(module: object, folders: list[Path]) -> str:
    """Of the agent's module, and all that it imported from its own project."""
    libraries = [*site.getsitepackages(), site.getusersitepackages(), Path(os.__file__).parent]
    libraries.append(Path(__file__).parents[2])
    files = set()
    for loaded in list(sys.modules.values()):
        # Read from the dict, so that a lazy module is not made to load.
        name = inspect.getattr_static(loaded, "__file__", None)
        if isinstance(name, str) and name.endswith(".py"):
            is_own = _is_under(name, folders) and not _is_under(name, libraries)
            if (is_own or loaded is module) and Path(name).is_file():
                files.add(Path(name))
    return short_hash("".join(sorted(short_hash(f.read_text("latin-1")) for f in files)))


def _is_under(file: str, folders: list[Any]) -> bool:
    return file.startswith(tuple(str(folder).rstrip(os.sep) + os.sep for folder in folders))


async def _text_awaited(reply: Any) -> str:
    while inspect.isawaitable(reply):
        reply = await reply
    if isinstance(reply, AsyncIterator):
        return "".join([_text_of(piece) async for piece in reply])
    return _text_of(reply)


def _text_of(reply: object) -> str:
    """Printed as it is, a framework's empty message would pass for an answer."""
    if reply is None or isinstance(reply, str):
        return reply or ""
    if isinstance(reply, bytes):
        return reply.decode(errors="replace")
    if isinstance(reply, dict | list | tuple) and not reply:
        return ""
    if isinstance(reply, list) and _is_message(reply[-1]):
        return _text_of(reply[-1])
    if isinstance(reply, list) and all(map(_is_block, reply)):
        return read_text(reply)
    if isinstance(reply, Iterator):
        return "".join(map(_text_of, reply))
    if messages := items(get(reply, "messages")):
        return _text_of(messages[-1])
    if _is_message(reply):
        return read_text(get(reply, "content"))
    for name in ("final_output", "output"):
        if isinstance(text := get(reply, name), str):
            return text
    return str(reply)


def _is_message(value: object) -> bool:
    return hasattr(value, "content") or bool(get(value, "role"))


def _is_block(value: object) -> bool:
    """Whether it could be part of a message's content, as opposed to a record of the agent's."""
    return get(value, "type") in ("text", "output_text", "thinking", "reasoning", "tool_use")
