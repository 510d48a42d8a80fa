"""The encoder as an ONNX graph with no weights in it. They are supplied when it is loaded."""

from itertools import count

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from training.network import HEADS, KINDS_LAYER, LAYERS, WIDTH

OPSET, IR_VERSION = 17, 8
_CONTRIB = "com.microsoft"


class _Builder:
    def __init__(self) -> None:
        self.nodes, self.initializers, self._numbers = [], [], count()

    def op(self, kind: str, *inputs: str, domain: str = "", **attributes) -> str:
        output = f"t{next(self._numbers)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], domain=domain, **attributes))
        return output

    def constant(self, value: np.generic) -> str:
        self.initializers.append(numpy_helper.from_array(value, f"c{next(self._numbers)}"))
        return self.initializers[-1].name

    def supplied(self, name: str, *shape: int, kind: int = TensorProto.FLOAT) -> str:
        tensor = TensorProto(name=name, dims=shape, data_type=kind)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="supplied")
        self.initializers.append(tensor)
        return name

    def linear(self, name: str, x: str, inputs: int, outputs: int) -> str:
        """In 8 bits, without the bias. Each token has its own scale, so a batch changes nothing."""
        largest = self.op("ReduceMax", self.op("Abs", x), axes=[-1])
        middle, step = self.constant(np.uint8(128)), self.constant(np.float32(1 / 127))
        product = self.op(
            "MatMulIntegerToFloat",
            self.op("QuantizeLinear", self.op("Div", x, largest), step, middle),
            self.supplied(f"{name}.weight", inputs, outputs, kind=TensorProto.INT8),
            step,
            self.supplied(f"{name}.scale", outputs),
            middle,
            domain=_CONTRIB,
        )
        return self.op("Mul", product, largest)

    def norm_weights(self, name: str) -> list[str]:
        return [self.supplied(f"{name}.LayerNorm.{part}", WIDTH) for part in ("weight", "bias")]

    def output(self, name: str, x: str, inputs: int, residual: str) -> str:
        # onnxruntime 1.32's fused SkipLayerNormalization is slower than a sum and a norm.
        x = self.linear(f"{name}.dense", x, inputs, WIDTH)
        x = self.op("Sum", x, self.supplied(f"{name}.dense.bias", WIDTH), residual)
        return self.op("LayerNormalization", x, *self.norm_weights(name), epsilon=1e-12)

    def layer(self, name: str, x: str) -> str:
        joined = self.linear(f"{name}.attention.self", x, WIDTH, 3 * WIDTH)
        joined = self.op("Add", joined, self.supplied(f"{name}.attention.self.bias", 3 * WIDTH))
        parts = [f"{joined}_{part}" for part in "qkv"]
        self.nodes.append(helper.make_node("Split", [joined], parts, axis=-1))
        read = self.op("MultiHeadAttention", *parts, num_heads=HEADS, domain=_CONTRIB)
        x = self.output(f"{name}.attention.output", read, WIDTH, x)
        wide = self.linear(f"{name}.intermediate.dense", x, WIDTH, 4 * WIDTH)
        bias = self.supplied(f"{name}.intermediate.dense.bias", 4 * WIDTH)
        wide = self.op("BiasGelu", wide, bias, domain=_CONTRIB)
        return self.output(f"{name}.output", wide, 4 * WIDTH, x)


def encoder_graph() -> ModelProto:
    """From the summed embeddings of texts of one length, and their kinds, to `encoded`."""
    graph = _Builder()
    weights = graph.norm_weights("embeddings")
    x = graph.op("LayerNormalization", "embedded", *weights, epsilon=1e-12)
    for number in range(LAYERS):
        if number == KINDS_LAYER:
            x = graph.op("Add", x, graph.op("Gather", graph.supplied("kinds", 4, WIDTH), "kind"))
        x = graph.layer(f"encoder.layer.{number}", x)
    graph.nodes.append(helper.make_node("Identity", [x], ["encoded"]))
    shape = ["texts", "length", WIDTH]
    inputs = [
        helper.make_tensor_value_info("embedded", TensorProto.FLOAT, shape),
        helper.make_tensor_value_info("kind", TensorProto.INT64, ["texts", 1]),
    ]
    outputs = [helper.make_tensor_value_info("encoded", TensorProto.FLOAT, shape)]
    return helper.make_model(
        helper.make_graph(graph.nodes, "encoder", inputs, outputs, graph.initializers),
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(_CONTRIB, 1)],
        ir_version=IR_VERSION,
    )
