"""A row's further parents. It draws what such a parent is like, and takes a near one that has a place left."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..columns.layout import Flags, Floats, Layout, Positions
from ..rules.expressions import Values
from .database import NO_PARENT, Database, Parents
from .plan import KeyPath, Link, TablePlan

CANDIDATES = 256  # for each row, so that the time is linear in the rows
BATCHES, BATCH_ROWS = 128, (4, 1_024)  # the rows of a batch do not see each other fill places
TRIES = 4  # sets of candidates, for a row whose link's rules turn them all down
TOLERANCE = 0.3  # in normal scores
MISMATCH = 4.0  # the most that one column can count against a candidate, in nats
CROWDED = 0.02  # the weight of a parent that is full, beside one that is empty
SLACK = 0.1  # overfilling a parent by this share counts as one mismatch
IN_PROPORTION = 0.2
URGENCY = 3  # the rows that are left for each one that is owed to a parent
CHILDLESS = 1e-6  # a weight that is chosen only for want of any other
ABSENT = -100.0  # far from every score and category
NO_CHOICE = -2


def trait(name: str) -> str:
    return f"{name}#wished"


def traits(table: TablePlan, link: Link, layout: Layout, inherited: Values) -> Values:
    """What a parent is chosen by: its categories, and coarse scores of its numbers, which give away no real value."""
    result = {}
    for field in layout.fields_in(inherited):
        if table.inherited[field.column][0][0] == link.column:
            values = inherited[field.column]
            result[trait(field.column)] = field.interval_of(values)[0].round(1) if field.scores else values
    return result


class Chooser:
    """For one link, while `rows` children are drawn. `layout` is the child's."""

    def __init__(
        self, database: Database, table: TablePlan, link: Link, layout: Layout, rows: int, random: np.random.Generator
    ) -> None:
        self.database, self.table, self.link, self.rows, self.random = database, table, link, rows, random
        everyone = {link.column: np.arange(len(parents := database.tables[link.parent]))}
        found = traits(table, link, layout, database.inherit(table.name, everyone))
        self.traits = {name: _comparable(values) for name, values in found.items()}
        self.categories = {trait(field.column) for field in layout.fields if not field.scores}
        self.counts = parents.floats[link.count]
        self.shares = (self.counts + CHILDLESS) / (self.counts + CHILDLESS).sum()
        self.taken, self.pairs = np.zeros(len(parents), dtype=np.int64), set[tuple[str, int, int]]()
        self.asked = self.wanted = self.placed = 0
        leaders = len(database.tables[table.link(link.follows).parent]) if link.follows else 0
        self.is_followed, self.usual = random.random(leaders) < link.follow_share, dict[int, int]()
        # Parents are grouped by the ancestors that they must share with the child.
        ends = [database.follow(table.name, everyone, [link.column, *path])[1] for _, path in link.meets]
        self.paths = [path for path, _ in link.meets]
        if link.keeps_to:
            ends, self.paths = [self._dealt(link.keeps_to)], [link.keeps_to]
        self.groups = (each := pd.MultiIndex.from_arrays(ends or [self.taken])).unique()
        groups = self.groups.get_indexer(each)
        self.order = np.lexsort((random.random(len(parents)), groups))
        self.edges = np.searchsorted(groups[self.order], np.arange(len(self.groups) + 1))
        self._spread(self.shares + 1 / max(1, len(parents)))

    def _dealt(self, path: KeyPath) -> Positions:
        """An ancestor for each parent: first one that has no parent yet, and then the one with most rows to place."""
        first = self.table.link(path[0])
        counts = self.database.tables[first.parent].floats[first.count]
        ends = self.database.follow(self.table.name, {path[0]: np.arange(len(counts))}, path)[1]
        demand = pd.Series(counts / max(1, counts.sum())).groupby(ends).sum().drop(NO_PARENT, errors="ignore")
        queue, dealt = [(not share, -share, end) for end, share in demand.items()], np.full(len(self.shares), NO_PARENT)
        heapq.heapify(queue)
        for parent in np.argsort(-self.shares, kind="stable") if queue else ():
            _, left, dealt[parent] = queue[0]
            heapq.heapreplace(queue, (True, left + self.shares[parent], dealt[parent]))
        return dealt

    def _spread(self, weights: Floats) -> None:
        """How likely each parent is to be a candidate."""
        self.weights, self.running = weights, np.append(0, weights[self.order].cumsum())

    @property
    def _demand(self) -> float:
        """The rows whose key will not be null, in the end."""
        return self.rows * self.wanted / self.asked

    def _limits(self) -> tuple[float, float]:
        """The fewest and most children of one parent. They hold only for parents in proportion to the rows."""
        is_in_proportion = abs(self._demand - self.counts.sum()) <= IN_PROPORTION * self.counts.sum()
        least, most = (self.counts.min(), self.counts.max()) if is_in_proportion else (0, np.inf)
        return least, 1 if self.link.is_unique else most

    def choose(self, parents: Parents, parent_traits: Mapping[str, Floats], is_wanted: Flags) -> Positions:
        """Given the rows' earlier `parents`. NO_CHOICE where none keeps the link's rules."""
        choices, step = np.where(is_wanted, NO_CHOICE, NO_PARENT), int(np.clip(self.rows // BATCHES, *BATCH_ROWS))
        self.asked, self.wanted = self.asked + len(is_wanted), self.wanted + int(is_wanted.sum())
        for attempt in range(TRIES if len(self.taken) else 0):
            pending, (least, most) = self.random.permutation(np.flatnonzero(choices == NO_CHOICE)), self._limits()
            most = np.inf if attempt == TRIES - 1 and not self.link.is_unique else most
            for rows in (pending[first : first + step] for first in range(0, len(pending), step)):
                # Towards the end, parents that have too few come first.
                owed = (least - self.taken).clip(0).sum() if least else 0
                needed = least if URGENCY * owed >= self._demand - self.placed - len(rows) else 0
                if needed or attempt:
                    self._spread(
                        (self.taken < needed) + ((self.taken < most) + CHILDLESS) * max(1, owed) / len(self.taken)
                    )
                theirs = {key: positions[rows] for key, positions in parents.items()}
                candidates, has_any = self._candidates(theirs, len(rows))
                costs = self._costs(candidates, {name: parent_traits[name][rows] for name in self.traits})
                ranked = np.take_along_axis(candidates, costs.argsort(axis=1), axis=1)
                for row in np.flatnonzero(has_any).tolist():
                    choices[rows[row]] = self._take(
                        ranked[row], {key: int(theirs[key][row]) for key in theirs}, needed, most
                    )
        return choices

    def give_back(self, parents: Parents) -> None:
        """Of rows that will choose again."""
        for leader in parents[self.link.follows].tolist() if self.link.follows else ():
            self.usual.pop(leader, None)
        made = (choices := parents[self.link.column])[choices != NO_PARENT]
        np.subtract.at(self.taken, made, 1)
        self.asked, self.wanted, self.placed = (
            self.asked - len(choices),
            self.wanted - len(made),
            self.placed - len(made),
        )

    def _candidates(self, parents: Parents, rows: int) -> tuple[Positions, Flags]:
        """Evenly spread over each row's group, and whether it has one. After a null on the way, any parent will do."""
        first, last = np.zeros(rows, dtype=np.int64), np.full(rows, len(self.order))
        if ends := [self.database.follow(self.table.name, parents, path)[1] for path in self.paths]:
            groups, is_bound = self.groups.get_indexer(pd.MultiIndex.from_arrays(ends)), np.min(ends, axis=0) >= 0
            is_bound &= (groups >= 0) | (not self.link.keeps_to)  # there may be fewer parents than ancestors
            first, last = (
                np.where(is_bound, self.edges[groups + end] * (groups >= 0), edge)
                for end, edge in enumerate((first, last))
            )
        count = int(np.clip(3 * (last - first).max(), 1, CANDIDATES))
        shares = (np.arange(count) + self.random.random((rows, 1))) / count
        spots = self.running[first, None] + shares * (self.running[last] - self.running[first])[:, None]
        places = (np.searchsorted(self.running, spots, "right") - 1).clip(first[:, None], last[:, None] - 1)
        return self.order[places], last > first

    def _costs(self, candidates: Positions, parent_traits: Values) -> Floats:
        """In nats, with noise: the lowest is a draw by likeness and by the places that are left."""
        places = self.shares[candidates] * self._demand
        left = places - self.taken[candidates]
        costs = np.log(self.weights[candidates] / (left.clip(0) + CROWDED * places))
        costs += MISMATCH * (1 - left).clip(0) / np.maximum(1, SLACK * places) - self.random.gumbel(size=costs.shape)
        for name, values in self.traits.items():
            gaps = values[candidates] - _comparable(parent_traits[name])[:, None]
            costs += np.minimum(MISMATCH, MISMATCH * gaps**2 if name in self.categories else (gaps / TOLERANCE) ** 2)
        return costs

    def _take(self, ranked: Positions, parents: Mapping[str, int], least: float, most: float) -> int:
        """The first candidate that keeps the link's rules, among those that have under `least` children if any does."""
        barred, taken = {parents[key] for key in self.link.differs_from}, self.taken[ranked]
        partners = [(key, parents[key]) for key in self.link.pairs_once_with if parents[key] != NO_PARENT]
        leader = parents[self.link.follows] if self.link.follows else NO_PARENT
        usual = [self.usual[leader]] if leader in self.usual else []
        for candidate in map(int, itertools.chain(usual, ranked[taken < least], ranked[taken < most])):
            if candidate not in barred and not any((*each, candidate) in self.pairs for each in partners):
                self.pairs.update((*each, candidate) for each in partners)
                self.taken[candidate] += 1
                self.placed += 1
                if leader != NO_PARENT and self.is_followed[leader]:
                    self.usual.setdefault(leader, candidate)
                return candidate
        return NO_CHOICE


def _comparable(values: Floats) -> Floats:
    return np.nan_to_num(values, nan=ABSENT)
