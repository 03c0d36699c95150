"""From the user's tables to those that SDV's contract allows, and from its rows back to rows that fit the schema.

SDV links tables only by a primary key of one made-up column. A schema may use several, a unique column or a date.
So each foreign key is learned as a pointer to its parent's row, and gets that row's values afterwards.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ...detect.columns import LEARNED, ColumnEntry
from ...table.foreign_keys import ForeignKey, Tables, at, parents_first
from .inputs import RelatedInput
from .mending import Mending, without_misfits
from .metadata import as_description

ROW = "row number"


def _unused(name: str, taken: Any) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


class Learnable:
    def __init__(self, real: RelatedInput) -> None:
        self._real, self._keys = real, real.keys.learned(real.kept)
        parents = {key.parent for key in self._keys}
        names = [name for name, rows in real.tables.items() if len(rows) and (name not in real.kept or name in parents)]
        self._keys = [key for key in self._keys if key.child in names]
        self.names = parents_first(names, self._keys)
        self.kept = [name for name in self.names if name in real.kept]
        self._pointers: dict[ForeignKey, str] = {}
        for key in self._keys:
            self._pointers[key] = self._pointer(key)
        self._entries: dict[str, dict[str, ColumnEntry]] = {}
        self._primary: dict[str, str] = {}
        for name in self.names:
            self._plan(name)

    def _pointer(self, key: ForeignKey) -> str:
        """Two keys that always name the same row, as a customer's id and email do, share one."""
        tables = self._real.tables
        earlier = {other: name for other, name in self._pointers.items() if other.child == key.child}
        for other in (other for other in earlier if other.parent == key.parent):
            own, theirs = (each.parent_rows(tables[key.child], tables[key.parent]) for each in (key, other))
            if np.array_equal(own, theirs):
                return earlier[other]
        return _unused(", ".join(key.columns), [*self._real.entries[key.child], *earlier.values()])

    def _of(self, table: str) -> list[ForeignKey]:
        return [key for key in self._keys if key.child == table]

    def _plan(self, name: str) -> None:
        real, is_kept = self._real, name in self.kept
        entries = {
            column: each for column, each in real.entries[name].items() if not is_kept or each["sdtype"] in LEARNED
        }
        whole = [key for key in real.keys.unique[name] if real.tables[name][list(key)].notna().all(axis=None)]
        own = [key[0] for key in whole if len(key) == 1 and entries.get(key[0], {}).get("sdtype") in ("id", "uuid4")]
        one_to_one = [
            self._pointers[key]
            for key in self._of(name)
            if key.is_set(real.tables[name]).all() and any(set(each) <= set(key.columns) for each in whole)
        ]
        for key in self._of(name):
            entries[self._pointers[key]] = self._entries[key.parent][self._primary[key.parent]]
        self._primary[name] = next(iter([*one_to_one, *own]), _unused(ROW, entries))
        self._entries[name] = {self._primary[name]: {"sdtype": "id", "regex_format": "[1-9][0-9]{11}"}} | entries

    @property
    def description(self) -> dict[str, Any]:
        tables = {}
        for name, entries in self._entries.items():
            real, primary = self._real, self._primary[name]
            others = [key[0] for key in real.keys.unique[name] if len(key) == 1 and key[0] != primary]
            ids = [
                each for each in others if each in entries and real.entries[name].get(each, {}).get("sdtype") == "id"
            ]
            tables[name] = {
                "columns": entries,
                "primary_key": primary,
                "alternate_keys": [each for each in ids if not real.tables[name][each].hasnans],
                "column_relationships": real.given.tables.get(name, {}).get("column_relationships", []),
            }
        return as_description(tables, list(dict.fromkeys(map(self._as_pointer, self._keys))))

    def _as_pointer(self, key: ForeignKey) -> ForeignKey:
        return ForeignKey(key.child, (self._pointers[key],), key.parent, (self._primary[key.parent],))

    def frames(self, tables: Tables) -> dict[str, pd.DataFrame]:
        """`tables` are the real ones, or whole families of them."""
        frames: dict[str, pd.DataFrame] = {}
        for name in self.names:
            rows = tables[name].drop(columns=self._real.keys.pointing(name))
            for key in self._of(name):
                parents = key.parent_rows(tables[name], tables[key.parent])
                rows[self._pointers[key]] = at(frames[key.parent][self._primary[key.parent]].astype(object), parents)
            if self._primary[name] not in rows:
                rows[self._primary[name]] = np.arange(len(rows))
            frames[name] = rows[list(self._entries[name])]
        return frames

    def restored(self, drawn: Tables) -> dict[str, pd.DataFrame]:
        real = self._real
        tables = {name: rows if name in real.kept else rows[:0] for name, rows in real.tables.items()}
        known = dict(tables)  # as their children were told them
        drawn = {**drawn, **{name: rows for name, rows in self.frames(real.tables).items() if name in self.kept}}
        for name in (name for name in self.names if name not in self.kept):
            rows = drawn[name].reset_index(drop=True)
            pointing = {column: pd.Series(None, rows.index, object) for column in real.keys.pointing(name)}
            for key in reversed(self._of(name)):  # where two keys share a column, the first one's value stands
                parents = self._as_pointer(key).parent_rows(rows, drawn[key.parent])
                parent = (tables if self._pointers[key] == self._primary[name] else known)[key.parent]
                for own, theirs in zip(key.columns, key.parent_columns, strict=True):
                    values, before = at(parent[theirs], parents), pointing[own]
                    pointing[own] = values if before.isna().all() else values.fillna(before)
            mending = Mending(real, name, rows.assign(**pointing)[list(real.tables[name])])
            tables[name] = mending.mended()
            known[name] = tables[name].assign(**mending.as_drawn)
        return without_misfits(real, tables)
