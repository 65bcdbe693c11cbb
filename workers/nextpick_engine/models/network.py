"""A linear model with a hidden layer beside it: the form in which a learned model is kept."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

Link = Literal["softmax", "sigmoid", "identity"]
LINKS: dict[str, Link] = {"classification": "softmax", "multilabel": "sigmoid", "regression": "identity"}


def apply_link(scores: Tensor, link: Link) -> Tensor:
    return scores.softmax(1) if link == "softmax" else scores.sigmoid() if link == "sigmoid" else scores


def losses(scores: Tensor, targets: Tensor, link: Link) -> Tensor:
    """Each row's cross-entropy or half squared error. The slope in the scores is link(scores) − targets."""
    if link == "softmax":
        return cross_entropy(scores, targets, reduction="none")
    if link == "sigmoid":
        return binary_cross_entropy_with_logits(scores, targets, reduction="none").sum(1)
    return (scores - targets).square().sum(1) / 2


@dataclass(frozen=True)
class Network:
    """link(x W + b + relu(x U + c) V). It has weights only, and no item's vector."""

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
