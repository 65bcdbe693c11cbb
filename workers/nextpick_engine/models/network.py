"""A linear model with a hidden layer beside it: the form in which a learned model is kept."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from nextpick_engine.models.base import TensorFields

Link = Literal["softmax", "sigmoid", "identity"]
LINKS: dict[str, Link] = {"classification": "softmax", "multilabel": "sigmoid", "regression": "identity"}


def apply_link(scores: Tensor, link: Link) -> Tensor:
    return scores.softmax(1) if link == "softmax" else scores.sigmoid() if link == "sigmoid" else scores


def summed_loss(scores: Tensor, targets: Tensor, link: Link) -> float:
    """Cross-entropy, or half the squared error. Its slope in the scores is link(scores) − targets."""
    if link == "identity":
        return float((scores - targets).square().sum()) / 2
    loss = cross_entropy if link == "softmax" else binary_cross_entropy_with_logits
    return float(loss(scores, targets, reduction="sum"))


@dataclass(frozen=True)
class Network(TensorFields):
    """link(x W + b + relu(x U + c) V). It has weights only, and no item's vector."""

    kind: ClassVar[str] = "network"

    link: Link
    weights: Tensor
    bias: Tensor
    hidden_weights: Tensor
    hidden_bias: Tensor
    output_weights: Tensor

    def rescaled(self, factor: float, offset: Tensor | float = 0.0) -> Self:
        """The network whose scores are factor · scores + offset."""
        return replace(
            self,
            weights=factor * self.weights,
            bias=factor * self.bias + offset,
            output_weights=factor * self.output_weights,
        )

    def scores(self, points: Tensor) -> Tensor:
        hidden = torch.addmm(self.hidden_bias, points, self.hidden_weights).relu_()
        return torch.addmm(self.bias, points, self.weights).addmm_(hidden, self.output_weights)

    def predict(self, points: Tensor) -> Tensor:
        return apply_link(self.scores(points), self.link)
