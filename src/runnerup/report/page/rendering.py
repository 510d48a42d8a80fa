"""Self-contained HTML pages, with escaping on."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Any
from urllib.parse import quote

import jinja2

from runnerup.records.labels.expected import as_text, from_json
from runnerup.report.verdict.wording import LEFT_OUT
from runnerup.selection import NO_TOOL
from runnerup.support.words import clip, count_of, percent, probability, share_of
from runnerup.version import __version__

_LOADER = jinja2.PackageLoader("runnerup.report.page")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=_LOADER,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "probability": probability,
        "tool_name": lambda tool: "no tool" if tool == NO_TOOL else tool,
        "count_of": count_of,
        "share_of": share_of,
        "clip": clip,
        "either": lambda stored: as_text(from_json(stored)),
        "word": lambda name: quote(name, safe="", errors="replace"),
        "number": "{:,}".format,
        "fixed": lambda value, places=2: "n/a" if value is None else f"{value:.{places}f}",
    }
    environment.globals |= {"version": __version__, "LEFT_OUT": LEFT_OUT}
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment


def render(template: str, scripts: Sequence[str] = (), **values: Any) -> str:
    """Fill a template from `templates/` that extends `base.html`. `scripts` follow `page.js`."""
    environment = _environment()
    # The page's policy lets this one script run, and lets nothing be fetched.
    script = "".join(_LOADER.get_source(environment, name)[0] for name in ("page.js", *scripts))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template(template).render(
        script=script, script_hash=f"sha256-{digest}", **values
    )
