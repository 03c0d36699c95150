"""What a schema asks of synthetic rows, and no model can promise: lengths, and keys that never repeat."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from ...detect.columns import LEARNED
from ...table.foreign_keys import Key, split_off
from ...table.repeats import (
    Alternatives,
    counts_from,
    is_repeat,
    nearest_among,
    numbered,
    siblings,
    stepped,
    without_repeats,
)
from .inputs import RelatedInput

ONE_EACH = ("email", "user_name")  # where real rows have their own, an index on lower(email) may demand it


class Mending:
    def __init__(self, real: RelatedInput, name: str, rows: pd.DataFrame) -> None:
        self._real, self._entries, self._rows = real.tables[name], real.entries[name], rows.copy()
        self._columns, self._unique = real.source.schema.tables[name].columns, list(real.keys.unique[name])
        # A child was drawn to suit its parent's date. If that has to move, the child goes to the twin that kept it.
        self.as_drawn: dict[str, pd.Series] = {}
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
            if len(key) == 1 and self._is_serial(column):
                rows[column] = np.arange(1, len(rows) + 1)
            elif (first := counts_from(self._real, key, column)) is not None:
                ranks = siblings(rows, key, column).rank(method="first", na_option="bottom")
                rows[column] = (ranks + first - 1).astype("int64")
                break
        for column in own:
            if is_repeat(rows, key).any():
                if self._entries[column]["sdtype"] in LEARNED:
                    self.as_drawn.setdefault(column, rows[column])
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


def without_misfits(real: RelatedInput, tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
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
