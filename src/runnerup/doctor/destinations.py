"""Where users' text goes under some settings, in words."""

from __future__ import annotations

from runnerup import models
from runnerup.models import reviewer
from runnerup.settings import Settings, without_secrets
from runnerup.telemetry import otlp
from runnerup.telemetry.masks import Masks, read_masks

_NAMES = "tool names and probabilities, and no conversation text"
_TEXT = "the conversation, the tool definitions and the reply"


def destinations(settings: Settings) -> dict[str, str]:
    is_masked = read_masks() != Masks()
    text = f"{_TEXT}, less what OPENINFERENCE_HIDE_* hides" if is_masked else _TEXT
    others = [f"the {name} exporter" for name in otlp.other_exporter_names()]
    backends = filter(None, [without_secrets(otlp.endpoint()), *others])
    backend = " and ".join(backends) or "the program's own tracer provider, if any"
    on_spans = text if settings.capture_content == "true" else _NAMES
    in_log = _NAMES if settings.capture_content == "false" else text
    return {
        "decision_model": models.destination(settings),
        "reviewer": reviewer.destination(settings),
        "spans": f"{on_spans}, to {backend}",
        "log": f"{in_log}, to {settings.log}" if settings.log else "nothing; no log is kept",
    }
