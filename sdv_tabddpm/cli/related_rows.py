"""From the user's tables to those that SDV's contract allows, and from its rows back to rows that fit the schema.

SDV links tables only by a primary key of one made-up column. A schema may use several, a unique column or a date.
So each foreign key is learned as a pointer to its parent's row, and gets that row's values afterwards.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ..sdtypes.columns import Entry
from ..table.foreign_keys import ForeignKey, Key, Tables, at, parents_first, split_off
from ..table.repeats import (
    Alternatives,
    counts_from,
    is_repeat,
    nearest_among,
    numbered,
    siblings,
    stepped,
    without_repeats,
)
from .inputs import LEARNED
from .related_inputs import RelatedInput
from .related_metadata import as_description

ROW = "row number"
ONE_EACH = ("email", "user_name")  # where real rows have their own, an index on lower(email) may demand it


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
        self._entries: dict[str, dict[str, Entry]] = {}
        self._primary: dict[str, str] = {}
        for name in self.names:
            self._plan(name)

    def _pointer(self, key: ForeignKey) -> str:
        """Two keys that always name the same row, as a customer's id and email do, share one."""
        tables = self._real.tables
        earlier = {other: name for other, name in self._pointers.items() if other.child == key.child}
        for other in (other for other in earlier if other.parent == key.parent):
            if np.array_equal(*(each.parent_rows(tables[key.child], tables[key.parent]) for each in (key, other))):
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
        drawn = {**drawn, **{name: rows for name, rows in self.frames(real.tables).items() if name in self.kept}}
        for name in (name for name in self.names if name not in self.kept):
            rows = drawn[name].reset_index(drop=True)
            pointing = {column: pd.Series(None, rows.index, object) for column in real.keys.pointing(name)}
            for key in reversed(self._of(name)):  # where two keys share a column, the first one's value stands
                parents = self._as_pointer(key).parent_rows(rows, drawn[key.parent])
                for own, theirs in zip(key.columns, key.parent_columns, strict=True):
                    values, before = at(tables[key.parent][theirs], parents), pointing[own]
                    pointing[own] = values if before.isna().all() else values.fillna(before)
            tables[name] = _Mending(real, name, rows.assign(**pointing)[list(real.tables[name])]).mended()
        return _without_misfits(real, tables)


class _Mending:
    """What a schema asks of a table, and no model can promise."""

    def __init__(self, real: RelatedInput, name: str, rows: pd.DataFrame) -> None:
        self._real, self._entries, self._rows = real.tables[name], real.entries[name], rows.copy()
        self._columns, self._unique = real.source.schema.tables[name].columns, list(real.keys.unique[name])
        self._patterned = {column for table, column in real.chosen if table == name}
        if real.given.path:
            self._patterned |= {column for column, entry in self._entries.items() if "regex_format" in entry}
        for column, entry in self._entries.items():
            if entry["sdtype"] in ONE_EACH and not is_repeat(self._real, (column,)).any():
                self._unique.append((column,))

    def _alternatives(self, key: Key, column: str) -> Alternatives:
        real, entry, length = self._real[column], self._entries[column], self._columns[column].type.size
        is_text = pd.api.types.infer_dtype(real) in ("string", "mixed", "mixed-integer")
        if entry["sdtype"] not in LEARNED and is_text:
            return numbered(length)
        if len(key) > 1:
            return nearest_among(self._rows[column])
        if not is_text:
            return stepped(real)
        if format := entry.get("datetime_format"):
            steps = stepped(pd.to_datetime(real, format=format))
            return lambda text: (each.strftime(format) for each in steps(pd.to_datetime(text, format=format)))
        labels = nearest_among(real)
        return lambda text: chain(labels(text), numbered(length)(str(text)))

    def _is_serial(self, column: str) -> bool:
        """Ids of several lengths have no pattern to keep, and one as long as the longest might overflow."""
        real = self._real[column]
        is_id = self._entries[column]["sdtype"] == "id" and column not in self._patterned
        is_whole = pd.api.types.is_integer_dtype(real) and not real.hasnans
        return is_id and is_whole and (real.min() <= 1 or len(str(real.min())) < len(str(real.max())))

    def _make_unique(self, key: Key) -> None:
        rows, own = self._rows, [column for column in reversed(key) if column in self._entries]
        for column in own:
            if (
                first := 1 if len(key) == 1 and self._is_serial(column) else counts_from(self._real, key, column)
            ) is not None:
                ranks = siblings(rows, key, column).rank(method="first", na_option="bottom")
                rows[column] = (ranks + first - 1).astype("int64")
                return
        for column in own:
            if is_repeat(rows, key).any():
                rows[column] = without_repeats(rows, key, column, self._alternatives(key, column))

    def _texts(self) -> Iterator[str]:
        return (name for name in self._entries if pd.api.types.infer_dtype(self._real[name]) in ("string", "empty"))

    def mended(self) -> pd.DataFrame:
        rows = self._rows
        for name in self._texts():
            described = self._columns[name]
            if described.type.kind == "text" and (length := described.type.size):
                rows[name] = rows[name].map(lambda text: str(text)[:length].rstrip(), na_action="ignore")
            if described.type.kind == "text" and described.is_required:  # blanks and words are learned as nulls
                rows[name] = rows[name].fillna("")
        for key in self._unique:
            self._make_unique(key)
        return rows


def _without_misfits(real: RelatedInput, tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Rows that repeat a key with nothing in it to move, and rows whose keys disagree on a column that they share."""
    leaving = {name: np.zeros(len(rows), bool) for name, rows in tables.items()}
    for name, rows in tables.items():
        for unique in real.keys.unique[name]:
            leaving[name] |= is_repeat(rows, unique).to_numpy()
        for key in real.keys.of(name):
            leaving[name] |= key.is_orphan(rows, tables[key.parent])
    for name, is_gone in split_off(tables, real.keys.foreign, leaving).items():
        if is_gone.any():
            message = (
                f"{is_gone.sum():,} of {len(is_gone):,} rows of {name!r} are left out, since they do not fit its keys."
            )
            warnings.warn(message, stacklevel=2)
            tables[name] = tables[name][~is_gone].reset_index(drop=True)
    return tables
