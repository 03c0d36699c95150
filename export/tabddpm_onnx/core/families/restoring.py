"""From the tables that are drawn to the user's own.

Families are linked by keys of one made-up column. A schema may use several, a unique column or a date. So each foreign
key is drawn as a pointer to its parent's row, and gets that row's values here.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..columns.column import Column, cast_if_it_fits
from ..formats.records import COLUMN, REQUIREMENTS, Record
from ..values.mending import Mender, Requirements, warn_of_misfits
from .copies import Copy
from .keys import ForeignKey, values_at
from .late_keys import LateKey

FOREIGN_KEY = Record(ForeignKey, "child columns parent parent_columns is_declared when")
COPY = Record(Copy, "column path source share", path=FOREIGN_KEY)


@dataclass(frozen=True)
class Orphans:
    """They are learned as rows without a parent."""

    key: ForeignKey
    share: float  # of those rows
    values: list[list[object]]  # made-up ones for each column. Without any, the schema demands a parent


@dataclass(frozen=True)
class Restoration:
    columns: dict[str, list[Column]]  # of each of the user's tables: their names and dtypes
    keys: list[ForeignKey]  # apart from trees
    pointers: list[ForeignKey | None]  # for each key, if it is learned
    row_keys: dict[str, str]  # the column that pointers name a table's rows by
    requirements: dict[str, Requirements]  # of the tables that are drawn, parents first
    cells: dict[str, list[list[object]]]  # of the others, which are reference tables, catalogues or empty
    late: list[LateKey] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)
    orphans: list[Orphans] = field(default_factory=list)
    implied: list[str] = field(default_factory=list)  # tables of an id that others share. The user never gets them

    @property
    def shown(self) -> list[str]:
        return [name for name in self.columns if name not in self.implied]

    def learned(self, name: str) -> list[tuple[ForeignKey, ForeignKey]]:
        """A table's keys, each with its pointer."""
        return [(key, each) for key, each in zip(self.keys, self.pointers, strict=True) if each and key.child == name]


RESTORATION = Record(
    Restoration, "columns keys pointers row_keys requirements cells late copies orphans implied",
    columns={"*": COLUMN}, keys=FOREIGN_KEY, pointers=FOREIGN_KEY, requirements={"*": REQUIREMENTS},
    late=Record(LateKey, "key share is_unique within", key=FOREIGN_KEY), copies=COPY,
    orphans=Record(Orphans, "key share values", key=FOREIGN_KEY),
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
            columns = {
                each.name: cast_if_it_fits(pd.Series(values, dtype=object), each.real_dtype) for each, values in pairs
            }
            tables[name] = pd.DataFrame(columns)
        return cls(restoration, tables, dict(tables))

    def copy(self) -> Restored:
        return Restored(self.restoration, dict(self.tables), dict(self.known))

    def _pointing(
        self, key: ForeignKey, rows: pd.DataFrame, parent: pd.DataFrame, positions: np.ndarray
    ) -> pd.DataFrame:
        """Where two keys share a column, the later one's value stands."""
        cells = {
            own: values_at(parent[theirs], positions)
            for own, theirs in zip(key.columns, key.parent_columns, strict=True)
        }
        cells |= (
            {key.when[0]: pd.Series(key.when[1], range(len(rows)), object).where(positions >= 0)} if key.when else {}
        )
        return self._with_cells(key.child, rows, cells)

    def _with_cells(self, name: str, rows: pd.DataFrame, cells: Mapping[str, pd.Series]) -> pd.DataFrame:
        """Only those that are not null are written, in the user's dtypes."""
        rows = rows.copy(deep=False)
        for column in (each for each in self.restoration.columns[name] if each.name in cells):
            values, before = cells[column.name].set_axis(rows.index), rows[column.name]
            if before.notna().any():
                values = values.astype(object).where(values.notna(), before.astype(object))
            rows[column.name] = column.restore(values)
        return rows

    def _with_orphans(self, orphans: Orphans, rows: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
        key, parent = orphans.key, self.tables[orphans.key.parent]
        is_chosen = rows[list(key.columns)].isna().any(axis=1).to_numpy() & (random.random(len(rows)) < orphans.share)
        if orphans.values:
            parent = pd.DataFrame(dict(zip(key.parent_columns, orphans.values, strict=True)))
        return self._pointing(key, rows, parent, np.where(is_chosen, random.integers(len(parent), size=len(rows)), -1))

    def add(self, name: str, drawn: Mapping[str, pd.DataFrame], mender: Mender, first: int = 0) -> None:
        """Its parents have been added. A row that does not fit the keys is left out, and so are its children."""
        restoration, given, fits = self.restoration, drawn[name], np.ones(len(drawn[name]), dtype=bool)
        learned, random = restoration.learned(name), np.random.default_rng([first, len(given)])
        copies = [each for each in restoration.copies if each.table == name]
        pointing = {column for key in restoration.keys if key.child == name for column in key.columns}
        rows = given.assign(**dict.fromkeys([*pointing, *(each.column for each in copies)]))
        for key, pointer in reversed(learned):
            parent = (self.tables if pointer.columns[0] == restoration.row_keys[name] else self.known)[key.parent]
            positions = pointer.parent_rows(given, drawn[key.parent].loc[parent.index])
            fits &= (positions >= 0) | ~pointer.is_set(given)
            rows = self._pointing(key, rows, parent, positions)
        for key, _ in learned:
            fits &= ~key.is_orphan(rows, self.tables[key.parent])
        for orphans in (each for each in restoration.orphans if each.key.child == name):
            rows = self._with_orphans(orphans, rows, random)
        strangers = random.random(len(rows))
        rows = self._with_cells(name, rows, {each.column: each.values(rows, self.tables, strangers) for each in copies})
        rows = rows[[each.name for each in restoration.columns[name]]]
        self.tables[name] = mended = mender.mend(rows[fits], first)
        warn_of_misfits(repr(name), len(rows), len(mended))
        # A child was drawn to suit its parent's date. If that had to move, the child goes to the twin that kept it.
        as_drawn = [key[0] for key in mender.needs.keys if len(key) == 1 and key[0] not in mender.needs.foreign]
        self.known[name] = mended.assign(
            **{each: rows[each] for each in as_drawn if mender.columns[each].kind == "date"}
        )

    def fill_late_keys(self, added: Collection[str]) -> None:
        """Those that had to wait for the tables that were just added."""
        for late in self.restoration.late:
            ends = {late.key.child, late.key.parent}
            if ends <= self.tables.keys() and not ends.isdisjoint(added):
                rows, parent = self.tables[late.key.child], self.tables[late.key.parent]
                positions = late.parent_rows(rows, parent, np.random.default_rng([len(rows), len(parent)]))
                self.tables[late.key.child] = self._pointing(late.key, rows, parent, positions)
