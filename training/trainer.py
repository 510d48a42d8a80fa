"""The training loop."""

import random
from pathlib import Path
from statistics import fmean

import torch

from training.batches import MENU_WEIGHTS, make_batch
from training.frozen import FrozenLayers
from training.network import Network
from training.sampling import Sampler

_ENCODER_RATE, _HEAD_RATE, _SMOOTHING, _WARM_UP_STEPS = 1.2e-4, 1e-3, 0.04, 50
_SLOWING_STEPS = 1500
"""The rates halve by this step. They do not depend on the last, so a run can be made longer."""
_AVERAGED_STEPS, _SAVE_EVERY, _KEEP_EVERY = 300, 50, 250
_ANCHOR_WEIGHT = 3.0
"""Without a pull toward the topics that it started with, the encoder forgets unfamiliar fields."""


def train(
    network: Network, frozen: FrozenLayers, sampler: Sampler, steps: int, folder: Path
) -> list[Path]:
    """Carries on from where it stopped. Gives checkpoints: running averages of the weights."""
    optimiser = _optimiser(network, frozen.count)
    rates = [group["lr"] for group in optimiser.param_groups]
    weights = {name: value for name, value in network.named_parameters() if value.requires_grad}
    done, average = 0, {name: value.detach().clone() for name, value in weights.items()}
    if (latest := folder / "latest.pt").exists():
        done, saved, moments, average = torch.load(latest)
        network.load_state_dict(saved, strict=False)
        optimiser.load_state_dict(moments)
    network.train()
    losses = []
    for number in range(done + 1, steps + 1):
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * min(number / _WARM_UP_STEPS, 1) / (1 + number / _SLOWING_STEPS)
        draw = random.Random(number)
        torch.manual_seed(number)
        batch = make_batch(sampler.step(draw), frozen, draw)
        scores, topics = network(batch, frozen.count)
        loss, drift = _loss(scores, batch), 1 - (topics * batch.topics).sum(-1).mean()
        (loss + _ANCHOR_WEIGHT * drift).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        for name, value in weights.items():
            average[name].lerp_(value.detach(), max(1 / _AVERAGED_STEPS, 5 / (number + 4)))
        losses.append(loss.item())
        if number % _KEEP_EVERY == 0 or number == steps:
            _save(average, folder / f"{number}.pt")
        if number % _SAVE_EVERY == 0 or number == steps:
            frozen.save()
            _save((number, weights, optimiser.state_dict(), average), latest)
            print(f"Step {number} of {steps}: loss {fmean(losses[-_SAVE_EVERY:]):.3f}", flush=True)
    return [folder / f"{n}.pt" for n in (*range(_KEEP_EVERY, steps, _KEEP_EVERY), steps)]


def _optimiser(network: Network, frozen_layers: int) -> torch.optim.Optimizer:
    network.encoder.requires_grad_(False)
    tuned = [each.requires_grad_() for each in network.encoder.parameters_from(frozen_layers)]
    groups = [
        {"params": tuned, "lr": _ENCODER_RATE, "weight_decay": 0},
        {"params": network.summariser.parameters(), "lr": _HEAD_RATE / 2},
        {"params": network.head.parameters(), "lr": _HEAD_RATE},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.05, fused=True)


def _save(contents: object, path: Path) -> None:
    torch.save(contents, partial := path.with_suffix(".partial"))
    partial.replace(path)


def _loss(scores, batch):
    """Smoothed cross-entropy, in which any one right option will do."""
    logs = scores.log_softmax(-1)
    options = torch.cat([batch.offered, torch.ones_like(logs[..., :1])], -1)
    right = logs.masked_fill(~batch.right, -torch.inf).logsumexp(-1)
    even = (logs * options).sum(-1) / options.sum(-1)
    losses = -((1 - _SMOOTHING) * right + _SMOOTHING * even).mean(-1)
    return losses @ torch.tensor(MENU_WEIGHTS)
