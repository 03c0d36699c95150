"""A column that repeats an ancestor's, as an order does its customer's address. Only where it does so is learned."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..drawing.pipeline import of_copy
from .keys import ForeignKey, Tables, key_text, values_at

SAME, OTHER, NULL = "same", "other", "null"


@dataclass(frozen=True)
class Copy:
    column: str
    path: list[ForeignKey]
    source: str
    share: float  # of the real rows that have the ancestor's value

    @property
    def table(self) -> str:
        return self.path[0].child

    def __str__(self) -> str:
        exceptions = f", in {int(100 * self.share)}% of rows" * (self.share < 1)
        return f"{self.column} is {self.path[-1].parent}.{self.source}{exceptions}"

    def ancestors(self, rows: pd.DataFrame, tables: Tables) -> np.ndarray:
        positions = np.arange(len(rows))
        for key in self.path:
            positions = np.append(key.parent_rows(rows, tables[key.parent]), -1)[positions]
            rows = tables[key.parent]
        return positions

    def _sources(self, tables: Tables, positions: np.ndarray) -> pd.Series:
        return values_at(tables[self.path[-1].parent][self.source].astype(object), positions)

    def states(self, rows: pd.DataFrame, tables: Tables) -> np.ndarray:
        """Of real rows. Where there is no ancestor, a value is another's."""
        own, theirs = rows[self.column].reset_index(drop=True), self._sources(tables, self.ancestors(rows, tables))
        is_same = np.where(own.isna() | theirs.isna(), own.isna() & theirs.isna(), spelled(own) == spelled(theirs))
        return np.select([is_same, own.isna()], [SAME, NULL], OTHER).astype(object)

    def values(self, rows: pd.DataFrame, tables: Tables, strangers: np.ndarray) -> pd.Series:
        """An exception has the value of another such ancestor. `strangers` say how far on, from 0 to 1."""
        positions, count = self.ancestors(rows, tables), len(tables[self.path[-1].parent])
        states = rows[of_copy(self.column)].to_numpy(object) if of_copy(self.column) in rows else SAME
        others = (positions + 1 + (strangers * (count - 1)).astype(int)) % count if count else positions
        return self._sources(tables, np.select([states == SAME, states == OTHER], [positions, others], -1))


def spelled(values: pd.Series) -> pd.Series:
    """A form in which a copy equals its source."""
    return key_text(values).str.strip().str.casefold()
