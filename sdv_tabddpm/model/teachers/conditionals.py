"""One variable given others, learned by trees. Each answer comes from a leaf that many people share."""

from __future__ import annotations

from contextlib import ContextDecorator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import ThreadpoolController

from tabddpm_onnx.core.columns.layout import Floats, Positions

from ...table.crowd import COMMON

FOLDS, TREES = 4, 8
RESIDUAL_LEAF, LABEL_LEAF = 25, 15  # rows
LABEL_LEAVES, LARGEST_LEAF = 40, 50  # many small leaves would tell whose labels they hold
TOLD_APART = 32  # the commonest labels, which decide a tree's splits
FEWEST_BOOSTED = 200  # rows
PENALTIES = np.logspace(-3, 4, 8)
BOOSTING = {
    "max_leaf_nodes": 8,
    "max_bins": 63,
    "early_stopping": True,
    "n_iter_no_change": 8,
    "validation_fraction": 0.15,
    "random_state": 0,
}

# Small trees gain nothing from threads, and on a busy machine those wait for each other a hundred times as long.
on_one_thread: ContextDecorator = ThreadpoolController().wrap(limits=1)


@dataclass(frozen=True)
class Examples:
    features: Any  # (rows, features) float32
    values: Floats
    families: Positions


class Conditional(Protocol):
    def draw(self, features: Any, random: np.random.Generator) -> Floats: ...


def one_hot(labels: Floats, commonest: Floats) -> Any:
    return (labels[:, None] == commonest).astype(np.float32)


def commonest_of(labels: Floats) -> Floats:
    distinct, counts = np.unique(labels, return_counts=True)
    return np.asarray(distinct[np.argsort(-counts, kind="stable")[:TOLD_APART]])


def _dealt(rows: int, hands: int) -> list[Positions]:
    return [hand for first in range(hands) if len(hand := np.arange(first, rows, hands))]


class Donors:
    """The value of a real row from the same leaf of a small forest, which is grown to tell `targets` apart."""

    def __init__(self, examples: Examples, targets: Floats, leaf: int, trees: int) -> None:
        sizes = np.bincount(examples.families)
        weights, least = 1 / sizes[examples.families], min(0.5, COMMON / np.count_nonzero(sizes))
        self.trees, self.values, self.leaves = [], [], []
        for seed in range(trees):
            tree = DecisionTreeRegressor(
                min_samples_leaf=leaf,
                min_weight_fraction_leaf=least,
                max_features=0.5 if trees > 1 else None,
                random_state=seed,
            )
            leaves = tree.fit(examples.features, targets, weights).apply(examples.features)
            self.trees.append(tree)
            self.values.append(examples.values[order := np.argsort(leaves)])
            self.leaves.append(leaves[order])

    def draw(self, features: Any, random: np.random.Generator) -> Floats:
        drawn = np.empty(len(features))
        for rows, tree, leaves, values in zip(
            _dealt(len(features), len(self.trees)), self.trees, self.leaves, self.values, strict=False
        ):
            reached = tree.apply(features[rows])
            drawn[rows] = values[random.integers(*(np.searchsorted(leaves, reached, end) for end in ("left", "right")))]
        return drawn


class Flag:
    def __init__(self, examples: Examples) -> None:
        self.model = HistGradientBoostingClassifier(**BOOSTING).fit(examples.features, examples.values)

    def draw(self, features: Any, random: np.random.Generator) -> Floats:
        is_second = random.random(len(features)) < self.model.predict_proba(features)[:, 1]
        return np.asarray(self.model.classes_[is_second.astype(int)])


class _Mean:
    def __init__(self, features: Any, values: Floats, *, is_boosted: bool) -> None:
        self.line = RidgeCV(PENALTIES).fit(features.astype(float), values)
        self.trees = None
        if is_boosted:
            line = self.line.predict(features)
            self.trees = HistGradientBoostingRegressor(**BOOSTING).fit(np.column_stack([features, line]), values - line)

    def __call__(self, features: Any) -> Floats:
        line = self.line.predict(features)
        return np.asarray(line + (self.trees.predict(np.column_stack([features, line])) if self.trees else 0))


class Number:
    """A mean, plus a donor's residual. That is from a mean which never saw the donor, or it would be too small."""

    def __init__(self, examples: Examples, *, is_rough: bool) -> None:
        features, values = examples.features, examples.values
        folds = np.unique(examples.families, return_inverse=True)[1] % FOLDS
        if is_rough or folds.max() < FOLDS - 1:
            self.means = [_Mean(features, values, is_boosted=False)]
            means = self.means[0](features)
        else:
            self.means, means, is_boosted = [], np.empty(len(values)), len(values) >= FEWEST_BOOSTED
            for is_out in (folds == fold for fold in range(FOLDS)):
                self.means.append(_Mean(features[~is_out], values[~is_out], is_boosted=is_boosted))
                means[is_out] = self.means[-1](features[is_out])
        residuals = Examples(np.column_stack([features, means]), values - means, examples.families)
        targets = residuals.values if is_rough else np.abs(residuals.values)
        self.donors = Donors(residuals, targets, RESIDUAL_LEAF, 1 if is_rough else TREES)

    def draw(self, features: Any, random: np.random.Generator) -> Floats:
        means = np.empty(len(features))
        for rows, mean in zip(np.array_split(np.arange(len(features)), len(self.means)), self.means, strict=True):
            means[rows] = mean(features[rows]) if len(rows) else 0
        return means + self.donors.draw(np.column_stack([features, means]), random)


def label_given(examples: Examples, *, is_rough: bool) -> Conditional:
    counts = np.unique(examples.values, return_counts=True)[1]
    if len(counts) == 2 and counts.min() >= LABEL_LEAF and counts.sum() >= FEWEST_BOOSTED and not is_rough:
        return Flag(examples)
    targets = one_hot(examples.values, commonest_of(examples.values))
    leaf = int(np.clip(len(np.unique(examples.families)) / LABEL_LEAVES, LABEL_LEAF, LARGEST_LEAF))
    return Donors(examples, targets, leaf, 1 if is_rough else TREES)
