"""L-BFGS, so that fitting needs numpy alone."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np

from runnerup.models.local.session import Array

Loss = Callable[[Array], tuple[float, Array]]
"""A value and its gradient."""

_REMEMBERED_STEPS = 10
_ENOUGH_DECREASE = 1e-4
_SHORTEST_STEP = 1e-10


def minimize(loss: Loss, start: Array, iterations: int = 200, tolerance: float = 1e-6) -> Array:
    point = start
    value, gradient = loss(point)
    history: deque[tuple[Array, Array]] = deque(maxlen=_REMEMBERED_STEPS)
    for _ in range(iterations):
        step = -_newton_step(gradient, history)
        while True:
            next_value, next_gradient = loss(point + step)
            if next_value <= value + _ENOUGH_DECREASE * (gradient @ step):
                break
            step = step / 2
            if not np.abs(step).max() > _SHORTEST_STEP:
                return point
        change = next_gradient - gradient
        if step @ change > 0:
            history.append((step, change))
        gain = value - next_value
        point, value, gradient = point + step, next_value, next_gradient
        if gain <= tolerance * abs(value):
            break
    return point


def _newton_step(gradient: Array, history: deque[tuple[Array, Array]]) -> Array:
    if not history:
        return gradient / max(1.0, float(np.linalg.norm(gradient)))
    direction = gradient.copy()
    shares = []
    for step, change in reversed(history):
        shares.append((step @ direction) / (step @ change))
        direction -= shares[-1] * change
    step, change = history[-1]
    direction *= (step @ change) / (change @ change)
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction += (share - (change @ direction) / (step @ change)) * step
    return direction
