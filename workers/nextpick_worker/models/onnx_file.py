"""Writes a trained model as ONNX, and runs such a file on a GPU."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from onnx import NodeProto, TensorProto, helper, load_from_string, numpy_helper
from torch import Tensor

from nextpick.inference import INPUT, output_name
from nextpick_engine.models.learner.model import TrainedModel
from nextpick_engine.models.network import Network
from nextpick_engine.models.trees import Trees
from nextpick_engine.numerics.space import LARGEST_COORDINATE

# Those of 2022, so that older runtimes open the file too.
OPSET, IR_VERSION = 17, 8
ML_DOMAIN, ML_OPSET = "ai.onnx.ml", 3
_IN_TORCH: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Clip": torch.clamp,
    "Gemm": lambda points, weights, bias: torch.addmm(bias, points, weights),
    "Identity": lambda scores: scores,
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Softmax": lambda scores: scores.softmax(1),
    "Sub": torch.sub,
    "Sum": lambda *shares: torch.stack(shares).sum(0),
}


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
        self.constants.append(numpy_helper.from_array(torch.as_tensor(value).float().cpu().numpy(), name))
        return name


def to_onnx(model: TrainedModel) -> bytes:
    """The input is `embeddings`, in the pool's own units. The output is `probabilities`, or `values`."""
    graph, centre = _Graph(), model.centre.cpu().numpy()
    scaled = graph.add("Mul", graph.add("Sub", INPUT, centre), 1 / model.scale)
    points = graph.add("Clip", scaled, -LARGEST_COORDINATE, LARGEST_COORDINATE)
    shares = []
    for share, part in model.parts:
        assert isinstance(part, Network | Trees)
        scores = _network(graph, points, part) if isinstance(part, Network) else _trees(graph, points, part)
        shares.append(graph.add("Mul", graph.add(part.link.capitalize(), scores), share))
    output = output_name(model.task)
    graph.nodes.append(helper.make_node("Sum", shares, [output]))
    width = model.predict(centre[None]).shape[1]
    body = helper.make_graph(
        graph.nodes,
        "nextpick",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["rows", model.dimension])],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["rows", width])],
        graph.constants,
    )
    opsets = [helper.make_opsetid("", OPSET)]
    if any(node.domain == ML_DOMAIN for node in graph.nodes):
        opsets.append(helper.make_opsetid(ML_DOMAIN, ML_OPSET))
    content: bytes = helper.make_model(
        body, producer_name="nextpick", ir_version=IR_VERSION, opset_imports=opsets
    ).SerializeToString()
    return content


def as_torch(content: bytes) -> Callable[[Tensor], Tensor] | None:
    """What `to_onnx` wrote, as a function of vectors on any device. None for a model with trees."""
    graph = load_from_string(content).graph
    if any(node.op_type not in _IN_TORCH or node.attribute for node in graph.node):
        return None

    @cache
    def constants(device: torch.device) -> dict[str, Tensor]:
        return {
            one.name: torch.tensor(numpy_helper.to_array(one), device=device) for one in graph.initializer
        }

    def run(vectors: Tensor) -> Tensor:
        values = constants(vectors.device) | {INPUT: vectors}
        for node in graph.node:
            values[node.output[0]] = _IN_TORCH[node.op_type](*(values[name] for name in node.input))
        return values[graph.output[0].name]

    return run


def _network(graph: _Graph, points: str, network: Network) -> str:
    scores = graph.add("Gemm", points, network.weights, network.bias)
    hidden = graph.add("Relu", graph.add("Gemm", points, network.hidden_weights, network.hidden_bias))
    return graph.add("Add", scores, graph.add("MatMul", hidden, network.output_weights))


def _trees(graph: _Graph, points: str, trees: Trees) -> str:
    state = {name: value.cpu().numpy() for name, value in vars(trees).items() if isinstance(value, Tensor)}
    nodes, classes = np.arange(len(trees.values)), len(trees.bias)
    tree = np.searchsorted(state["roots"], nodes, side="right") - 1
    root = state["roots"][tree]
    is_leaf = state["children"][:, 0] == nodes
    children = np.where(is_leaf[:, None], 0, state["children"] - root[:, None])
    return graph.add(
        "TreeEnsembleRegressor",
        points,
        domain=ML_DOMAIN,
        n_targets=classes,
        base_values=state["bias"].tolist(),
        nodes_treeids=tree.tolist(),
        nodes_nodeids=(nodes - root).tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=state["columns"].tolist(),
        nodes_values=state["thresholds"].tolist(),
        nodes_truenodeids=children[:, 0].tolist(),
        nodes_falsenodeids=children[:, 1].tolist(),
        target_treeids=tree[is_leaf].repeat(classes).tolist(),
        target_nodeids=(nodes - root)[is_leaf].repeat(classes).tolist(),
        target_ids=list(range(classes)) * int(is_leaf.sum()),
        target_weights=state["values"][is_leaf].ravel().tolist(),
    )
