"""Running programs as a user would, with this environment's commands on the path."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def environment(**variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return {**os.environ, "PATH": path, **{name: str(v) for name, v in variables.items()}}


def run(*command, input=None, cwd=ROOT, **variables):
    done = subprocess.run(
        [str(part) for part in command],
        env=environment(**variables),
        input=input,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert "runnerup: internal" not in done.stderr, done.stderr
    return done


def logged_spans(path):
    """The spans of a log file, each with its attributes as a plain dict."""

    def plain(value):
        ((kind, held),) = value.items()
        if kind == "arrayValue":
            return [plain(item) for item in held["values"]]
        return int(held) if kind == "intValue" else held

    return [
        {**span, "attributes": {a["key"]: plain(a["value"]) for a in span["attributes"]}}
        for line in Path(path).read_text().splitlines()
        for span in json.loads(line)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    ]
