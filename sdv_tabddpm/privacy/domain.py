"""Find each variable's values from noisy counts: its categories; or its spikes, precision, range and shape."""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.rules.expressions import on_grid

from ..table.guards import TableError
from .cells import NULL, UNREADABLE, is_multiple
from .curve import between_steps, find_curve
from .histogram import Histogram, octave_of, onto_total, pool, with_heavy_ends
from .ledger import rho_for, scale_for
from .real import RealRows
from .variables import Variable

KEY_RELEASES = 3  # for one variable, at most: its spikes, steps and octaves; or its categories twice
CLEAR = 3.0  # standard deviations, by which a count stands clear of the noise
MOST_CATEGORY_CELLS = 48
NOTABLE = 0.05  # of the rows: a loss that the user is told of


@dataclass(frozen=True)
class Price:
    """A question gets noise of `precision` times the rows, as far as that costs from `least` to `most` of a share."""

    precision: float
    least: float
    most: float


# At their dearest, a variable's questions take 0.7 of its share. The rest is left for joining the variables.
CATEGORIES = Price(1 / 800, 0.08, 0.3)
RARE_CATEGORIES, MOST_FOR_ONE = 0.25, 2.0  # shares, which the categorical variables pool
SPIKES = Price(1 / 500, 0.04, 0.12)
STEPS = Price(1 / 60, 0.005, 0.08)
OCTAVES = Price(1 / 200, 0.02, 0.2)
ZOOM = Price(1 / 500, 0.03, 0.06)


