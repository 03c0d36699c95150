"""One variable's released distribution: fine values to draw from, in the few cells that the joint model knows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Floats

from .ledger import Counts

GOLDEN = (5**0.5 - 1) / 2


def octave_of(numbers: Floats) -> Floats:
    """The power of two at or below each number's size, with its sign."""
    return np.ldexp(np.sign(numbers) / 2, np.frexp(numbers)[1]) + 0.0


def onto_total(counts: Floats, total: float) -> Floats:
    """The nearest counts that are not negative and have this sum."""
    descending = np.sort(counts)[::-1]
    return np.maximum(counts - ((np.cumsum(descending) - total) / np.arange(1, len(counts) + 1)).max(), 0)


def with_heavy_ends(weights: Floats) -> Floats:
    """For pooling a number: its tails hold most of its variance, so they get narrower pools."""
    ranks = (np.cumsum(weights) - weights / 2) / weights.sum()
    stressed = weights / np.sqrt(ranks * (1 - ranks) + 0.005)
    return stressed * weights.sum() / stressed.sum()


def pool(weights: Floats, most: int, least: float = 0.0) -> Counts:
    """Number runs of neighbours, of like weight and about `least` or more. A heavy one fills only one run."""
    if len(weights) <= most and weights.min() >= least:
        return np.arange(len(weights))
    heaviest = np.sort(weights)[::-1][:most]
    rest = weights.sum() - np.cumsum(heaviest) + heaviest
    size = max((rest / (most - np.arange(len(heaviest)))).min(), least, weights.min())
    parts = np.minimum(weights / size, 1)
    parts *= max(1, round(parts.sum())) / parts.sum()
    return np.unique(np.floor(np.cumsum(parts) - parts / 2), return_inverse=True)[1]


def evenly(groups: Counts, random: np.random.Generator) -> Floats:
    """A uniform draw for each row. Those of one group are spread evenly, which takes most of the luck out of counts."""
    order = random.permutation(len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    draws = np.empty(len(groups))
    draws[order] = (random.random() + GOLDEN * np.arange(len(groups))) % 1
    return draws


@dataclass(frozen=True)
class Histogram:
    values: Any  # categories' keys; or numbers, ascending, and then NaN if it is one
    weights: Floats  # in rows
    cells: Counts  # of each value, ascending from 0
    is_ordered: bool
    unlisted: float = 0.0  # rows of other categories, if they have a cell: the last

    @property
    def is_number(self) -> bool:
        return bool(self.values.dtype.kind == "f")

    @property
    def cell_weights(self) -> Floats:
        return np.append(np.bincount(self.cells, self.weights), [self.unlisted] if self.unlisted else [])

    @property
    def cells_apart(self) -> int:
        """How many of the last cells are like no other, and so are never pooled."""
        return int(np.isnan(self.values[-1]) if self.is_number else self.unlisted > 0)

    def cells_of(self, values: pd.Series) -> Counts:
        """A number goes by the nearest value. A stray gets the cell that is apart, or else the commonest."""
        weights = self.cell_weights
        stray = len(weights) - 1 if self.cells_apart else int(weights.argmax())
        if not self.is_number:
            return np.append(self.cells, stray)[pd.Index(self.values).get_indexer(values)]
        numbers = self.values[~np.isnan(self.values)]
        nearest = np.searchsorted((numbers[:-1] + numbers[1:]) / 2, values.to_numpy())
        return np.where(np.isfinite(values), self.cells[nearest], stray)

    def draw(self, cells: Counts, random: np.random.Generator) -> Any:
        """A value within each of `cells`. For an unlisted category, any."""
        ends = np.cumsum(self.weights)
        highs = np.cumsum(np.bincount(self.cells, self.weights))
        lows, highs = np.array([0, *highs[:-1], 0]), np.array([*highs, highs[-1]])
        places = lows[cells] + evenly(cells, random) * (highs - lows)[cells]
        return self.values[np.searchsorted(ends[:-1], places, side="right")]
