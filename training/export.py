"""Writes a trained network as the one file that ships: two graphs, and an update to the base."""

import io
import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from runnerup.models.local.inputs import PHASES
from training.encoder_graph import OPSET, encoder_graph
from training.network import CALL_FLAGS, SLOTS, STEP_FLAGS, TOOL_TOKENS, WIDTH, Network, Summariser

_COARSENESS = 0.6
"""The rounding step of a matrix's update, in standard deviations. It packs to about 3 bits."""


class _OfEqualLengths(torch.nn.Module):
    def __init__(self, summariser: Summariser) -> None:
        super().__init__()
        self.summariser = summariser

    def forward(self, encoded):
        summaries, tokens = self.summariser(encoded, torch.ones_like(encoded[:, None, :, 0]))
        return summaries[:, 0], tokens


def export(network: Network, path: Path) -> None:
    network.eval()
    encoder = network.encoder
    arrays = {
        "encoder": _as_array(_encoder_with_summariser(network).SerializeToString()),
        "head": _as_array(_head(network).SerializeToString()),
        "kinds": encoder.kinds.detach().numpy(),
    }
    for name, base in encoder.base.items():
        if (update := (encoder.weight(name) - base).detach().numpy()).any():
            finest = np.abs(update).max() / 127
            unit = max(finest, _COARSENESS * update.std()) if update.ndim == 2 else finest
            arrays[f"{name}.update"] = np.rint(update / unit).astype(np.int8)
            arrays[f"{name}.unit"] = np.float32(unit)
    _save(path, arrays, dict.fromkeys(PHASES, (1.0, 0.0)))


def set_calibration(path: Path, calibration: dict) -> None:
    with np.load(path) as saved:
        arrays = dict(saved)
    _save(path, arrays, calibration)


def _save(path: Path, arrays: dict, calibration: dict) -> None:
    constants = _as_array(json.dumps(calibration).encode())
    np.savez_compressed(path, **arrays | {"calibration": constants})


def _as_array(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)


def _encoder_with_summariser(network: Network) -> onnx.ModelProto:
    model = encoder_graph()
    summariser = _traced(
        _OfEqualLengths(network.summariser).eval(),
        {"encoded": (torch.randn(2, 5, WIDTH), "texts length")},
        ["summaries", "token_rows"],
    )
    model.graph.node.extend(summariser.graph.node)
    model.graph.initializer.extend(summariser.graph.initializer)
    del model.graph.output[:]
    model.graph.output.extend(summariser.graph.output)
    return model


def _head(network: Network) -> onnx.ModelProto:
    texts, length, tools = 3, 7, 5
    members = torch.ones(texts, length)
    with torch.no_grad():
        summaries, tokens = network.summariser(torch.randn(length, WIDTH), members)
    inputs = {
        "texts": (summaries, "texts"),
        "tokens": (tokens, "length"),
        "members": (members, "texts length"),
        "tools": (summaries[:1].repeat(tools, 1), "tools"),
        "tool_tokens": (tokens[:1].repeat(tools, TOOL_TOKENS, 1), "tools"),
        "slots": (torch.ones(1, SLOTS, texts), "- - texts"),
        "flags": (torch.ones(1, STEP_FLAGS), ""),
        "calls": (torch.ones(1, tools, CALL_FLAGS), "- tools"),
        "offered": (torch.ones(1, 1, tools), "- - tools"),
    }
    return _traced(network.head, inputs, ["scores"])


def _traced(module: torch.nn.Module, inputs: dict, outputs: list[str]) -> onnx.ModelProto:
    """Each input has an example and the names of its leading axes, with `-` for a fixed one."""
    axes = {
        name: {axis: size for axis, size in enumerate(sizes.split()) if size != "-"}
        for name, (_, sizes) in inputs.items()
    }
    written = io.BytesIO()
    # The tracing exporter is deprecated, but needs no further package.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            module,
            tuple(example for example, _ in inputs.values()),
            written,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(written.getvalue())
