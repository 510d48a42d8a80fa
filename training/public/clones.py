"""Reads files of a public repository at a pinned commit."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

MOST_DIALOGUES = 25
"""Of one agent."""


class Upstream(NamedTuple):
    repository: str
    commit: str

    def read(self, clones: Path, *paths: str) -> dict[str, bytes]:
        """The files at or under `paths`. The repository is cloned if `clones` lacks it."""
        clone = clones / self.repository.partition("/")[2]
        if not clone.exists():
            address = f"https://github.com/{self.repository}"
            subprocess.run(["git", "clone", "--bare", address, clone], check=True)

        def git(*arguments: str) -> bytes:
            return subprocess.check_output(["git", "-C", clone, *arguments])

        names = git("ls-tree", "-r", "--name-only", self.commit, *paths).decode().splitlines()
        return {name: git("cat-file", "blob", f"{self.commit}:{name}") for name in names}


def tool(name: str, description: str, required=(), optional=()) -> dict:
    properties = {argument: {"type": "string"} for argument in (*required, *optional)}
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": description, "parameters": schema}


def call(name: str, arguments: object) -> dict:
    return {"call": name, "arguments": json.dumps(arguments)}


def in_parts(name: str, tools: list[dict], dialogues: list[list[dict]]) -> list[dict]:
    """One agent as several, so that all of its dialogues are kept."""
    known = {each["name"] for each in tools}
    usable = [d for d in dialogues if {turn["call"] for turn in d if "call" in turn} <= known]
    return [
        {"agent": f"{name}/{n}", "tools": tools, "dialogues": usable[n : n + MOST_DIALOGUES]}
        for n in range(0, len(usable), MOST_DIALOGUES)
    ]
