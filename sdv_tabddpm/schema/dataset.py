"""Tables, with all that is declared or detected of them. A single table is a dataset of one."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from tabddpm_onnx.core.families.keys import ForeignKey, Key, Tables
from tabddpm_onnx.core.io.passwords import without_passwords

from .entities import Entities

ColumnEntry = dict[str, Any]  # in SDV's metadata: an sdtype, with its format
ColumnPath = tuple[str, str]  # a table and one of its columns
LEARNED = ("numerical", "datetime", "categorical", "ordinal", "boolean")  # any other sdtype is made up
WHOLE = ("smallint", "integer", "bigint")
DATABASES = ("sqlite", "duckdb", "server")
LONE_TABLE, LONE_COPY = "table", "synthetic"  # what a table without a name is called, in SDV and in an output


def listed(names: Iterable[object]) -> str:
    return ", ".join(map(repr, names))


@dataclass(frozen=True)
class Place:
    address: str = field(repr=False)  # a path, or a server's URL
    format: str

    def __str__(self) -> str:
        return without_passwords(self.address, [self.address])

    @property
    def file(self) -> str | None:
        return None if self.format in ("server", "frame") else self.address

    @property
    def is_database(self) -> bool:
        return self.format in DATABASES


@dataclass(frozen=True)
class ColumnType:
    """In words that every database shares."""

    kind: str = "any"  # where nothing declares one
    size: int | None = None  # characters, or digits
    scale: int | None = None
    specials: tuple[str, ...] = ()  # the engine's words that its cells stand for, such as infinity


@dataclass
class ColumnSchema:
    type: ColumnType = field(default_factory=ColumnType)
    is_required: bool = False
    is_computed: bool = False
    sequence: str | None = None  # that its default counts with
    identity: str | None = None  # how the server generates it: ALWAYS or BY DEFAULT
    entry: ColumnEntry = field(default_factory=dict)  # a foreign key has none of its own
    is_chosen: bool = False  # its sdtype or its pattern is the user's
    null_word: str = ""  # how its text file spells a missing number


@dataclass
class TableSchema:
    columns: dict[str, ColumnSchema]
    primary_key: Key = ()
    unique: list[Key] = field(default_factory=list)
    indexes: list[tuple[str, Key, bool]] = field(default_factory=list)  # of plain columns: name, columns, uniqueness
    detected: list[Key] = field(default_factory=list)  # the keys above that no database declares
    is_reference: bool = False  # the copy keeps its real rows
    format: str | None = None  # of its file
    separator: str | None = None
    decimal: str | None = None  # the mark, as the user or the other columns tell it
    metadata: dict[str, Any] = field(default_factory=dict)  # what else the user's SDV metadata says of it

    @property
    def unique_keys(self) -> list[Key]:
        keys = [self.primary_key, *self.unique, *(columns for _, columns, is_unique in self.indexes if is_unique)]
        return list(dict.fromkeys(filter(None, keys)))


@dataclass
class Schema:
    tables: dict[str, TableSchema]
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    lone_name: str | None = None  # if it is one frame, file, sheet or chosen table: the name that its copy gets
    engine: str | None = None
    statements: list[str] = field(default_factory=list)  # the engine's own, that make the tables and indexes
    types: dict[str, str] = field(default_factory=dict)  # that those need, each with its statement
    views: dict[str, str] = field(default_factory=dict)
    triggers: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, tables: dict[str, pd.DataFrame], lone_name: str | None = None) -> Schema:
        """Of tables that declare nothing."""
        columns = {name: {str(header): ColumnSchema() for header in rows} for name, rows in tables.items()}
        return cls({name: TableSchema(each) for name, each in columns.items()}, lone_name=lone_name)

    @property
    def references(self) -> list[str]:
        return [name for name, table in self.tables.items() if table.is_reference]

    def keys_of(self, table: str) -> list[ForeignKey]:
        return [key for key in self.foreign_keys if key.child == table]

    def pointing(self, table: str) -> list[str]:
        """The columns whose values are a parent's."""
        return list(dict.fromkeys(column for key in self.keys_of(table) for column in key.columns))

    def origin(self, table: str, column: str, seen: tuple[ForeignKey, ...] = ()) -> ColumnPath:
        """Where a column's values come from, through its foreign keys."""
        for key in self.keys_of(table):
            if column in key.columns and key not in seen:
                return self.origin(key.parent, key.parent_columns[key.columns.index(column)], (*seen, key))
        return table, column

    def column(self, table: str, column: str) -> ColumnSchema:
        return self.tables[table].columns[column]

    def entries(self, table: str) -> dict[str, ColumnEntry]:
        """Without the foreign keys."""
        return {name: column.entry for name, column in self.tables[table].columns.items() if column.entry}

    def is_tree(self, key: ForeignKey) -> bool:
        """It points within its own table, by a column that is part of no other key."""
        others = [*self.tables[key.child].unique_keys, *(each.columns for each in self.keys_of(key.child))]
        return key.child == key.parent and [each for each in others if key.columns[0] in each] == [key.columns[:1]]

    def alone(self, name: str, new_name: str) -> Schema:
        """One table, to which the engine's own statements no longer apply."""
        keys = [replace(key, child=new_name, parent=new_name) for key in self.keys_of(name) if key.parent == name]
        return Schema({new_name: self.tables[name]}, keys, self.lone_name, self.engine)


@dataclass
class Dataset:
    tables: dict[str, pd.DataFrame]
    schema: Schema
    place: Place
    server: Any = None  # the same through any address of one server's tables
    unread: list[str] = field(default_factory=list)  # other tables, views and files of that place
    headers: dict[str, list[Hashable]] = field(default_factory=dict)  # of frames: `tables` have them as text
    entities: Entities | None = None  # that repeat in a single table, once they were looked for

    @property
    def is_related(self) -> bool:
        return len(self.tables) > 1

    @property
    def only_name(self) -> str:
        [name] = self.tables
        return name

    @property
    def only_table(self) -> pd.DataFrame:
        return self.tables[self.only_name]

    @property
    def links(self) -> list[ForeignKey]:
        """The keys by which families are learned: not those that no row has, nor trees."""
        schema = self.schema
        used = (key for key in schema.foreign_keys if key.is_set(self.tables[key.child]).any())
        return [key for key in used if not (schema.is_tree(key) or key.child == key.parent in schema.references)]

    def with_tables(self, tables: Tables) -> Dataset:
        return replace(self, tables=dict(tables))

    def renamed(self, name: str) -> Dataset:
        """Of one table."""
        headers = {name: self.headers[self.only_name]} if self.headers else {}
        return replace(
            self, tables={name: self.only_table}, schema=self.schema.alone(self.only_name, name), headers=headers
        )

    def path(self, text: str, option: str) -> ColumnPath:
        """Of TABLE.COLUMN, or of one table's COLUMN. Either name may hold a dot."""
        if not self.is_related and text in self.only_table:
            return self.only_name, text
        for name in self.tables:
            if text.startswith(f"{name}.") and (column := text.removeprefix(f"{name}.")) in self.tables[name]:
                return name, column
        if not self.is_related:
            raise ValueError(f"The table has no column {text!r} for {option}.")
        name, has_dot, column = text.partition(".")
        if not has_dot:
            raise ValueError(f"With related tables {option} takes TABLE.COLUMN, not {text!r}.")
        raise ValueError(f"{option} names the column {column!r}, which {self.table_name(name, option)!r} lacks.")

    def table_name(self, name: str, option: str) -> str:
        if name not in self.tables:
            raise ValueError(f"{option} names the table {name!r}, which is not one of {listed(self.tables)}.")
        return name
