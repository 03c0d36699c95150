"""Foreign keys as a user's tables have them: of any number of columns, and of any type."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

Tables = Mapping[str, pd.DataFrame]
Key = tuple[str, ...]


def _named(table: str, columns: Key) -> str:
    return f"{table}.{columns[0]}" if len(columns) == 1 else f"{table}.({', '.join(columns)})"


@dataclass(frozen=True)
class ForeignKey:
    child: str
    columns: Key
    parent: str
    parent_columns: Key
    is_declared: bool = field(default=True, compare=False, kw_only=True)  # and not merely detected
    when: tuple[str, str] | None = field(default=None, kw_only=True)  # of a polymorphic key: a column, and its label

    @property
    def name(self) -> str:
        return _named(self.child, self.columns)

    def __str__(self) -> str:
        condition = f" where {self.when[0]} is {self.when[1]!r}" if self.when else ""
        return f"{self.name} -> {_named(self.parent, self.parent_columns)}{condition}"

    def is_set(self, children: pd.DataFrame) -> np.ndarray:
        """As in SQL, a key with a null in it points nowhere."""
        is_meant = children[self.when[0]].astype(object).eq(self.when[1]) if self.when else True
        return (children[list(self.columns)].notna().all(axis=1) & is_meant).to_numpy()

    def parent_rows(self, children: pd.DataFrame, parents: pd.DataFrame) -> np.ndarray:
        """The position of each child's parent, or -1."""
        known, asked = key_index(parents, self.parent_columns), key_index(children, self.columns)
        first = np.flatnonzero(~known.duplicated())
        return np.where(self.is_set(children), np.append(first, -1)[known[first].get_indexer(asked)], -1)

    def is_orphan(self, children: pd.DataFrame, parents: pd.DataFrame) -> np.ndarray:
        return self.is_set(children) & (self.parent_rows(children, parents) < 0)


def key_text(values: pd.Series) -> pd.Series:
    """A form in which 7, 7.0 and "7" are one key, since two files seldom agree on a type."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    text = pd.Series(list(map(str, distinct)), dtype=object).str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    return text.take(codes).set_axis(values.index)


def key_index(rows: pd.DataFrame, columns: Key) -> pd.Index:
    parts = [key_text(rows[name]) for name in columns]
    return pd.Index(parts[0]) if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)


def values_at(values: pd.Series, rows: np.ndarray) -> pd.Series:
    """The values at these positions, and null at -1. Whole numbers stay whole."""
    values = values.reset_index(drop=True)
    if (rows < 0).any():
        values = values.convert_dtypes(infer_objects=False, convert_string=False, convert_floating=False)
    return values.reindex(rows).reset_index(drop=True)


def replaced(values: pd.Series, where: np.ndarray, others: pd.Series) -> pd.Series:
    """As objects, cell by cell in their order."""
    return pd.Series(np.where(where, others.to_numpy(object), values.to_numpy(object)), values.index, object)


def split_off(tables: Tables, keys: Iterable[ForeignKey], leaving: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For each table, the rows that are `leaving` or descend from one that is."""
    gone = {name: leaving.get(name, np.zeros(len(rows), bool)) for name, rows in tables.items()}
    parents = {key: key.parent_rows(tables[key.child], tables[key.parent]) for key in keys}
    before = -1
    while before < (count := sum(int(each.sum()) for each in gone.values())):
        before = count
        for key, rows in parents.items():
            gone[key.child] = gone[key.child] | np.append(gone[key.parent], False)[rows]
    return gone


def is_repeat(rows: pd.DataFrame, key: Key) -> pd.Series:
    """As in SQL, nulls never repeat."""
    return rows.duplicated(list(key)) & rows[list(key)].notna().all(axis=1)
