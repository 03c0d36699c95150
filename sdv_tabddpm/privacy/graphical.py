"""A graphical model that is fitted to noisy marginals: of all distributions near them, it assumes the least."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from string import ascii_letters

import numpy as np

from tabddpm_onnx.core.columns.layout import Floats

from .histogram import evenly
from .ledger import Counts
from .marginal import Marginal

Clique = tuple[int, ...]
MOMENTUM = 0.9
SETBACK = 1.02  # of the loss, which a step may bring and still stand: spread slopes are not quite downhill
TINY = 1e-300


@dataclass(frozen=True)
class Measurement:
    marginal: Marginal
    counts: Counts
    scale: float
    spreads: list[Floats]  # for each axis, a matrix that shares out among the cells what is learned of the pools


def cliques_for(groups: Collection[Clique], sizes: Sequence[int]) -> list[Clique]:
    """The tables that exact inference needs, by eliminating whichever variable makes the smallest."""
    around = {variable: {variable} for variable in range(len(sizes))}
    for group in groups:
        for variable in group:
            around[variable].update(group)
    cells = {variable: math.prod(sizes[each] for each in near) for variable, near in around.items()}
    cliques: list[set[int]] = []
    while cells:
        del cells[variable := min(cells, key=cells.__getitem__)]
        clique = around.pop(variable)
        for other in clique - {variable}:
            around[other] = (around[other] | clique) - {variable}
            cells[other] = math.prod(sizes[each] for each in around[other])
        if not any(clique <= earlier for earlier in cliques):
            cliques.append(clique)
    return [tuple(sorted(clique)) for clique in cliques]


def _as_tree(cliques: list[Clique]) -> list[tuple[Clique, int, Clique]]:
    """Each clique after its parent, with the parent's place and the variables that they share."""
    root, *others = cliques
    tree: list[tuple[Clique, int, Clique]] = [(root, -1, ())]
    links = {clique: (0, set(clique) & set(root)) for clique in others}
    while links:
        parent, shared = links.pop(clique := max(links, key=lambda each: len(links[each][1])))
        for other in links:
            if len(common := set(other) & set(clique)) > len(links[other][1]):
                links[other] = len(tree), common
        tree.append((clique, parent, tuple(sorted(shared))))
    return tree


def _summed(table: Floats, clique: Clique, kept: Clique) -> Floats:
    letters = dict(zip(clique, ascii_letters, strict=False))
    return np.einsum(f"{''.join(letters.values())}->{''.join(letters[variable] for variable in kept)}", table)


