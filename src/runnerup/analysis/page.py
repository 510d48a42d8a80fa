"""Self-contained HTML pages, with escaping on."""

from __future__ import annotations

import base64
import hashlib
from functools import cache
from typing import Any

import jinja2

from runnerup.analysis.common.words import clip, count_of, percent, share_of
from runnerup.analysis.labels.expected import from_json, in_words
from runnerup.analysis.verdict.recommendation import LEFT_OUT
from runnerup.version import __version__


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("runnerup.analysis")
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "count_of": count_of,
        "share_of": share_of,
        "clip": clip,
        "either": lambda stored: in_words(from_json(stored)),
        "number": "{:,}".format,
        "fixed": lambda value, places=2: "n/a" if value is None else f"{value:.{places}f}",
    }
    # The page's policy lets this one script run, and lets nothing be fetched.
    script = loader.get_source(environment, "page.js")[0]
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals |= {
        "version": __version__,
        "script": script,
        "script_hash": f"sha256-{digest}",
        "LEFT_OUT": LEFT_OUT,
    }
    return environment


def render(template: str, **values: Any) -> str:
    """Fill a template from `templates/` that extends `base.html`."""
    return _environment().get_template(template).render(**values)
