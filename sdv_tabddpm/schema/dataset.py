"""Tables, with all that is declared or detected of them. A single table is a dataset of one."""

from __future__ import annotations

import copy
import re
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from tabddpm_onnx.core.families.keys import ForeignKey, Key, Tables, key_text
from tabddpm_onnx.core.io.passwords import without_passwords

from .entities import Entities

ColumnEntry = dict[str, Any]  # in SDV's metadata: an sdtype, with its format
ColumnPath = tuple[str, str]  # a table and one of its columns
LEARNED = ("numerical", "datetime", "categorical", "ordinal", "boolean")  # any other sdtype is made up
WRITTEN = ("word", "sentence")  # of those, the ones whose words and forms are learned
WHOLE = ("smallint", "integer", "bigint")
DATABASES = ("sqlite", "duckdb", "server")
LONE_TABLE, LONE_COPY = "table", "synthetic"  # what a table without a name is called, in SDV and in an output


def listed(names: Iterable[object]) -> str:
    return ", ".join(map(repr, names))


def unused(name: str, taken: Collection[str]) -> str:
    return unused(f"{name}_", taken) if name in taken else name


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
    spelling: tuple[str, int] | None = None  # and a number: its decimal mark, and its fewest decimals
    cell_format: str | int | None = None  # in its workbook


@dataclass
class TableSchema:
    columns: dict[str, ColumnSchema]
    primary_key: Key = ()
    unique: list[Key] = field(default_factory=list)
    indexes: list[tuple[str, Key, bool]] = field(default_factory=list)  # of plain columns: name, columns, uniqueness
    detected: list[Key] = field(default_factory=list)  # the keys above that no database declares
    is_reference: bool = False  # the copy keeps its real rows
    is_catalogue: bool = False  # it keeps them too, but for the cells that too few people have
    format: str | None = None  # of its file
    separator: str | None = None
    namespace: str | None = None  # on a server, if it is not the default one. Its name then starts with it and a dot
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
    removals: list[str] = field(default_factory=list)  # that drop what those make, if it is more than tables and views
    namespace: str | None = None  # the default one, if the statements name it
    views: dict[str, str] = field(default_factory=dict)
    triggers: list[str] = field(default_factory=list)
    locale: str | None = None  # of personal details, if the user has chosen one
    late_keys: list[ForeignKey] = field(default_factory=list)  # that are not learned, but filled in at the end
    broken_keys: list[ForeignKey] = field(default_factory=list)  # undeclared ones that have orphans
    shared_ids: list[list[ColumnPath]] = field(default_factory=list)  # the columns of each id that has no table

    @classmethod
    def of(cls, tables: dict[str, pd.DataFrame], lone_name: str | None = None) -> Schema:
        """Of tables that declare nothing."""
        columns = {name: {str(header): ColumnSchema() for header in rows} for name, rows in tables.items()}
        return cls({name: TableSchema(each) for name, each in columns.items()}, lone_name=lone_name)

    @property
    def references(self) -> list[str]:
        """With the catalogues."""
        return [name for name, table in self.tables.items() if table.is_reference or table.is_catalogue]

    @property
    def enforced_keys(self) -> list[ForeignKey]:
        """Those that a database's copy declares. A copy of files declares all that hold."""
        whole = [key for key in self.foreign_keys if not (self.engine or key.when or key in self.broken_keys)]
        return [key for key in self.foreign_keys if key.is_declared or key in whole]

    def keys_of(self, table: str) -> list[ForeignKey]:
        return [key for key in self.foreign_keys if key.child == table]

    def pointing(self, table: str) -> list[str]:
        """The columns whose values are a parent's."""
        return list(dict.fromkeys(column for key in self.keys_of(table) for column in key.columns))

    def origin(self, table: str, column: str, seen: tuple[ForeignKey, ...] = ()) -> ColumnPath:
        """Where a column's values come from, through its foreign keys."""
        for key in self.keys_of(table):
            if column in key.columns and key not in seen and not key.when:
                return self.origin(key.parent, key.parent_columns[key.columns.index(column)], (*seen, key))
        return table, column

    def column(self, table: str, column: str) -> ColumnSchema:
        return self.tables[table].columns[column]

    def entries(self, table: str) -> dict[str, ColumnEntry]:
        """Without the foreign keys."""
        return {name: column.entry for name, column in self.tables[table].columns.items() if column.entry}

    def own_columns(self, key: ForeignKey) -> list[str]:
        """Those that no other key needs, unlike the tenant's id in a key of two columns."""
        others = [each.columns for each in self.keys_of(key.child) if each != key and not (each.when and key.when)]
        others += [each.parent_columns for each in self.foreign_keys if each.parent == key.child]
        return [
            name
            for name in key.columns
            if all(name not in each for each in (self.tables[key.child].primary_key, *others))
        ]

    def may_be_late(self, key: ForeignKey) -> bool:
        return bool(self.own_columns(key))

    def is_tree(self, key: ForeignKey) -> bool:
        return key.child == key.parent and not key.when and len(self.own_columns(key)) == 1

    def alone(self, name: str, new_name: str) -> Schema:
        """One table, to which the engine's own statements no longer apply."""
        keys = [replace(key, child=new_name, parent=new_name) for key in self.keys_of(name) if key.parent == name]
        return Schema({new_name: replace(self.tables[name], namespace=None)}, keys, self.lone_name, self.engine)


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
        """The keys by which families are learned: not those that no row has, nor trees and late keys."""
        schema = self.schema
        used = (
            key
            for key in schema.foreign_keys
            if key not in schema.late_keys and key.is_set(self.tables[key.child]).any()
        )
        return [key for key in used if not (schema.is_tree(key) or key.child == key.parent in schema.references)]

    def with_shared_ids(self) -> Dataset:
        """With a table for each id that has none, and keys to it."""
        schema, tables = copy.deepcopy(self.schema), dict(self.tables)
        for paths in self.schema.shared_ids:
            column = paths[0][1]
            name, id_ = (
                unused(re.sub(r"(?i)[ _-]*(id|no|number|key|code)$", "", column) or column, tables),
                schema.column(*paths[0]),
            )
            ids = pd.concat([tables[table][each].dropna() for table, each in paths], ignore_index=True)
            ids = ids.astype("int64") if ids.dtype.kind == "f" else ids
            tables[name] = ids[~key_text(ids).duplicated()].to_frame(column).reset_index(drop=True)
            schema.tables[name] = TableSchema({column: replace(id_, is_required=True)}, (column,))
            for table, each in paths:
                schema.column(table, each).entry = {}
                schema.foreign_keys.append(ForeignKey(table, (each,), name, (column,), is_declared=False))
        return replace(self, tables=tables, schema=replace(schema, shared_ids=[]))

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
