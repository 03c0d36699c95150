"""Counts over a few variables, whose cells may be pooled so that each count stands clear of the noise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from .ledger import Counts


@dataclass(frozen=True)
class Axis:
    variable: int
    cells: int
    starts: tuple[int, ...]  # the first cell of each pool


@dataclass(frozen=True)
class Marginal:
    axes: tuple[Axis, ...]  # by ascending variable

    def __str__(self) -> str:
        return " by ".join(f"{len(axis.starts)} pools of variable {axis.variable}" for axis in self.axes)

    @property
    def variables(self) -> tuple[int, ...]:
        return tuple(axis.variable for axis in self.axes)

    def pooled(self, table: Any) -> Any:
        for place, axis in enumerate(self.axes):
            table = np.add.reduceat(table, axis.starts, place) if len(axis.starts) < axis.cells else table
        return table


def count_marginals(cells: Sequence[Counts], marginals: Sequence[Marginal]) -> list[Counts]:
    """`cells` has each row's cell, by variable. Neighbours in `marginals` with the same variables share one pass."""
    counts = []
    for _, neighbours in groupby(marginals, lambda each: each.variables):
        alike = list(neighbours)
        first, *others = axes = alike[0].axes
        flat, shape = cells[first.variable], [axis.cells for axis in axes]
        for axis in others:
            flat = flat * axis.cells + cells[axis.variable]
        table = np.bincount(flat, minlength=np.prod(shape)).reshape(shape)
        counts += [each.pooled(table) for each in alike]
    return counts
