"""Writes a trained model as ONNX."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from nextpick.inference import INPUT, output_name
from nextpick_engine.models.network import Network
from nextpick_engine.numerics.space import LARGEST_COORDINATE
from nextpick_worker.models.trained import TrainedModel

# Those of 2022, so that older runtimes open the file too.
OPSET, IR_VERSION = 17, 8


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An input is the name of an earlier result, or else a constant. Gives the name of this result."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        result = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
        return name


def to_onnx(model: TrainedModel) -> bytes:
    """The input is `embeddings`, in the pool's own units. The output is `probabilities`, or `values`."""
    graph = _Graph()
    scaled = graph.add("Mul", graph.add("Sub", INPUT, model.centre.numpy()), 1 / model.scale)
    points = graph.add("Clip", scaled, -LARGEST_COORDINATE, LARGEST_COORDINATE)
    shares = []
    for share, part in model.parts:
        assert isinstance(part, Network)
        shares.append(graph.add("Mul", _network(graph, points, part), share))
    output = output_name(model.task)
    graph.nodes.append(helper.make_node("Sum", shares, [output]))
    width = model.predict(model.centre.numpy()[None]).shape[1]
    body = helper.make_graph(
        graph.nodes,
        "nextpick",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["rows", model.dimension])],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["rows", width])],
        graph.constants,
    )
    opsets = [helper.make_opsetid("", OPSET)]
    content: bytes = helper.make_model(
        body, producer_name="nextpick", ir_version=IR_VERSION, opset_imports=opsets
    ).SerializeToString()
    return content


def _network(graph: _Graph, points: str, network: Network) -> str:
    state = network.state()
    scores = graph.add("Gemm", points, state["weights"], state["bias"])
    if len(network.hidden_bias):
        hidden = graph.add("Relu", graph.add("Gemm", points, state["hidden_weights"], state["hidden_bias"]))
        scores = graph.add("Add", scores, graph.add("MatMul", hidden, state["output_weights"]))
    return graph.add(network.link.capitalize(), scores)
