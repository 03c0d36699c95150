"""What a schema asks of a table's rows, and no model can promise: lengths, and keys that never repeat."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from ..columns.column import Column, cast_if_it_fits
from ..columns.dates import RESOLUTIONS
from .ids import Look, serial_numbers
from .repeats import Alternatives, nearest_among, numbered, stepped, with_suffix
from .trees import Grower, Tree


@dataclass(frozen=True)
class Requirements:
    keys: list[list[str]] = field(default_factory=list)  # that are unique, apart from rows with a null in them
    foreign: list[str] = field(default_factory=list)  # columns that cannot move
    serials: dict[str, int] = field(default_factory=dict)  # columns that number the rows, each with its first number
    counters: dict[str, int] = field(default_factory=dict)  # and those that share the rest of a key
    lengths: dict[str, int] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)  # text that may be blank, but not null
    trees: list[Tree] = field(default_factory=list)
    rising: list[str] = field(default_factory=list)  # an id, and the column that it rises with
    spacings: dict[str, list[Any]] = field(default_factory=dict)  # of serials: the mean step, any prefix, the digits
    looks: dict[str, Look] = field(default_factory=dict)


def siblings(rows: pd.DataFrame, key: Collection[str], column: str) -> Any:
    """`column`, grouped by the rest of `key`."""
    return rows[column].groupby([rows[name] for name in key if name != column] or np.zeros(len(rows)), dropna=False)


def _unit(column: Column) -> str:
    resolution = column.date_form.resolution if column.date_form else ""
    return resolution if resolution in ("Y", "M") else "ns"


def _plain(column: Column | None, values: pd.Series) -> list[Any]:
    """Python's values, with None for null. Dates are whole numbers of their `_unit`."""
    if column and column.kind in ("date", "number"):
        values = column.to_plain(values)
    cells = values.to_numpy(f"datetime64[{_unit(column)}]").view("int64") if column and column.date_form else values
    return [None if is_null else cell for cell, is_null in zip(cells.tolist(), values.isna(), strict=True)]


def _finished(column: Column, cells: list[Any]) -> pd.Series:
    plain = np.array(cells, f"datetime64[{_unit(column)}]").astype("datetime64[ns]") if column.date_form else cells
    return column.restore(pd.Series(plain))


def _overwritten(values: pd.Series, new: pd.Series) -> pd.Series:
    """In a dtype that holds both."""
    return pd.concat([values.drop(new.index), new])


