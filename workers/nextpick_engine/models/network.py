"""A linear model with an optional hidden layer beside it: the form in which a learned model is kept."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import torch
from torch import Tensor

from nextpick_engine.models.base import TensorFields

Link = Literal["softmax", "sigmoid", "identity"]
LINKS: dict[str, Link] = {"classification": "softmax", "multilabel": "sigmoid", "regression": "identity"}


def apply_link(scores: Tensor, link: Link) -> Tensor:
    return scores.softmax(1) if link == "softmax" else scores.sigmoid() if link == "sigmoid" else scores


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

    @classmethod
    def linear(cls, link: Link, weights: Tensor, bias: Tensor) -> Self:
        return cls(link, weights, bias, weights[:, :0], bias[:0], weights[:0])

    def scores(self, points: Tensor) -> Tensor:
        hidden = torch.addmm(self.hidden_bias, points, self.hidden_weights).relu_()
        return torch.addmm(self.bias, points, self.weights).addmm_(hidden, self.output_weights)

    def predict(self, points: Tensor) -> Tensor:
        return apply_link(self.scores(points), self.link)
