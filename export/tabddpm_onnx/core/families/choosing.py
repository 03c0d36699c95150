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
ROWS_AT_ONCE = 1_024
TRIES = 4  # sets of candidates, for a row whose link's rules turn them all down
TOLERANCE = 0.3  # in normal scores
MISMATCH = 4.0  # the most that one column can count against a candidate, in nats
CROWDING = 1e-3  # the weight of a parent that is full, beside one with a place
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
        self.database, self.table, self.link, self.random = database, table, link, random
        everyone = {link.foreign_key: np.arange(len(parents := database.tables[link.parent]))}
        found = traits(table, link, layout, database.inherit(table.name, everyone))
        self.traits = {name: _comparable(values) for name, values in found.items()}
        self.categories = {wished(field.column) for field in layout.fields if not field.scores}
        self.counts = parents.floats[link.count]
        self.rows, self.taken = rows, np.zeros(len(parents), dtype=np.int64)
        self.pairs: set[tuple[str, int, int]] = set()
        self.meetings = [database.follow(table.name, everyone, [link.foreign_key, *path])[1] for _, path in link.meets]
        self.chosen = self.asked = 1

    def choose(self, parents: Parents, wishes: Mapping[str, Floats], is_wanted: Flags) -> Positions:
        """Given the rows' earlier `parents`. NO_CHOICE where none keeps the link's rules."""
        choices = np.where(is_wanted, NO_CHOICE, NO_PARENT)
        self.asked, self.chosen = self.asked + len(is_wanted), self.chosen + int(is_wanted.sum())
        for _ in range(TRIES if len(self.taken) else 0):
            pending = np.flatnonzero(choices == NO_CHOICE)
            for first in range(0, len(pending), ROWS_AT_ONCE):
                rows = pending[first : first + ROWS_AT_ONCE]
                theirs = {key: positions[rows] for key, positions in parents.items()}
                choices[rows] = self._best(theirs, {name: wishes[name][rows] for name in self.traits}, len(rows))
        return choices

    def _places(self) -> Floats:
        """In the end each parent should have its share of the rows whose key is not null."""
        if self.link.is_unique:
            return (self.counts > 0) * 1.0
        return self.counts * (self.rows * self.chosen / self.asked / max(1.0, self.counts.sum()))

    def _groups(self, parents: Parents, rows: int) -> tuple[Positions, Positions]:
        """Of each parent and each row, which must be the same. A row whose path is cut by a null has -1: any will do."""
        if not self.link.meets:
            return np.zeros(len(self.taken), dtype=np.int64), np.zeros(rows, dtype=np.int64)
        ends = np.column_stack([self.database.follow(self.table.name, parents, path)[1] for path, _ in self.link.meets])
        both = pd.DataFrame(np.vstack([np.column_stack(self.meetings), ends]))
        groups = both.groupby(list(both.columns)).ngroup().to_numpy()
        return groups[:-rows], np.where((ends == NO_PARENT).any(axis=1), -1, groups[-rows:])

    def _candidates(self, parents: Parents, rows: int, weights: Floats) -> tuple[Positions, Flags]:
        """Evenly spread over the weights of each row's group; and whether that group has any."""
        groups, wanted = self._groups(parents, rows)
        order = np.lexsort((self.random.random(len(groups)), groups))
        running = np.append(0, weights[order].cumsum())
        first = np.where(wanted < 0, 0, np.searchsorted(groups[order], wanted))
        last = np.where(wanted < 0, len(order), np.searchsorted(groups[order], wanted, "right"))
        count = int(np.clip(4 * (last - first).max(), 1, CANDIDATES))
        shares = (np.arange(count) + self.random.random((rows, 1))) / count
        spots = running[first, None] + shares * (running[last] - running[first])[:, None]
        places = (np.searchsorted(running, spots, "right") - 1).clip(first[:, None], last[:, None] - 1)
        return order[places], last > first

    def _best(self, parents: Parents, wishes: Values, rows: int) -> Positions:
        link, places = self.link, self._places()
        is_open = self.taken == 0 if link.is_unique else True
        weights = ((places - self.taken).clip(0) + CROWDING * (places + CROWDING)) * is_open
        candidates, has_any = self._candidates(parents, rows, weights)
        costs = -self.random.gumbel(size=candidates.shape)
        for name, values in self.traits.items():
            gaps = values[candidates] - _comparable(wishes[name])[:, None]
            costs += (
                MISMATCH * (gaps != 0) if name in self.categories else np.minimum(MISMATCH, (gaps / TOLERANCE) ** 2)
            )
        ranked = np.take_along_axis(candidates, costs.argsort(axis=1), axis=1)
        choices = np.full(rows, NO_CHOICE)
        for row in self.random.permutation(np.flatnonzero(has_any)).tolist():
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
