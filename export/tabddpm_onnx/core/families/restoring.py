"""From the tables that are drawn to the user's own.

Families are linked by keys of one made-up column. A schema may use several, a unique column or a date. So each foreign
key is drawn as a pointer to its parent's row, and gets that row's values here.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..columns.column import Column, cast
from ..formats.records import COLUMN, REQUIREMENTS, Record
from ..values.mending import Mender, Requirements, warn_of_misfits
from .keys import ForeignKey, values_at

FOREIGN_KEY = Record(ForeignKey, "child columns parent parent_columns is_declared")


@dataclass(frozen=True)
class Restoration:
    columns: dict[str, list[Column]]  # of each of the user's tables: their names and dtypes
    keys: list[ForeignKey]  # apart from trees
    pointers: list[ForeignKey | None]  # for each key, if it is learned
    row_keys: dict[str, str]  # the column that pointers name a table's rows by
    requirements: dict[str, Requirements]  # of the tables that are drawn, parents first
    cells: dict[str, list[list[object]]]  # of the others, which are reference tables or empty

    def learned(self, name: str) -> list[tuple[ForeignKey, ForeignKey]]:
        """A table's keys, each with its pointer."""
        return [(key, each) for key, each in zip(self.keys, self.pointers, strict=True) if each and key.child == name]


RESTORATION = Record(
    Restoration, "columns keys pointers row_keys requirements cells",
    columns={"*": COLUMN}, keys=FOREIGN_KEY, pointers=FOREIGN_KEY, requirements={"*": REQUIREMENTS},
)  # fmt: skip


@dataclass
class Restored:
    """The user's tables so far. Rows keep their index among the drawn ones."""

    restoration: Restoration
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    known: dict[str, pd.DataFrame] = field(default_factory=dict)  # as their children were told them

    @classmethod
    def start(cls, restoration: Restoration) -> Restored:
        tables = {}
        for name, cells in restoration.cells.items():
            pairs = zip(restoration.columns[name], cells, strict=True)
            columns = {each.name: cast(pd.Series(values, dtype=object), each.real_dtype) for each, values in pairs}
            tables[name] = pd.DataFrame(columns)
        return cls(restoration, tables, dict(tables))

    def copy(self) -> Restored:
        return Restored(self.restoration, dict(self.tables), dict(self.known))

    def add(self, name: str, drawn: Mapping[str, pd.DataFrame], mender: Mender, first: int = 0) -> None:
        """Its parents have been added. A row that does not fit the keys is left out, and so are its children."""
        restoration, rows, fits = self.restoration, drawn[name], np.ones(len(drawn[name]), dtype=bool)
        keys = [key for key in restoration.keys if key.child == name]
        pointing = {column: pd.Series(None, rows.index, object) for key in keys for column in key.columns}
        learned = restoration.learned(name)
        for key, pointer in reversed(learned):  # where two keys share a column, the first one's value stands
            parent = (self.tables if pointer.columns[0] == restoration.row_keys[name] else self.known)[key.parent]
            parents = pointer.parent_rows(rows, drawn[key.parent].loc[parent.index])
            fits &= (parents >= 0) | ~pointer.is_set(rows)
            for own, theirs in zip(key.columns, key.parent_columns, strict=True):
                values, before = values_at(parent[theirs], parents).set_axis(rows.index), pointing[own]
                pointing[own] = values if before.isna().all() else values.fillna(before)
        columns = restoration.columns[name]
        pointing = {each.name: each.restore(pointing[each.name]) for each in columns if each.name in pointing}
        rows = rows.assign(**pointing)[[each.name for each in columns]]
        for key, _ in learned:
            fits &= ~key.is_orphan(rows, self.tables[key.parent])
        self.tables[name] = mended = mender.mend(rows[fits], first)
        warn_of_misfits(repr(name), len(rows), len(mended))
        # A child was drawn to suit its parent's date. If that had to move, the child goes to the twin that kept it.
        as_drawn = [key[0] for key in mender.needs.keys if len(key) == 1 and key[0] not in pointing]
        self.known[name] = mended.assign(
            **{each: rows[each] for each in as_drawn if mender.columns[each].kind == "date"}
        )
