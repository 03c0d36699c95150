"""Read a user's table from any place. Text and sheets share one search for the table, and one typing of its cells."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from tabddpm_onnx.core.io.progress import say

from ..table.numbers import with_decimal_mark
from .cells import STRAY_SHARE, own_decimal_mark, typed, warn_of_lost
from .databases import read_database
from .delimited import read_lines
from .places import Place, place_to_read
from .regions import Region, find_region, shown
from .workbooks import as_text, read_sheet


@dataclass(frozen=True)
class Reading:
    """What the user has said about a table."""

    encoding: str = "utf-8"
    decimal: str | None = None  # for numbers that do not show theirs
    sheet: str | None = None
    table: str | None = None
    sdtypes: Mapping[str, str] = field(default_factory=dict)
    only_one_will_do: bool = False  # the only sheet or table is read, whatever its name
    may_be_empty: bool = False  # a header alone is a table
    may_be_key: Callable[[str], bool] = lambda name: False  # no cell of such a column is taken for a stray

    def sdtype(self, name: str) -> str | None:
        return self.sdtypes.get(name, "id" if self.may_be_key(name) else None)


@dataclass(frozen=True)
class Source:
    place: Place
    rows: pd.DataFrame
    name: str | None = None  # of the sheet or table
    decimal: str | None = None  # as the user or the other columns tell it


def _read(place: Place, reading: Reading) -> Source:
    if place.is_database:
        rows, name = read_database(place, reading.table, only_one_will_do=reading.only_one_will_do)
        return Source(place, rows, name, reading.decimal)
    if place.format == "parquet":
        return Source(place, pd.read_parquet(place.address).reset_index(drop=True), None, reading.decimal)
    return _read_workbook(place, reading) if place.format == "xlsx" else _read_text(place, reading)


def read_table(address: str, reading: Reading) -> Source:
    place = place_to_read(address)
    try:
        source = _read(place, reading)
    except ValueError as error:
        raise ValueError(f"Cannot read {place}: {error}") from error
    return replace(source, rows=with_decimal_mark(source.rows, source.decimal))


def _find_table(lines: pd.DataFrame, place: Place) -> Region:
    region = find_region(lines)
    for kind, numbers in region.skipped.items():
        say(f"Skipped {len(numbers):,} line(s) {kind} of {place}, from {shown(lines, numbers[0])}.")
    return region


def _within(lines: pd.DataFrame, region: Region) -> pd.DataFrame:
    return lines.loc[region.rows, region.names.index].set_axis(region.names.tolist(), axis=1).reset_index(drop=True)


def _typed(text: pd.DataFrame, reading: Reading, *, is_dot_usual: bool) -> tuple[dict[str, pd.Series], str | None]:
    own = {str(name): own_decimal_mark(cells) for name, cells in text.items()}
    marks = set(own.values()) - {None}
    shared = reading.decimal or (next(iter(marks)) if len(marks) == 1 else None)
    plain = shared or ("." if is_dot_usual and not marks else None)
    return {name: typed(text[name], own[name] or plain, reading.sdtype(name)) for name in own}, shared


def _read_text(place: Place, reading: Reading) -> Source:
    lines, separator = read_lines(place.address, reading.encoding)
    if reading.may_be_empty and len(filled := lines[(lines.fillna("") != "").any(axis=1)]) == 1:
        return Source(place, pd.DataFrame(columns=[name for name in filled.iloc[0].dropna() if name]))
    text = _within(lines, _find_table(lines, place)).fillna("")
    # Semicolons come from countries where 1.234 is over a thousand.
    columns, decimal = _typed(text, reading, is_dot_usual=separator != ";")
    return Source(place, pd.DataFrame(columns), None, decimal)


def _as_the_workbook_types(cells: pd.Series, text: pd.Series, sdtype: str | None) -> pd.Series | None:
    """None for a column of text."""
    cells = cells.where(text != "", None)  # type: ignore[call-overload]
    kind = pd.api.types.infer_dtype(cells)
    if kind == "boolean":
        return cells.infer_objects()
    is_date = cells.map(lambda cell: isinstance(cell, datetime.date))
    strays = text[cells.notna() & ~is_date]
    if is_date.any() and len(strays) <= (max(1, STRAY_SHARE * len(cells)) if sdtype in (None, "datetime") else 0):
        warn_of_lost(str(cells.name), "dates", strays.tolist())
        return cells.where(is_date, None).astype("datetime64[us]")
    has_number = cells.map(lambda cell: isinstance(cell, int | float)).any()
    return typed(text, ".", sdtype) if has_number else None


def _read_workbook(place: Place, reading: Reading) -> Source:
    sheet, name = read_sheet(place.address, reading.sheet, only_one_will_do=reading.only_one_will_do)
    lines = sheet.map(as_text).astype(pd.StringDtype("pyarrow"))
    region = _find_table(lines, place)
    cells, text = _within(sheet, region), _within(lines, region)
    native = {each: _as_the_workbook_types(cells[each], text[each], reading.sdtype(each)) for each in region.names}
    columns, decimal = _typed(text[[each for each in native if native[each] is None]], reading, is_dot_usual=True)
    return Source(place, pd.DataFrame(native | columns), name, decimal)
