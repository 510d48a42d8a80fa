"""The model in torch: a BERT encoder that reads each text alone, and a head that compares them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from runnerup.models.local.bundle import newest
from runnerup.models.local.inputs import Kind

LAYOUT = newest().layout
WIDTH, TOOL_TOKENS, HEADS, LAYERS = LAYOUT.width, LAYOUT.tool_tokens, 12, 12
KINDS_LAYER = 4
"""Here each token is told its kind of text. The layers below are the base model's, unchanged."""
KEY, DIGEST, FACTS, WEIGHTINGS = 96, 64, 32, 2
SLOTS, STEP_FLAGS, CALL_FLAGS = map(len, (LAYOUT.slots, LAYOUT.step_facts, LAYOUT.tool_facts))
STATE, HIDDEN, MATCHES = 128, 128, 2 + 2 * WEIGHTINGS
_SUMMARY = [WIDTH, WIDTH, DIGEST, FACTS]
_SHARPNESS, _SCALE = 20.0, 15.0
_ABSENT = -1e4
_CALLED_LAST = LAYOUT.tool_facts.index("called_last_in_turn")


class Packed(NamedTuple):
    """Several texts to a row, so that little work goes into padding."""

    tokens: Tensor
    positions: Tensor
    kinds: Tensor
    owners: Tensor
    """The number of the text that each token is from, or -1."""


