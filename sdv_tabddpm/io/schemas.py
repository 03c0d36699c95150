"""What a database declares of its tables. A folder of files declares nothing, and gets what is detected."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..table.foreign_keys import ForeignKey, Key
from .column_types import ColumnType
from .places import Place


@dataclass
class ColumnSchema:
    type: ColumnType = field(default_factory=ColumnType)
    is_required: bool = False
    is_computed: bool = False
    sequence: str | None = None  # that its default counts with


@dataclass(frozen=True)
class Index:
    name: str
    columns: Key
    is_unique: bool


@dataclass
class TableSchema:
    columns: dict[str, ColumnSchema]
    primary_key: Key = ()
    unique: list[Key] = field(default_factory=list)
    indexes: list[Index] = field(default_factory=list)  # those of plain columns and all rows
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)  # SQLite's or DuckDB's own, for the table and its indexes

    @property
    def unique_keys(self) -> list[Key]:
        keys = [self.primary_key, *self.unique, *(index.columns for index in self.indexes if index.is_unique)]
        return list(dict.fromkeys(filter(None, keys)))


@dataclass
class Schema:
    tables: dict[str, TableSchema]
    engine: str | None = None
    views: dict[str, str] = field(default_factory=dict)  # each with its statement
    triggers: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # tables and views that were not read
    reflected: Any = None  # a server's tables, as SQLAlchemy's MetaData
    identity: Any = None  # the same through any address of one server's tables

    @property
    def foreign_keys(self) -> list[ForeignKey]:
        return [key for table in self.tables.values() for key in table.foreign_keys]


@dataclass
class RelatedSource:
    place: Place
    schema: Schema
    tables: dict[str, pd.DataFrame]
    formats: dict[str, str] = field(default_factory=dict)  # of a folder's files
