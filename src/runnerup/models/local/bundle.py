"""A generation of the embedded model: a folder in `generations/`, named by its number.

It holds the trained weights for each encoder, and a `bundle.json` that says what they were trained
on top of and what they read. The newest decides. The others serve the files fitted on them, so a
released folder never changes.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from runnerup.models.local.facts import Layout
from runnerup.models.local.files import Base
from runnerup.support.hashing import short_hash

GENERATIONS = Path(__file__).with_name("generations")


@dataclass(frozen=True, eq=False)
class Bundle:
    """One generation, for one encoder."""

    encoder: str
    base: Base
    weights: Path
    layout: Layout
    revision: int
    """Raise it when a change to the code changes this generation's answers."""

    @cached_property
    def method(self) -> str:
        """The name by which a fitted file asks for this bundle."""
        with self.weights.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        return short_hash(json.dumps([self.revision, self.base.revision, checksum]))


@cache
def bundles(encoder: str) -> tuple[Bundle, ...]:
    """Newest first."""
    found = []
    for folder in sorted(GENERATIONS.glob("[0-9]*"), key=lambda path: -int(path.name)):
        described = json.loads((folder / "bundle.json").read_bytes())
        if base := described["bases"].get(encoder):
            weights, layout = folder / f"{encoder}.npz", Layout(**described["layout"])
            found.append(Bundle(encoder, Base(**base), weights, layout, described["revision"]))
    return tuple(found)


def newest(encoder: str = "english") -> Bundle:
    return bundles(encoder)[0]