class Encoder(nn.Module):
    """BERT, in which a row may hold several texts, and any range of layers can be run."""

    def __init__(self, base: dict[str, Tensor]) -> None:
        super().__init__()
        self.base = base
        layers = tuple(f"encoder.layer.{n}." for n in range(KINDS_LAYER, LAYERS))
        self.tuned = nn.ParameterDict(
            {k.replace(".", "/"): v.clone() for k, v in base.items() if k.startswith(layers)}
        )
        self.kinds = nn.Parameter(torch.zeros(len(Kind), WIDTH))

    def weight(self, name: str) -> Tensor:
        return self.tuned.get(name.replace(".", "/"), self.base[name])

    def parameters_from(self, layer: int) -> list[Tensor]:
        return [value for name, value in self.tuned.items() if int(name.split("/")[2]) >= layer]

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"))

    def _norm(self, name: str, x: Tensor) -> Tensor:
        scale, shift = (self.weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        return functional.layer_norm(x, (WIDTH,), scale, shift, 1e-12)

    def embed(self, packed: Packed) -> Tensor:
        x = self.base["embeddings.word_embeddings.weight"][packed.tokens]
        x = x + self.base["embeddings.position_embeddings.weight"][packed.positions]
        return self._norm("embeddings", x + self.base["embeddings.token_type_embeddings.weight"][0])

    @torch.autocast("cpu", torch.bfloat16)
    def forward(self, x: Tensor, packed: Packed, layers: range) -> Tensor:
        apart = (packed.owners[:, :, None] != packed.owners[:, None, :])[:, None] * _ABSENT
        apart = apart.bfloat16()
        for number in layers:
            if number == KINDS_LAYER:
                x = x + self.kinds[packed.kinds]
            layer = f"encoder.layer.{number}"
            query, key, value = (
                self._linear(f"{layer}.attention.self.{part}", x)
                .unflatten(-1, (HEADS, -1))
                .transpose(1, 2)
                for part in ("query", "key", "value")
            )
            # Written out, since torch 2.13's fused attention is slow to differentiate on a CPU.
            read = (query * (WIDTH // HEADS) ** -0.5 @ key.mT + apart).softmax(-1) @ value
            read = self._linear(f"{layer}.attention.output.dense", read.transpose(1, 2).flatten(2))
            x = self._norm(f"{layer}.attention.output", x + read)
            wide = functional.gelu(self._linear(f"{layer}.intermediate.dense", x))
            x = self._norm(f"{layer}.output", x + self._linear(f"{layer}.output.dense", wide))
        return x


class Summariser(nn.Module):
    """Reduces the encoder's output to what is cached of a text."""

    def __init__(self) -> None:
        super().__init__()
        self.action = _zeroed(nn.Linear(WIDTH, WIDTH))
        self.keys = nn.Linear(WIDTH, KEY, bias=False)
        nn.init.orthogonal_(self.keys.weight)
        self.importance = _zeroed(nn.Linear(WIDTH, 1 + WEIGHTINGS))
        self.digest = nn.Linear(WIDTH, DIGEST)
        self.facts = nn.Linear(WIDTH, FACTS)

    def forward(self, x: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
        """A summary of each text and a row for each token. `members` is texts by tokens."""
        # `topic` is held close to the base encoder's embedding. `meaning` is free to move.
        importance = self.importance(x).clamp(-8, 8).exp()
        pooling = members * importance[..., 0].unsqueeze(-2)
        topic = functional.normalize(members @ x, dim=-1)
        pooled = functional.normalize(pooling @ x, dim=-1)
        meaning = functional.normalize(pooled + self.action(pooled), dim=-1)
        digest = self.digest(pooled * WIDTH**0.5 / 2)
        # A soft maximum: whether any token is a date, an id, or the name of such an argument.
        facts = torch.log(members @ (4 * self.facts(x)).clamp(-30, 30).exp()) / 4
        keys = functional.normalize(self.keys(x), dim=-1)
        summaries = torch.cat([topic, meaning, digest, facts], -1)
        return summaries, torch.cat([keys, importance[..., 1:]], -1)


class Head(nn.Module):
    """Scores steps against tools. A score starts as a cosine, and training adds the rest."""

    def __init__(self) -> None:
        super().__init__()
        self.state = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(SLOTS * (DIGEST + 1) + STEP_FLAGS, STATE), nn.GELU()
        )
        self.slot_weights = _zeroed(nn.Linear(STATE, SLOTS))
        self.slot_weights.bias.data = torch.tensor([1.0, 0.2, 0.3, 0.3, 0, 0.3, 0.1, 0.1, 0, 0, 0])
        self.from_state = nn.Linear(STATE, 2 * HIDDEN)
        self.from_tool = nn.Linear(DIGEST, 2 * HIDDEN)
        self.from_matches = nn.Linear(SLOTS * MATCHES, HIDDEN)
        self.from_calls = nn.Linear(CALL_FLAGS, HIDDEN)
        self.from_flags = _zeroed(nn.Linear(STEP_FLAGS, HIDDEN))
        self.from_missing = nn.Linear(2 * FACTS, HIDDEN)
        self.pair = nn.Sequential(nn.GELU(), nn.Linear(HIDDEN, HIDDEN), nn.GELU())
        self.deeper = nn.Sequential(
            nn.Linear(HIDDEN, 2 * HIDDEN), nn.GELU(), _zeroed(nn.Linear(2 * HIDDEN, HIDDEN))
        )
        self.first_score = _zeroed(nn.Linear(HIDDEN, 1))
        self.overview = nn.Sequential(nn.Linear(STATE + HIDDEN + 3 + HIDDEN, HIDDEN), nn.GELU())
        self.second_look = _zeroed(nn.Linear(HIDDEN, HIDDEN))
        self.no_tool = _zeroed(nn.Linear(HIDDEN, 1))

    def forward(self, texts, tokens, members, tools, tool_tokens, slots, flags, calls, offered):
        """Scores for each menu, step and option, with "no tool" last.

        `slots` is steps by slots by texts, one-hot. `offered` is menus by steps by tools.
        """
        topic, meaning, digest, facts = texts.split(_SUMMARY, -1)
        tool_topic, tool_meaning, tool_digest, needs = tools.split(_SUMMARY, -1)
        present = slots.sum(-1)
        state = self.state(torch.cat([(slots @ digest).flatten(1), present, flags], -1))

        # The query blends the slots. For "yes, do it", most of it comes from what was said before.
        weights = self.slot_weights(state)[:, None]
        query = functional.normalize((weights @ slots)[:, 0] @ meaning, dim=-1)
        cosines = torch.stack([topic @ tool_topic.T, meaning @ tool_meaning.T], -1)
        matches = 4 * torch.cat([cosines, _token_matches(tokens, members, tool_tokens)], -1) - 1
        matches = (slots @ matches.flatten(1)).reshape(slots.shape[0], SLOTS, -1, MATCHES)

        # What a tool needs and no text gives. The last slot is a tool, so it gives nothing.
        given = (slots @ facts + (1 - present[..., None]) * _ABSENT)[:, :-1]
        missing = [functional.relu(needs - g[:, None]) for g in (given[:, 0], given.amax(1))]
        state_sum, state_product = self.from_state(state)[:, None].split(HIDDEN, -1)
        tool_sum, tool_product = self.from_tool(tool_digest).split(HIDDEN, -1)
        pairs = self.pair(
            state_sum
            + tool_sum
            + state_product * tool_product
            + self.from_matches(matches.transpose(1, 2).flatten(2))
            + self.from_calls(4 * calls)
            + self.from_flags(4 * flags)[:, None]
            + self.from_missing(torch.cat(missing, -1))
        )
        pairs = pairs + self.deeper(pairs)
        scores = _SCALE * (query @ tool_meaning.T) + 4 * self.first_score(pairs)[..., 0]
        return self._among(offered, scores, pairs, state, calls[..., _CALLED_LAST])

    def _among(self, offered, scores, pairs, state, called_last):
        """Weighs each tool, and calling none, in the light of the menu's best tools."""
        scores = scores + (1 - offered) * _ABSENT
        shares = scores.softmax(-1)
        best = (shares.transpose(0, 1) @ pairs).transpose(0, 1)
        figures = [scores.amax(-1) / 5 - 1, shares.amax(-1), 1 / offered.sum(-1)]
        state = state + torch.zeros_like(best[..., :1])
        # Whether the tool just called was the one asked for, or only a step toward it.
        done = ((offered * called_last).transpose(0, 1) @ pairs).transpose(0, 1)
        overview = self.overview(torch.cat([state, best, torch.stack(figures, -1), done], -1))
        second = self.second_look(overview).transpose(0, 1) @ pairs.transpose(1, 2)
        scores = scores + second.transpose(0, 1) / 4
        return torch.cat([scores, 5 + 4 * self.no_tool(overview)], -1)


def _token_matches(tokens: Tensor, members: Tensor, tool_tokens: Tensor) -> Tensor:
    """For each text and tool: how much of the text the tool covers, and the reverse."""
    keys, weights = tokens.split([KEY, WEIGHTINGS], -1)
    tool_keys, tool_weights = tool_tokens.split([KEY, WEIGHTINGS], -1)
    # A padding token has a key of zeros, so it is close to nothing, and it has no weight.
    closeness = torch.exp(_SHARPNESS * (keys @ tool_keys.flatten(0, 1).T))
    in_tool = closeness.reshape(keys.shape[0], -1, TOOL_TOKENS).sum(-1).log() / _SHARPNESS
    in_text = (members @ closeness).log().reshape(members.shape[0], -1, TOOL_TOKENS) / _SHARPNESS
    shares = members * weights.T[:, None]
    of_text = (shares / shares.sum(-1, keepdim=True)) @ in_tool
    of_tool = in_text.transpose(0, 1) @ (tool_weights / tool_weights.sum(1, keepdim=True))
    return torch.cat([of_text.permute(1, 2, 0), of_tool.transpose(0, 1)], -1)


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Network(nn.Module):
    def __init__(self, base: dict[str, Tensor]) -> None:
        super().__init__()
        self.encoder = Encoder(base)
        self.summariser = Summariser()
        self.head = Head()

    def forward(self, batch, frozen_layers: int) -> tuple[Tensor, Tensor]:
        """The scores, and each text's topic."""
        x = self.encoder(batch.states, batch.packed, range(frozen_layers, LAYERS))
        summaries, tokens = self.summariser(x.flatten(0, 1).float()[batch.order], batch.members)
        padded = torch.cat([tokens, torch.zeros_like(tokens[:1])])
        members = batch.members[batch.said]
        said_tokens = members.any(0)
        scores = self.head(
            summaries[batch.said],
            tokens[said_tokens],
            members[:, said_tokens],
            summaries[: len(batch.tool_tokens)],
            padded[batch.tool_tokens],
            batch.slots,
            batch.flags,
            batch.calls,
            batch.offered,
        )
        return scores, summaries[:, :WIDTH]
