"""Read frames, files, folders and databases into a `Dataset`. Its cells are as they were found, and not yet typed."""

from __future__ import annotations

import os
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.io.progress import say

from ..schema.dataset import LONE_COPY, LONE_TABLE, Dataset, Place, Schema, TableSchema, listed
from .catalogs import read_schema, server_identity
from .database_rows import read_rows
from .databases import transaction
from .delimited import read_lines
from .folders import holds_tables, table_files
from .lines import check_width, shown
from .parquet import read_parquet
from .places import choose, place_to_read
from .postgresql import add_statements
from .regions import find_region, plain_region
from .sheets import read_sheet

Source = pd.DataFrame | Mapping[str, pd.DataFrame] | str | os.PathLike[str]


@dataclass(frozen=True)
class Reading:
    encoding: str = "utf-8"
    sheet: str | None = None
    table: str | None = None
    only: Collection[str] | None = None  # of several tables, those to read
    only_one_will_do: bool = False  # the only sheet or table is read, whatever its name
    is_strict: bool = False  # for `epsilon`: no row has a say in how another is read


@contextmanager
def _naming(place: Place) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {place}: {error}") from error


def _lone(rows: pd.DataFrame, place: Place, name: str | None = None, separator: str | None = None) -> Dataset:
    tables = {LONE_TABLE: rows.set_axis(list(map(str, rows)), axis=1).reset_index(drop=True)}
    if not (names := tables[LONE_TABLE].columns).is_unique:
        raise ValueError(f"column {names[names.duplicated()][0]!r} appears twice.")
    schema = Schema.of(tables, name or LONE_COPY)
    schema.tables[LONE_TABLE].format, schema.tables[LONE_TABLE].separator = place.format, separator
    return Dataset(tables, schema, place)


def _read_file(place: Place, reading: Reading, *, may_be_empty: bool = False) -> Dataset:
    """Text and sheets share one search for the table."""
    with _naming(place):
        sheet = separator = None
        if place.format == "parquet":
            return _lone(read_parquet(place.address, is_strict=reading.is_strict), place)
        if place.format == "xlsx":
            sheet = read_sheet(place.address, reading.sheet, only_one_will_do=reading.only_one_will_do)
            lines = sheet.lines(is_strict=reading.is_strict)
        else:
            lines, separator = read_lines(place.address, reading.encoding, is_strict=reading.is_strict)
        is_plain = reading.is_strict or (may_be_empty and len(lines) == 1)
        region = plain_region(lines) if is_plain else find_region(lines, sheet.banners if sheet else {})
        for kind, numbers in region.skipped.items():
            say(f"Skipped {len(numbers):,} line(s) {kind} of {place}, from {shown(lines[numbers[0]])}.")
        if parted := [name for column, name in region.names.items() if column - 1 not in region.names][1:]:
            say(f"{place} has a gap before the column {parted[0]!r}. Both sides are read as one table.")
        if sheet:
            dataset = _lone(sheet.table(region), place, sheet.name)
            for column, name in region.names.items():
                dataset.schema.column(LONE_TABLE, name).cell_format = sheet.formats.get(column)
            return dataset
        rows = [[lines[number][column] or None for column in region.names] for number in region.rows]
        dtype = object if reading.is_strict else pd.StringDtype("pyarrow")
        return _lone(pd.DataFrame(rows, columns=list(region.names.values()), dtype=dtype), place, None, separator)


def _read_database(place: Place, reading: Reading) -> Dataset:
    if place.file:
        os.stat(place.file)  # or SQLite would make it
    with _naming(place), transaction(place, read_only=True) as database:
        if database.engine == "postgresql":  # one snapshot, or a busy database would seem to have orphans
            database.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        names, server = database.tables(), server_identity(database)
        wanted = None if reading.only_one_will_do and len(names) == 1 else reading.table
        only = reading.only if len(names) > 1 else None
        if wanted is None and ((schema := read_schema(database, only)).tables or only):
            tables = {
                name: read_rows(database, name, table, is_strict=reading.is_strict)
                for name, table in schema.tables.items()
            }
            if database.engine == "postgresql" and (only is None or set(read_schema(database).tables) <= set(only)):
                add_statements(schema, database, place)
            return Dataset(tables, schema, place, server, [name for name in names if name not in tables])
        schema = read_schema(database, [name := choose(names, wanted, "table")])
        rows = read_rows(
            database, name, schema.tables.setdefault(name, TableSchema({})), is_strict=reading.is_strict, is_alone=True
        )
    return Dataset({LONE_TABLE: rows}, replace(schema.alone(name, LONE_TABLE), lone_name=name), place, server)


def _gathered(place: Place, parts: Mapping[str, Dataset], unread: list[str]) -> Dataset:
    schema = Schema({name: part.schema.tables[LONE_TABLE] for name, part in parts.items()})
    headers = {name: part.headers[LONE_TABLE] for name, part in parts.items() if part.headers}
    return Dataset({name: part.only_table for name, part in parts.items()}, schema, place, None, unread, headers)


def index_columns(source: object) -> list[Hashable]:
    """A frame's named index holds values, and is learned as columns."""
    if not isinstance(source, pd.DataFrame):
        return []
    return [name for name in source.index.names if name is not None and name not in source.columns]


def _of_frame(frame: pd.DataFrame) -> Dataset:
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(f"A table must be a pandas DataFrame, not a {type(frame).__name__}.")
    frame = frame.reset_index(names) if (names := index_columns(frame)) else frame
    with _naming(place := Place("the frame", "frame")):
        return replace(_lone(frame, place), headers={LONE_TABLE: list(frame)})


def _read(source: Source, reading: Reading) -> Dataset:
    def chosen(names: Collection[str]) -> list[str]:
        if reading.table is not None:
            raise ValueError(f"{option('table')} is for a database. To read one table alone, give its file or frame.")
        return [name for name in names if reading.only is None or name in reading.only or len(names) == 1]

    if isinstance(source, Mapping):
        parts = {str(name): _of_frame(source[name]) for name in chosen(source)}
        return _gathered(Place("the frames", "frame"), parts, [name for name in source if name not in parts])
    if not isinstance(source, str | os.PathLike):
        return _of_frame(source)
    if os.path.isdir(address := os.fspath(source)) and holds_tables(address):
        files, unread = table_files(Path(address))
        each = replace(reading, only_one_will_do=True)
        parts = {name: _read_file(place_to_read(str(files[name])), each, may_be_empty=True) for name in chosen(files)}
        return _gathered(Place(address, "folder"), parts, unread + [files[name].name for name in files.keys() - parts])
    place = place_to_read(address)
    return _read_database(place, reading) if place.is_database else _read_file(place, reading)


def read(source: Source, reading: Reading) -> Dataset:
    dataset = _read(source, reading)
    if len(reading.only or ()) > 1 or len(dataset.tables) != 1:
        if dataset.schema.lone_name:
            raise ValueError(f"{dataset.place} is one table, where {listed(reading.only or ())} are expected.")
        if missing := [name for name in reading.only or () if name not in dataset.tables]:
            raise ValueError(f"{dataset.place} has no table {listed(missing)}.")
    if dataset.unread:
        say(f"Not learned: {listed(dataset.unread)}.")
    if not (reading.is_strict or any(map(len, dataset.tables.values()))):
        raise ValueError(f"{dataset.place} has no rows.")
    with _naming(dataset.place):
        for rows in dataset.tables.values():
            check_width(len(rows.columns))
    return dataset
