"""Gradient-boosted trees (Friedman 2001), for tables. One tree serves all classes.

scikit-learn grows each tree. The loop is here so that the folds of the cross-validation advance together and
stop at the best round: their average is then the model, and nothing is fitted twice. Its own histogram
boosting was less accurate on a few hundred labels, and grows a tree for each class.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.models.cross_validation import FOLDS, Targets
from nextpick_engine.models.network import Link, apply_link, losses
from nextpick_engine.monitor import Monitor
from nextpick_engine.pool import Floats, Rows

MOST_ROUNDS, PATIENCE = 100, 15
RATE = 0.19
PENALTY = 1.0
ROWS_A_TREE, COLUMNS_A_SPLIT = 1500, 100
SKETCH = 5
"""With more classes, splits are chosen on so many random mixes of them (Iosipoi and Vakhrushev 2022)."""
MOST_VALUES = 6 * 10**8
"""Labels × classes × rounds, and likewise the cost of growing the trees: a second or two of each."""


@dataclass(frozen=True)
class Trees:
    """link(bias + the sum of one leaf of each tree). The nodes of all trees are numbered together."""

    link: Link
    depth: int
    bias: Tensor
    roots: Tensor
    columns: Tensor
    thresholds: Tensor
    children: Tensor
    """(nodes, 2): for a value at most the threshold, and above it. A leaf is its own child."""
    values: Tensor
    """(nodes, classes)."""

    def rescaled(self, factor: float, offset: float) -> Self:
        return replace(self, bias=factor * self.bias + offset, values=factor * self.values)

    def to(self, device: torch.device) -> Self:
        moved: dict[str, Any] = {
            name: v.to(device) for name, v in vars(self).items() if isinstance(v, Tensor)
        }
        return replace(self, **moved)

    def predict(self, points: Tensor) -> Tensor:
        nodes = self.roots.expand(len(points), -1)
        for _ in range(self.depth):
            above = points.gather(1, self.columns.take(nodes)) > self.thresholds.take(nodes)
            nodes = self.children.take(2 * nodes + above)
        return apply_link(
            torch.nn.functional.embedding_bag(nodes, self.values, mode="sum") + self.bias, self.link
        )


def boost(
    points: Tensor, labels: Targets, link: Link, rng: np.random.Generator, monitor: Monitor
) -> tuple[Trees, Tensor]:
    """The trees, and for each label the prediction of those that did not see it."""
    targets, folds = labels.values, labels.folds()
    inputs, (count, classes) = np.ascontiguousarray(points.numpy()), targets.shape
    depth = int(np.clip(np.log2(count) - 5, 2, 7))
    shares = ((targets.sum(0) + 1e-4) / (count + 2e-4)).clamp_max(1 - 1e-6)
    bias = {"softmax": shares.log(), "sigmoid": shares.logit(), "identity": targets.mean(0)}[link]
    scores = bias.repeat(FOLDS, count, 1)
    grown: list[tuple[Any, Tensor]] = []
    least, best, held_out = np.inf, 0, scores[0]
    state = np.random.RandomState(rng.integers(2**32))
    cost = (
        min(count, ROWS_A_TREE) * depth * min(inputs.shape[1], COLUMNS_A_SPLIT) * (10 + min(classes, SKETCH))
        + 50 * targets.numel()
    )
    rounds = int(np.clip(MOST_VALUES // cost, 20, MOST_ROUNDS))
    rate = min(0.5, RATE * (MOST_ROUNDS / rounds) ** 0.5)
    for number in range(1, rounds + 1):
        monitor.tick(number / rounds)
        for fold in range(FOLDS):
            rows = rng.permutation(np.flatnonzero(folds != fold))
            tree, leaves, values = _grow(
                inputs, rows, apply_link(scores[fold], link), labels, link, depth, state
            )
            scores[fold] += rate * values[leaves]
            grown.append((tree, rate / FOLDS * values))
        unseen = scores[folds, np.arange(count)]
        if (loss := float(labels.weights @ losses(unseen, targets, link))) < least:
            least, best, held_out = loss, number, unseen
        elif number >= best + PATIENCE:
            break
    return _joined(grown[: best * FOLDS], link, depth, bias), apply_link(held_out, link)


def _grow(
    inputs: Floats,
    rows: Rows,
    predicted: Tensor,
    targets: Targets,
    link: Link,
    depth: int,
    state: np.random.RandomState,
) -> tuple[Any, Tensor, Tensor]:
    """A tree on some of `rows`, the leaf of every input, and for each leaf a Newton step on all of `rows`."""
    # scikit-learn takes a second to import, which only a table should wait for.
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    residuals, width = targets.values - predicted, inputs.shape[1]
    weights = targets.weights[:, None]
    curvatures = torch.ones_like(predicted) if link == "identity" else predicted * (1 - predicted)
    some = rows[: min(ROWS_A_TREE, len(rows) * 4 // 5)]
    grower = DecisionTreeRegressor(
        max_depth=depth,
        max_features=min(width, COLUMNS_A_SPLIT),
        random_state=state,
    )
    guide = residuals[some].double().numpy()
    if guide.shape[1] > SKETCH:
        guide = guide @ state.standard_normal((guide.shape[1], SKETCH))
    with config_context(skip_parameter_validation=True):
        tree = grower.fit(inputs[some], guide, weights.numpy()[some, 0], check_input=False).tree_
    leaves = torch.as_tensor(tree.apply(inputs))
    slope, curvature = (
        each.new_zeros(tree.node_count, each.shape[1]).index_add_(0, leaves[rows], (weights * each)[rows])
        for each in (residuals, curvatures)
    )
    return tree, leaves, slope / (curvature + PENALTY)


def _joined(grown: list[tuple[Any, Tensor]], link: Link, depth: int, bias: Tensor) -> Trees:
    trees = [tree for tree, _ in grown]
    sizes = np.array([tree.node_count for tree in trees])
    roots = sizes.cumsum() - sizes
    children = np.concatenate([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
    own = np.arange(len(children))[:, None]
    return Trees(
        link,
        depth,
        bias,
        torch.as_tensor(roots),
        torch.as_tensor(np.concatenate([tree.feature for tree in trees]).clip(min=0)),
        torch.as_tensor(np.concatenate([tree.threshold for tree in trees])).float(),
        torch.as_tensor(np.where(children < 0, own, children + roots.repeat(sizes)[:, None])),
        torch.cat([values for _, values in grown]),
    )