class GraphicalModel:
    def __init__(self, singles: Sequence[Floats], rows: int) -> None:
        """It starts with independent variables, whose cells weigh as in `singles`."""
        self.sizes, self.rows = [len(each) for each in singles], rows
        self.potentials: dict[Clique, Floats] = {(place,): np.log(each) for place, each in enumerate(singles)}
        self.measurements: list[Measurement] = []
        self._step = math.inf
        self._arrange()

    def _cells(self, clique: Clique) -> int:
        return math.prod(self.sizes[variable] for variable in clique)

    def _arrange(self) -> None:
        self._tree = _as_tree(cliques_for(self.potentials, self.sizes))
        cliques = [clique for clique, _, _ in self._tree]
        by_size = sorted(range(len(cliques)), key=lambda place: self._cells(cliques[place]))
        self._homes = {
            group: next(place for place in by_size if set(group) <= set(cliques[place])) for group in self.potentials
        }

    @property
    def cells(self) -> int:
        return sum(self._cells(clique) for clique, _, _ in self._tree)

    def cells_with(self, group: Clique) -> int:
        """The size of the model, were it to take in a marginal of these variables."""
        return sum(map(self._cells, cliques_for([*self.potentials, group], self.sizes)))

    def add(self, measurement: Measurement) -> None:
        self.measurements.append(measurement)
        if (group := measurement.marginal.variables) not in self.potentials:
            self.potentials[group] = np.zeros([self.sizes[variable] for variable in group])
            self._arrange()

    def _within(self, table: Floats, group: Clique, clique: Clique) -> Floats:
        return table.reshape([self.sizes[variable] if variable in group else 1 for variable in clique])

    def _beliefs(self, potentials: dict[Clique, Floats]) -> list[Floats]:
        """Each clique's joint probabilities, by passing messages to the root and back."""
        tables = [np.ones([self.sizes[variable] for variable in clique]) for clique, _, _ in self._tree]
        for group, potential in potentials.items():
            home = self._homes[group]
            tables[home] *= self._within(np.exp(potential - potential.max()), group, self._tree[home][0])
        messages = {}
        for place, (clique, parent, shared) in reversed(list(enumerate(self._tree))[1:]):
            messages[place] = _summed(tables[place], clique, shared) + TINY
            tables[parent] *= self._within(messages[place] / messages[place].max(), shared, self._tree[parent][0])
        tables[0] /= tables[0].sum() + TINY
        for place, (clique, parent, shared) in list(enumerate(self._tree))[1:]:
            answer = _summed(tables[parent], self._tree[parent][0], shared)
            tables[place] *= self._within(answer / messages[place], shared, clique)
        return tables

    def _loss(self, potentials: dict[Clique, Floats]) -> tuple[float, dict[Clique, Floats]]:
        """The squared error in units of the noise, and for each potential its slope by the counts."""
        beliefs = self._beliefs(potentials)
        counts = {
            group: self.rows * _summed(beliefs[home], self._tree[home][0], group) for group, home in self._homes.items()
        }
        loss, slopes = 0.0, {group: np.zeros_like(potential) for group, potential in potentials.items()}
        for each in self.measurements:
            errors = each.marginal.pooled(counts[each.marginal.variables]) - each.counts
            loss += float(np.square(errors).sum()) / each.scale**2
            slope = errors / each.scale**2
            for spread in each.spreads:  # each turn takes the first axis, and puts it last
                slope = slope.reshape(len(spread), -1).T @ spread
            slopes[each.marginal.variables] += slope.reshape(slopes[each.marginal.variables].shape)
        return loss, slopes

    def fit(self, steps: int) -> None:
        """Mirror descent with momentum, from where the last fit ended. A step that does harm is taken back."""
        loss, slopes = self._loss(self.potentials)
        self._step = min(self._step, 4 * min(each.scale for each in self.measurements) ** 2 / self.rows)
        pace = dict.fromkeys(slopes, np.zeros(()))
        for _ in range(steps):
            pace = {group: MOMENTUM * pace[group] - self._step * slope for group, slope in slopes.items()}
            tried = {group: potential + pace[group] for group, potential in self.potentials.items()}
            new_loss, new_slopes = self._loss(tried)
            if new_loss <= loss * SETBACK:
                self.potentials, loss, slopes, self._step = tried, new_loss, new_slopes, self._step * 1.02
            else:
                pace, self._step = dict.fromkeys(slopes, np.zeros(())), self._step * 0.7

    def reweigh(self, variable: int, weights: Floats) -> None:
        """Make each row so many times as likely, by its cell of that variable."""
        self.potentials[variable,] = self.potentials[variable,] + np.log(weights)

    def sample(self, rows: int, random: np.random.Generator) -> list[Counts]:
        """Each row's cell, by variable."""
        cells: dict[int, Counts] = {}
        for (clique, _, _), belief in zip(self._tree, self._beliefs(self.potentials), strict=True):
            for variable in [each for each in clique if each not in cells]:
                known = tuple(each for each in clique if each in cells)
                table = _summed(belief, clique, (*known, variable)).reshape(-1, self.sizes[variable]) + TINY
                given = np.zeros(rows, dtype=np.int64)
                for each in known:
                    given = given * self.sizes[each] + cells[each]
                # Row i of the table climbs from i to i + 1, so that one search serves all rows.
                ends = np.cumsum(table / table.sum(axis=1, keepdims=True), axis=1) + np.arange(len(table))[:, None]
                found = np.searchsorted(ends.ravel(), given + evenly(given, random), side="right")
                cells[variable] = np.clip(found - given * table.shape[1], 0, table.shape[1] - 1)
        return [cells[variable] for variable in range(len(self.sizes))]
