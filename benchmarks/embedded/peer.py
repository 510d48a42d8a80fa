"""semantic-router on the same encoder and the same tool texts, for comparison."""

from typing import Any

import numpy as np
from semantic_router import IndexedRouter, Route
from semantic_router.encoders.base import DenseEncoder

from runnerup.models.local.menu import describe

THRESHOLDS = np.arange(0, 1, 0.01)


class SameEncoder(DenseEncoder):
    ours: Any

    def __call__(self, docs):
        return [self.ours.encode(text).tolist() for text in docs]


def router_for(tools, encoder) -> IndexedRouter:
    routes = [Route(name=tool.name, utterances=[describe(tool)]) for tool in tools]
    return IndexedRouter(SameEncoder(name="MiniLM", ours=encoder), routes)


def held_out_picks(cases, encoder) -> list[str | None]:
    """Each family gets the threshold that is best on the others' steps of the same kind."""
    menu, router, choices = None, None, []
    for case in cases:
        if case.step.tools != menu:
            menu, router = case.step.tools, router_for(case.step.tools, encoder)
        choices.append(router(case.step.user_text))
    passes = np.array([choice.confidence for choice in choices])[:, None] >= THRESHOLDS
    is_best = np.array([c.name == case.expected for c, case in zip(choices, cases, strict=True)])
    needs_none = np.array([case.expected is None for case in cases])
    right = np.where(passes, is_best[:, None], needs_none[:, None])
    families = np.array([case.family for case in cases])
    in_conversation = np.array([case.source.startswith(("sgd", "tau", "bfcl_")) for case in cases])
    best = {
        (family, kind): right[(families != family) & (in_conversation == kind)].mean(0).argmax()
        for family, kind in set(zip(families, in_conversation, strict=True))
    }
    return [
        choice.name if passes[number, best[families[number], in_conversation[number]]] else None
        for number, choice in enumerate(choices)
    ]
