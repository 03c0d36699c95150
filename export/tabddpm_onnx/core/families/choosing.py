"""A row's further parents. It draws what such a parent is like, and takes a near one that has a place left."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..layout import Flags, Floats, Layout, Positions
from ..rules.expressions import Values
from .database import NO_PARENT, Database, Parents
from .plan import Link, Table

CANDIDATES = 256  # for each row, so that the time is linear in the rows
BATCHES, BATCH_ROWS = 128, (4, 1_024)  # the rows of a batch do not see each other fill places
TRIES = 4  # sets of candidates, for a row whose link's rules turn them all down
TOLERANCE = 0.3  # in normal scores
MISMATCH = 4.0  # the most that one column can count against a candidate, in nats
CROWDED = 0.02  # the weight of a parent that is full, beside one that is empty
SLACK = 0.1  # overfilling a parent by this share counts as one mismatch
CHILDLESS = 1e-6  # a weight that is chosen only for want of any other
ABSENT = -100.0  # far from every score and category
NO_CHOICE = -2


def wished(name: str) -> str:
    return f"{name}#wished"


def traits(table: Table, link: Link, layout: Layout, inherited: Values) -> Values:
    """What a parent is chosen by: its categories, and coarse scores of its numbers, which give away no real value."""
    result = {}
    for field in layout.fields_in(inherited):
        if table.inherited[field.column][0][0] == link.foreign_key:
            values = inherited[field.column]
            result[wished(field.column)] = field.interval_of(values)[0].round(1) if field.scores else values
    return result


class Chooser:
    """For one link, while `rows` children are drawn. `layout` is the child's."""

    def __init__(
        self, database: Database, table: Table, link: Link, layout: Layout, rows: int, random: np.random.Generator
    ) -> None:
        self.database, self.table, self.link, self.rows, self.random = database, table, link, rows, random
        everyone = {link.foreign_key: np.arange(len(parents := database.tables[link.parent]))}
        found = traits(table, link, layout, database.inherit(table.name, everyone))
        self.traits = {name: _comparable(values) for name, values in found.items()}
        self.categories = {wished(field.column) for field in layout.fields if not field.scores}
        self.shares = (counts := parents.floats[link.count] + CHILDLESS) / counts.sum()
        self.taken, self.pairs = np.zeros(len(parents), dtype=np.int64), set[tuple[str, int, int]]()
        self.asked = self.wanted = 0
        # Parents are grouped by the ancestors that they must share with the child.
        ends = [database.follow(table.name, everyone, [link.foreign_key, *path])[1] for _, path in link.meets]
        groups, self.groups = pd.MultiIndex.from_arrays(ends or [self.taken]).factorize()
        self.order = np.lexsort((random.random(len(parents)), groups))
        self.edges = np.searchsorted(groups[self.order], np.arange(len(self.groups) + 1))
        self._spread(self.shares + self.shares.mean() if len(parents) else self.shares)

    def _spread(self, weights: Floats) -> None:
        """How likely each parent is to be a candidate."""
        self.weights, self.running = weights, np.append(0, weights[self.order].cumsum())

    def choose(self, parents: Parents, wishes: Mapping[str, Floats], is_wanted: Flags) -> Positions:
        """Given the rows' earlier `parents`. NO_CHOICE where none keeps the link's rules."""
        choices, step = np.where(is_wanted, NO_CHOICE, NO_PARENT), int(np.clip(self.rows // BATCHES, *BATCH_ROWS))
        self.asked, self.wanted = self.asked + len(is_wanted), self.wanted + int(is_wanted.sum())
        for attempt in range(TRIES if len(self.taken) else 0):
            pending = self.random.permutation(np.flatnonzero(choices == NO_CHOICE))
            if attempt and len(pending) and self.link.is_unique:
                self._spread((self.taken == 0) + CHILDLESS / len(self.taken))
            for rows in (pending[first : first + step] for first in range(0, len(pending), step)):
                theirs = {key: positions[rows] for key, positions in parents.items()}
                candidates, has_any = self._candidates(theirs, len(rows))
                costs = self._costs(candidates, {name: wishes[name][rows] for name in self.traits})
                choices[rows] = self._first_free(theirs, np.take_along_axis(candidates, costs.argsort(1), 1), has_any)
        return choices

    def _candidates(self, parents: Parents, rows: int) -> tuple[Positions, Flags]:
        """Evenly spread over each row's group, and whether it has one. After a null on the way, any parent will do."""
        first, last = np.zeros(rows, dtype=np.int64), np.full(rows, len(self.order))
        if ends := [self.database.follow(self.table.name, parents, path)[1] for path, _ in self.link.meets]:
            groups, is_bound = self.groups.get_indexer(pd.MultiIndex.from_arrays(ends)), np.min(ends, axis=0) >= 0
            first, last = (
                np.where(is_bound, self.edges[groups + end] * (groups >= 0), edge)
                for end, edge in enumerate((first, last))
            )
        count = int(np.clip(3 * (last - first).max(), 1, CANDIDATES))
        shares = (np.arange(count) + self.random.random((rows, 1))) / count
        spots = self.running[first, None] + shares * (self.running[last] - self.running[first])[:, None]
        places = (np.searchsorted(self.running, spots, "right") - 1).clip(first[:, None], last[:, None] - 1)
        return self.order[places], last > first

    def _costs(self, candidates: Positions, wishes: Values) -> Floats:
        """In nats, with noise: the lowest is a draw by likeness and by the places that are left."""
        places = self.shares[candidates] * self.rows * self.wanted / self.asked
        left = places - self.taken[candidates]
        costs = np.log(self.weights[candidates] / (left.clip(0) + CROWDED * places))
        costs += MISMATCH * (1 - left).clip(0) / np.maximum(1, SLACK * places) - self.random.gumbel(size=costs.shape)
        for name, values in self.traits.items():
            gaps = values[candidates] - _comparable(wishes[name])[:, None]
            costs += np.minimum(MISMATCH, MISMATCH * gaps**2 if name in self.categories else (gaps / TOLERANCE) ** 2)
        return costs

    def _first_free(self, parents: Parents, ranked: Positions, has_any: Flags) -> Positions:
        link, choices = self.link, np.full(len(ranked), NO_CHOICE)
        for row in np.flatnonzero(has_any).tolist():
            barred = {parents[key][row] for key in link.differs_from}
            partners = [(key, int(parents[key][row])) for key in link.pairs_once_with if parents[key][row] >= 0]
            for candidate in map(int, ranked[row]):
                is_full = link.is_unique and self.taken[candidate]
                if not (is_full or candidate in barred or any((*each, candidate) in self.pairs for each in partners)):
                    self.pairs.update((*each, candidate) for each in partners)
                    self.taken[candidate] += 1
                    choices[row] = candidate
                    break
        return choices


def _comparable(values: Floats) -> Floats:
    return np.nan_to_num(values, nan=ABSENT)
