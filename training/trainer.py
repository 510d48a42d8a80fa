"""The training loop."""

import random
from itertools import islice
from pathlib import Path
from statistics import fmean

import torch

from training.batches import MENU_WEIGHTS, make_batch, pack
from training.network import Encoder, Network
from training.sampling import steps

_ENCODER_RATE, _HEAD_RATE, _SMOOTHING, _WARM_UP_STEPS = 1.3e-4, 1.2e-3, 0.04, 50
_ANCHOR_WEIGHT = 3.0


class _Anchor:
    """The base encoder's embeddings. Without a pull toward them, it forgets unfamiliar fields."""

    def __init__(self, base) -> None:
        self._encoder = Encoder(base, frozen_layers=len(base))
        self._known = {}

    @torch.no_grad()
    def topics(self, encoded: list[list[int]]) -> torch.Tensor:
        if new := [tokens for tokens in encoded if tuple(tokens) not in self._known]:
            packed, _ = pack(new, [0] * len(new))
            with torch.autocast("cpu", torch.bfloat16):
                x = self._encoder(packed).flatten(0, 1)
            members = packed.owners.flatten() == torch.arange(len(new))[:, None]
            topics = torch.nn.functional.normalize(members.float() @ x.float(), dim=-1)
            self._known |= zip(map(tuple, new), topics, strict=True)
        return torch.stack([self._known[tuple(tokens)] for tokens in encoded])


def train(network: Network, tokenize, written, public, count: int, checkpoint: Path) -> None:
    """Carries on from `checkpoint`, if there is one."""
    draw = random.Random(0)
    tuned = list(network.encoder.tuned.values())
    added = [network.encoder.kinds, *network.summariser.parameters()]
    groups = [
        {"params": tuned, "lr": _ENCODER_RATE, "weight_decay": 0},
        {"params": added, "lr": _HEAD_RATE / 2},
        {"params": network.head.parameters(), "lr": _HEAD_RATE},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
    rates, done = [group["lr"] for group in groups], 0
    if checkpoint.exists():
        done, weights, moments = torch.load(checkpoint)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    network.train()
    losses, anchor = [], _Anchor(network.encoder.base)
    numbered = enumerate(steps(written, public, random.Random(1)), 1)
    for number, cases in islice(numbered, done, count):
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * min(number / _WARM_UP_STEPS, 1, 1.5 * (1 - number / count))
        batch = make_batch(cases, tokenize, draw)
        scores, topics = network(batch)
        loss = _loss(scores, batch)
        drift = 1 - (topics * anchor.topics(batch.encoded)).sum(-1).mean()
        (loss + _ANCHOR_WEIGHT * drift).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        if number % 100 == 0 or number == count:
            partial = checkpoint.with_suffix(".partial")
            torch.save((number, network.state_dict(), optimiser.state_dict()), partial)
            partial.replace(checkpoint)
            print(f"Step {number} of {count}: loss {fmean(losses[-100:]):.3f}", flush=True)


def _loss(scores, batch):
    """Smoothed cross-entropy, in which any one right option will do."""
    logs = scores.log_softmax(-1)
    options = torch.cat([batch.offered, torch.ones_like(logs[..., :1])], -1)
    right = logs.masked_fill(~batch.right, -torch.inf).logsumexp(-1)
    even = (logs * options).sum(-1) / options.sum(-1)
    losses = -((1 - _SMOOTHING) * right + _SMOOTHING * even).mean(-1)
    return losses @ torch.tensor(MENU_WEIGHTS)
