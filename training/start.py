"""Reads a shipped generation's weights back into the network, as the start of training."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx.numpy_helper import to_array

from training.network import Network


@torch.no_grad()
def restore(network: Network, path: Path) -> None:
    """Inputs that the network has gained since then come last, and start with no weight."""
    with np.load(path) as saved:
        network.encoder.kinds.copy_(torch.from_numpy(saved["kinds"]))
        for key, weight in network.encoder.tuned.items():
            name = key.replace("/", ".")
            weight += torch.from_numpy(saved[f"{name}.update"] * saved[f"{name}.unit"])
        found = _weights_in(saved["encoder"]) | _weights_in(saved["head"], "head.")
    parameters = dict(network.named_parameters())
    for name in found.keys() & parameters.keys():
        old = torch.tensor(found[name])
        parameters[name].zero_()[..., : old.shape[-1]] = old


def _weights_in(graph_bytes: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
    graph = onnx.load_from_string(graph_bytes.tobytes()).graph
    stored = {t.name: to_array(t) for t in graph.initializer if not t.external_data}
    # The exporter transposes some matrices and drops their names, which their nodes still bear.
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in stored:
            modules = node.name.split("/")[1:-1]
            path = modules[-1] if "." in modules[-1] else ".".join(modules)
            stored[f"{path}.weight"] = stored[node.input[1]].T
    return {prefix + name: weight for name, weight in stored.items()}