class Mender:
    """It mends one run of rows, a part at a time, and remembers the keys that earlier parts took.

    In an export, a part should not depend on the others. So there `local` lists the foreign keys that no two parts
    share, and made-up text that must be unique gets its row's number.
    """

    def __init__(
        self, needs: Requirements, columns: Mapping[str, Column], local: Collection[Collection[str]] | None = None
    ) -> None:
        self.needs, self.columns, self.rows = needs, columns, 0
        self.growers = list(map(Grower, needs.trees))
        lone = [key[0] for key in needs.keys if len(key) == 1 and key[0] not in {*needs.foreign, *needs.serials}]
        made_up = [name for name in lone if columns[name].kind == "generated"]
        self.tagged = [name for name in made_up if local is not None and columns[name].real_dtype.kind in "OU"]
        self.tagged = [name for name in self.tagged if name not in needs.looks]  # a number would spoil its look
        by_row = {*needs.serials, *self.tagged, *(name for name in made_up if columns[name].is_key)}
        apart = [*(local or ()), *([name] for name in by_row if local is not None or name not in needs.lengths)]
        self.taken: dict[tuple[str, ...], set[Any]] = {
            tuple(key): set() for key in needs.keys if not any(set(each) <= set(key) for each in apart)
        }

    @property
    def remembered(self) -> list[str]:
        """The columns whose values depend on earlier rows."""
        return [*dict.fromkeys(name for key in self.taken for name in key), *(each.column for each in self.needs.trees)]

    def _alternatives(self, name: str, key: list[str], cells: list[Any]) -> Alternatives:
        column, present = self.columns[name], [cell for cell in cells if cell is not None]
        if all(isinstance(cell, Number) and not isinstance(cell, bool) for cell in present):
            form, is_coarse = column.date_form, _unit(column) != "ns"
            half = np.array(RESOLUTIONS[form.resolution if form and not is_coarse else "ns"], "m8[ns]")
            unit = max(1, 2 * int(half.view("int64")))
            new = stepped(present, () if is_coarse else column.ends or column.bounds or (), unit)
        elif any(isinstance(cell, str) for cell in present):
            new = numbered(self.needs.lengths.get(name))
        else:
            new = nearest_among(present)
        if (len(key) == 1 and column.kind != "category") or (
            column.kind == "generated" and isinstance(present[0], str)
        ):
            return new
        known = nearest_among(each for each in column.categories or present if each is not None)
        return known if set(key) & set(self.needs.foreign) else lambda value: chain(known(value), new(value))

    def _cells(self, rows: pd.DataFrame, name: str) -> list[Any]:
        return _plain(None if name in self.needs.foreign else self.columns[name], rows[name])

    def _without_repeats(self, rows: pd.DataFrame, key: list[str], own: list[str]) -> pd.DataFrame:
        """Each repeat moves in the first of its `own` columns that has a free value, or else is left out."""
        cells = {name: self._cells(rows, name) for name in key}
        taken, values, repeats = self.taken.get(tuple(key), set()), list(zip(*cells.values(), strict=True)), []
        for row, value in enumerate(values):
            if value in taken:
                repeats.append(row)
            elif None not in value:
                taken.add(value)
        for name in (name for name in own if repeats):
            alternatives, place = self._alternatives(name, key, cells[name]), key.index(name)
            searches, moved = dict[Any, Iterator[Any]](), {}  # a search goes on where its last twin stopped
            for row in repeats:
                value = values[row]
                search = searches.setdefault(value, alternatives(value[place]))
                options = ((*value[:place], each, *value[place + 1 :]) for each in search)
                if free := next((each for each in options if each not in taken), None):
                    taken.add(free)
                    moved[row] = free[place]
            if moved:
                new = _finished(self.columns[name], list(moved.values())).set_axis(rows.index[list(moved)])
                rows = rows.assign(**{name: _overwritten(rows[name], new)})
            repeats = [row for row in repeats if row not in moved]
        return rows.drop(rows.index[repeats])

    def _as_text(self, values: pd.Series, name: str, first: int) -> pd.Series:
        length, cells = self.needs.lengths.get(name), values.tolist()
        for row in np.flatnonzero(values.notna()).tolist():
            is_long = length is not None and len(str(cells[row])) > length
            if name in self.tagged and (is_long or not self.columns[name].is_key):
                cells[row] = with_suffix(str(cells[row]), f".{first + row}", length)
            cells[row] = str(cells[row])[:length].rstrip() if is_long else cells[row]
        text = pd.Series(cells, values.index, object)
        # Blanks are learned as nulls.
        text = text.where(text.notna(), "") if name in self.needs.required else text
        return text.astype("category" if values.dtype == "category" else values.dtype)

    def _as_whole(self, name: str, numbers: pd.Series) -> pd.Series:
        return cast_if_it_fits(numbers, self.columns[name].real_dtype)

    def _with_look(self, rows: pd.DataFrame, name: str) -> pd.Series:
        look, ids = self.needs.looks[name], rows[name].dropna()
        years = (
            self.columns[look.date].to_plain(rows[look.date]).dt.year if look.date else pd.Series(np.nan, rows.index)
        )
        known = [None if np.isnan(year) else int(year) for year in years[rows[name].notna()]]
        return self.columns[name].restore(
            pd.Series(look.of(ids.tolist(), known), ids.index, object).reindex(rows.index)
        )

    def _in_order(self, rows: pd.DataFrame, name: str, by: str) -> pd.DataFrame:
        rows = rows.take(pd.Series(self._cells(rows, by)).sort_values(kind="stable").index.to_numpy())
        return rows.assign(**{name: rows[name].sort_values().set_axis(rows.index)})

    def mend(self, frame: pd.DataFrame, first: int | None = None, given: Collection[str] = ()) -> pd.DataFrame:
        """Finished rows, under their index. `first` is the first one's number, and `given` columns are the user's."""
        needs, rows, first = self.needs, frame.rename(columns=str), self.rows if first is None else first
        self.rows, fixed = first + len(rows), {*needs.foreign, *given}
        if needs.rising and len(rows):
            rows = self._in_order(rows, *needs.rising)
        for name in {*needs.lengths, *needs.required, *self.tagged} - set(given):
            rows[name] = self._as_text(rows[name], name, first)
        for name in needs.serials.keys() - fixed:
            numbers = serial_numbers(np.arange(len(rows)) + first, needs.serials[name], *needs.spacings.get(name, ()))
            rows[name] = self._as_whole(name, pd.Series(numbers, rows.index))
        for name in needs.looks.keys() - fixed:
            rows[name] = self._with_look(rows, name)
        for key in needs.keys if len(rows) else ():
            own = [name for name in reversed(key) if name not in fixed]
            for name in [name for name in own if name in needs.counters][:1]:
                ranks = siblings(rows, key, name).rank(method="first", na_option="bottom")
                rows = rows.assign(**{name: self._as_whole(name, (ranks + needs.counters[name] - 1).astype("int64"))})
            if not set(key) <= set(given) and (tuple(key) in self.taken or rows.duplicated(key).any()):
                rows = self._without_repeats(rows, key, own)
        for grower in (each for each in self.growers if each.tree.column not in given):
            parents = grower.parents(rows, np.random.default_rng(first))
            parents = parents.convert_dtypes(convert_string=False) if parents.hasnans else parents.infer_objects()
            rows = rows.assign(**{grower.tree.column: self.columns[grower.tree.column].restore(parents)})
        return rows.set_axis(frame.columns, axis=1)

    def mend_filled(self, frame: pd.DataFrame, was_null: pd.DataFrame) -> pd.DataFrame:
        """Only the cells that were filled in may change. One that has no free value stays a repeat."""
        rows, was_null = (each.rename(columns=str).reset_index(drop=True) for each in (frame, was_null))
        filled = [name for name in map(str, rows) if was_null[name].any()]
        for name in self.needs.lengths.keys() & filled:
            rows[name] = _overwritten(rows[name], self._as_text(rows[name][was_null[name]], name, 0))
        for key in (key for key in self.needs.keys if set(key) <= set(rows)):
            for name in (name for name in key if name in filled):
                fixed = rows[~was_null[name]]
                self.taken[tuple(key)] = set(zip(*(self._cells(fixed, each) for each in key), strict=True))
                moved = self._without_repeats(rows[was_null[name]], key, [name])[name]
                rows[name] = _overwritten(rows[name], moved)
        return rows.set_axis(frame.columns, axis=1).set_axis(frame.index)


def warn_of_misfits(name: str, drawn: int, kept: int) -> None:
    if kept < drawn:
        warnings.warn(
            f"{drawn - kept:,} of {drawn:,} rows of {name} are left out: they do not fit its keys.", stacklevel=2
        )