class Survey:
    """Each variable has an equal `share` of the budget. A number gets up to `cells` cells."""

    def __init__(self, real: RealRows, rows: int, share: float, cells: int) -> None:
        self.real, self.rows, self.share, self.cells = real, rows, share, cells

    def histograms(self, variables: Sequence[Variable]) -> dict[str, Histogram]:
        counts = self._count_categories([each for each in variables if not each.steps])
        return {
            each.name: self._number(each) if each.steps else self._category(each, *counts[each.name])
            for each in variables
        }

    def _rho(self, price: Price) -> float:
        return min(max(rho_for(price.precision * self.rows), price.least * self.share), price.most * self.share)

    def _count_categories(self, variables: Sequence[Variable]) -> dict[str, tuple[dict[str, float], float]]:
        """Each one's counts and their noise. Those whose common categories leave many rows out get a closer look."""
        rho, found, missing = self._rho(CATEGORIES), {}, {}
        for name, listed in ((each.name, each.categories) for each in variables):
            counts = self.real.listed_values(name, listed, rho) if listed else self.real.frequent_values(name, rho)
            found[name] = {key: float(count) for key, count in counts.items()}, scale_for(rho)
            if not listed and (rest := self._unlisted(*found[name])):
                missing[name] = rest
        for name, rest in missing.items():
            more = min(RARE_CATEGORIES * len(variables) * rest / sum(missing.values()), MOST_FOR_ONE) * self.share
            first, second = found[name][0], self.real.frequent_values(name, more)
            both = {key: (first[key] * rho + second[key] * more) / (rho + more) for key in first.keys() & second}
            found[name] = {**first, **second, **both}, scale_for(rho + more)
        return found

    def _unlisted(self, counts: dict[str, float], scale: float) -> float:
        rest = self.rows - sum(counts.values())
        return rest if rest > 2 * scale * math.sqrt(len(counts) + 1) or not counts else 0.0

    def _category(self, variable: Variable, counts: dict[str, float], scale: float) -> Histogram:
        if not counts:
            raise TableError(
                f"{variable.title} has no category that is common enough to be released. Raise `epsilon`, list the "
                "categories in `public`, or give it a PII sdtype, so that it is made up."
            )
        if variable.categories:
            # Nobody declared a null, or which kind of cell a made-up column has, so those must show themselves.
            doubted = set(counts) if variable.is_made_up else {NULL}
            kept = [key for key in counts if key not in doubted or counts[key] > (CLEAR + 1) * scale]
            counts = {key: counts[key] for key in kept or [max(counts, key=counts.__getitem__)]}
        unlisted = 0.0 if variable.is_made_up else self._unlisted(counts, scale)
        if unlisted > NOTABLE * self.rows + CLEAR * scale * math.sqrt(len(counts)):
            cause = "are not in `public`" if variable.categories else "are too rare to be released"
            warnings.warn(
                f"{variable.title}: the categories of about {min(1, unlisted / self.rows):.0%} of the rows {cause}, "
                "so those rows get others. To keep them, list them in `public`.",
                stacklevel=2,
            )
        is_ordered = all(isinstance(json.loads(key), int | float) for key in counts)
        keys = sorted(counts, key=lambda key: (json.loads(key) if is_ordered else -counts[key], key))
        weights = np.array([counts[key] for key in keys])
        weights = np.maximum(onto_total(weights, max(weights.sum(), 1)), 1)
        cells = pool(weights, MOST_CATEGORY_CELLS, min(scale, weights.sum() / self.cells))
        return Histogram(np.array(keys, dtype=object), weights, cells, is_ordered, unlisted)

    def _spikes_and_nulls(self, variable: Variable) -> tuple[dict[float, float], int]:
        common = self.real.frequent_values(variable.name, self._rho(SPIKES))
        nulls, unreadable = common.pop(str(math.nan), 0), common.pop(str(UNREADABLE), 0)
        if unreadable:
            problem = f"{variable.title}: about {min(1, unreadable / self.rows):.0%} of its cells {variable.misread}."
            if unreadable > (self.rows - nulls) / 2:
                raise TableError(problem)
            warnings.warn(f"{problem} They count as nulls.", stacklevel=2)
        return {float(key): float(count) for key, count in common.items()}, nulls + unreadable

    def _step(self, variable: Variable) -> float:
        if len(variable.steps) == 1:
            return variable.steps[0]
        common = self.real.frequent_steps(variable.name, variable.steps, self._rho(STEPS))
        return min(common, default=variable.likely_step)

    def _first_edges(self, variable: Variable, spikes: Collection[float], step: float) -> Floats:
        """The public bounds; or the octaves that many numbers lie in, and those on either side."""
        if variable.bounds:
            return between_steps(np.add(variable.bounds, [0, step]), step)
        common = self.real.frequent_octaves(variable.name, spikes, self._rho(OCTAVES))
        octaves = np.append(common, octave_of(np.array(list(spikes))))
        return between_steps(np.outer(octaves, [0.25, 0.5, 1, 2, 4]).ravel(), step)

    def _number(self, variable: Variable) -> Histogram:
        (spikes, nulls), step, rho = self._spikes_and_nulls(variable), self._step(variable), self._rho(ZOOM)
        values, weights = np.array(list(spikes)), np.array(list(spikes.values()))
        values = np.where(is_multiple(values, step), on_grid(values, step), values) if step else values
        if len(edges := self._first_edges(variable, spikes, step)) > 1:
            count_between = partial(self.real.between, variable.name, spikes, rho)
            curve = find_curve(count_between, edges, step, scale_for(rho), self.rows)
            if not (spikes or nulls) or curve.counts.sum() > CLEAR * math.sqrt(curve.variances.sum()):
                others = np.clip(on_grid(curve.quantiles(), step), *variable.bounds or (-np.inf, np.inf))
                others = others[~np.isin(others, values)]
                values = np.append(values, others)
                weights = np.append(weights, np.full(len(others), max(1, curve.counts.sum()) / max(1, len(others))))
        if not len(values) and nulls < self.rows / 2:
            raise TableError(
                f"{variable.title} has too few rows of like size for its range to be released. Raise `epsilon`, or "
                "give its bounds in `public`."
            )
        values, cells = np.unique(values, return_inverse=True)
        if len(values):
            weights = np.bincount(cells, weights).astype(float)
            least = min(CLEAR * scale_for(self._rho(SPIKES)), weights.sum() / 4)
            cells = pool(with_heavy_ends(weights), self.cells, least)
        if nulls:
            values, weights = np.append(values, np.nan), np.append(weights, nulls)
            cells = np.append(cells, cells.max(initial=-1) + 1)
        return Histogram(values, weights, cells, is_ordered=True)
