"""The people behind a table's rows, and how many of them must share something before it is kept."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Flags, Positions
from tabddpm_onnx.core.rules.expressions import Values

from ..schema.entities import NOBODY

COMMON = 5  # people, unless `min_count` is given
FEW_PEOPLE = 30

Pairs = tuple[Positions, Positions]  # rows, and a person behind each. A product's row has many


@dataclass(frozen=True)
class Crowd:
    """Indexed as the table's rows are."""

    people: Positions  # (rows, width), padded with NOBODY. A row lists no more than it takes to be common
    size: int  # of the whole table's crowd
    min_count: int = COMMON
    is_one_each: bool = False  # each row is a person
    borrowed: Mapping[str, Flags] = field(default_factory=dict)  # cells with other people's label for a hidden one

    @classmethod
    def of(cls, rows: int, pairs: Pairs | None = None, min_count: int = COMMON) -> Crowd:
        """A row that is nobody's counts as a person. So does every row where `min_count` hides nothing."""
        if pairs is None or min_count == 1:
            return cls(np.arange(rows)[:, None], rows, min_count, is_one_each=True)
        known = pd.DataFrame({"row": pairs[0], "person": pairs[1]}).drop_duplicates()
        known = known[(known != NOBODY).all(axis=1)]
        known["place"] = known.groupby("row").cumcount()
        listed = known[known["place"] < max(COMMON, min_count)].to_numpy()
        people = np.full((rows, listed[:, 2].max(initial=0) + 1), NOBODY)
        people[listed[:, 0], listed[:, 2]] = listed[:, 1]
        alone = np.flatnonzero(people[:, 0] == NOBODY)
        people[alone, 0] = pairs[1].max(initial=0) + 1 + alone
        return cls(people, known["person"].nunique() + len(alone), min_count)

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, rows: Any) -> Crowd:
        rows = np.asarray(rows) if isinstance(rows, pd.Series) else rows
        borrowed = {name: cells[rows] for name, cells in self.borrowed.items()}
        return replace(self, people=self.people[rows], borrowed=borrowed)

    def own(self, values: Values) -> Values:
        """Without the borrowed labels, which neither keep nor break a rule."""
        return values | {
            name: np.where(self.borrowed[name], np.nan, values[name]) for name in self.borrowed.keys() & values
        }

    @property
    def to_list(self) -> int:
        """The people that a number or a date needs. A curve serves rarer ones as well, whatever `min_count` allows."""
        return max(COMMON, self.min_count)

    def _pairs(self, groups: Positions) -> Pairs:
        return groups.repeat(self.people.shape[1]), self.people.ravel()

    def merged(self, groups: Positions) -> Crowd:
        """With one row for each group."""
        merged = Crowd.of(groups.max() + 1, self._pairs(groups), self.to_list)
        return replace(self[np.unique(groups, return_index=True)[1]], people=merged.people, is_one_each=False)

    def behind(self, groups: Positions, length: int = 0) -> Positions:
        """The people in each group of rows. Rows of the group `NOBODY` are in none."""
        if not self.is_one_each:
            (groups, people), span = self._pairs(groups), self.people.max(initial=0) + 1
            groups = pd.unique((groups.astype(np.int64) * span + people)[people != NOBODY]) // span
        return np.bincount(groups[groups != NOBODY], minlength=length).astype(np.int64)

    def count(self) -> int:
        return int(self.behind(np.zeros(len(self), np.int64), 1)[0])

    def is_shared(self, groups: Positions, length: int = 0) -> Flags:
        """Which groups of rows may keep their label, or their entry in a rule."""
        return self.behind(groups, length) >= self.min_count

    def is_common(self, values: Any, column: Any) -> Flags:
        """Which of these numbers a file may list. `column` has each row's."""
        distinct, places = np.unique(column, return_inverse=True)
        return np.isin(values, distinct[self.behind(places) >= self.to_list])

    def rows_for(self, people: int) -> int:
        """How many of the first rows it takes to have so many people; one more than there are, if all will not do."""
        rows = 8 * people
        while True:
            seen, firsts = np.unique(self.people[:rows], return_index=True)
            if len(firsts := np.sort(firsts[seen != NOBODY])) >= people:
                return int(firsts[people - 1]) // self.people.shape[1] + 1
            if rows >= len(self):
                return len(self) + 1
            rows *= 8

    def extremes(self, values: Any) -> tuple[Any, Any]:
        """The lowest and highest value that `min_count` people reach. A third of a small crowd will do."""
        order, people = np.argsort(values), max(1, min(self.min_count, self.count() // 3))
        low, high = (values[rows[self[rows].rows_for(people) - 1]] for rows in (order, order[::-1]))
        return low, high


def crowd_of(values: Any, crowd: Crowd | None) -> Crowd:
    """Without a crowd for these very rows, each is a person."""
    if crowd is None or len(crowd) != len(values):
        return Crowd.of(len(values), min_count=COMMON if crowd is None else crowd.min_count)
    return crowd
