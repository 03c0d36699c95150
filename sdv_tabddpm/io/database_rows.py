"""Read the cells of a database's table. What they show of a column's type is noted for its copy."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ..detect.storage_types import type_of_values
from ..schema.dataset import ColumnSchema, ColumnType, TableSchema
from .catalogs import column_types
from .column_types import MOMENTS, ZERO_DATE, read_cell, selected
from .databases import Transaction
from .postgresql import own_rows


def _mysql_type(cells: Sequence[Any], type: ColumnType) -> ColumnType:
    present = [cell for cell in cells if cell is not None]
    if type.kind == "interval" and all(cell.days == 0 for cell in present if isinstance(cell, datetime.timedelta)):
        return ColumnType("time")
    if type.kind == "bigint" and any(read_cell(cell, type, "mysql") >= 2**63 for cell in present):
        return ColumnType("decimal", 20, 0)
    if type.kind in MOMENTS and len(present) == len(cells) and any(read_cell(x, type, "mysql") is None for x in cells):
        return replace(type, specials=(ZERO_DATE,))
    return type


def _shown_type(database: Transaction, table: str, column: str, cells: Sequence[Any], type: ColumnType) -> ColumnType:
    if database.engine == "sqlite":
        return type_of_values(pd.Series(cells, dtype=object), type)
    if database.engine in ("postgresql", "duckdb") and type.kind in MOMENTS:
        table, column = database.table(table), database.quoted(column)
        words = database.run(f"SELECT DISTINCT {column}::text FROM {table} WHERE NOT isfinite({column})").fetchall()
        return replace(type, specials=tuple(sorted(word for (word,) in words)))
    return _mysql_type(cells, type) if database.engine == "mysql" else type


def read_rows(
    database: Transaction, name: str, table: TableSchema, *, is_strict: bool, is_alone: bool = False
) -> pd.DataFrame:
    """A view's `table` has no columns yet, and gets them. If `is_strict`, only the catalog says how a cell is read.

    One that `is_alone` has the rows of the tables that inherit from it too.
    """
    engine, columns, table.format = database.engine, {}, "database"
    table.columns = table.columns or {each: ColumnSchema(type) for each, type in column_types(database, name).items()}
    fields = ", ".join(selected(database.quoted(each), column.type, engine) for each, column in table.columns.items())
    source = database.table(name) if is_alone or engine != "postgresql" else own_rows(database, name)
    rows = database.run(f"SELECT {fields} FROM {source}").fetchall()
    for place, (each, column) in enumerate(table.columns.items()):
        cells = [row[place] for row in rows]
        if not is_strict:
            column.type = _shown_type(database, name, each, cells, column.type)
        elif (column.type.kind, engine) == ("interval", "mysql"):  # every TIME is text, as in 37:05:00
            column.type = ColumnType("time")
        columns[each] = pd.Series([read_cell(cell, column.type, engine) for cell in cells], dtype=object)
    return pd.DataFrame(columns)
