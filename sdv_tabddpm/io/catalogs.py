"""Read a database's schema from its catalog, and all its tables in one transaction."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from ..table.foreign_keys import ForeignKey
from .column_types import ColumnType, declared_type, read_cells, type_of_values
from .databases import Transaction, quoted, transaction
from .places import Place
from .schemas import ColumnSchema, Index, RelatedSource, Schema, TableSchema


def _sequence(default: str | None) -> str | None:
    found = re.match(r"nextval\('((?:[^']|'')+)'", default or "")
    return found[1].replace("''", "'") if found else None


def _sqlite_table(name: str, connection: Any) -> TableSchema:
    """SQLAlchemy would parse the statements with regular expressions. The pragmas are exact."""

    def ask(query: str, subject: str = name) -> list[Any]:
        return connection.exec_driver_sql(query, (subject,)).fetchall()

    columns = ask('SELECT name, type, "notnull", hidden, pk FROM pragma_table_xinfo(?)')
    table = TableSchema(
        {
            name: ColumnSchema(declared_type(type), bool(needed), hidden > 0)
            for name, type, needed, hidden, _ in columns
        },
        tuple(column.name for column in sorted(columns, key=lambda column: column.pk) if column.pk),
    )
    for index, is_unique, origin in ask('SELECT name, "unique", origin FROM pragma_index_list(?) WHERE NOT partial'):
        key = tuple(column for (column,) in ask("SELECT name FROM pragma_index_info(?) ORDER BY seqno", index))
        if origin == "u":
            table.unique.append(key)
        elif origin == "c" and None not in key:
            table.indexes.append(Index(index, key, bool(is_unique)))
    parts = ask('SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq')
    for number in dict.fromkeys(part.id for part in parts):
        _, parents, own, theirs = zip(*(part for part in parts if part.id == number), strict=True)
        table.foreign_keys.append(ForeignKey(name, own, parents[0], () if None in theirs else theirs))
    query = "SELECT sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND type IN ('table', 'index')"
    table.statements = [statement for (statement,) in ask(query + " ORDER BY type DESC, rowid") if statement]
    return table


def _sqlite(connection: Any) -> Schema:
    query = "SELECT type, name, sql FROM sqlite_master WHERE substr(name, 1, 7) != 'sqlite_' ORDER BY rowid"
    entries = connection.exec_driver_sql(query).fetchall()
    # A virtual table, such as an index for search, keeps its rows in shadow tables.
    kinds = connection.exec_driver_sql("PRAGMA main.table_list").fetchall()
    virtual = {table.name for table in kinds if table.type in ("virtual", "shadow")}
    names = [name for type, name, _ in entries if type == "table" and name not in virtual]
    schema = Schema({name: _sqlite_table(name, connection) for name in names}, "sqlite")
    if not virtual:
        schema.views = {name: statement for type, name, statement in entries if type == "view"}
        schema.triggers = [statement for type, _, statement in entries if type == "trigger"]
    return schema


def _duckdb(connection: Any) -> Schema:
    def ask(fields: str, source: str, order: str) -> list[Any]:
        here = "database_name = current_database() AND schema_name = current_schema()"
        return connection.execute(f"SELECT {fields} FROM duckdb_{source}() WHERE {here} ORDER BY {order}").fetchall()

    tables = {name: TableSchema({}, statements=[sql]) for name, sql in ask("table_name, sql", "tables", "table_name")}
    fields = "table_name, column_name, data_type, is_nullable, column_default"
    for name, column, type, is_nullable, default in ask(fields, "columns", "column_index"):
        if name in tables:
            # Older catalogs tell a computed column from a default only in the statement.
            written = rf'[( ]"?{re.escape(column.replace(chr(34), 2 * chr(34)))}"? {re.escape(type)} GENERATED ALWAYS'
            is_computed = re.search(written, tables[name].statements[0]) is not None
            tables[name].columns[column] = ColumnSchema(
                declared_type(type), not is_nullable, is_computed, _sequence(default)
            )
    fields = "table_name, constraint_type, constraint_column_names, referenced_table, referenced_column_names"
    for name, kind, own, parent, theirs in ask(fields, "constraints", "constraint_index"):
        if kind == "PRIMARY KEY":
            tables[name].primary_key = tuple(own)
        elif kind == "UNIQUE":
            tables[name].unique.append(tuple(own))
        elif kind == "FOREIGN KEY":
            tables[name].foreign_keys.append(ForeignKey(name, tuple(own), parent, tuple(theirs)))
    fields = "table_name, index_name, is_unique, expressions::VARCHAR[], sql"
    for name, index, is_unique, expressions, statement in ask(fields, "indexes", "index_name"):
        tables[name].statements.append(statement)
        key = tuple(re.sub(r'^"(.*)"$', r"\1", each).replace('""', '"') for each in expressions)
        if set(key) <= set(tables[name].columns):
            tables[name].indexes.append(Index(index, key, is_unique))
    views = ask("view_name, sql, internal", "views", "view_oid")
    return Schema(tables, "duckdb", {name: statement for name, statement, is_internal in views if not is_internal})


def _server_column(column: Any, dialect: Any) -> ColumnSchema:
    import sqlalchemy

    type = getattr(column.type, "data_type", column.type)  # what a domain stands for
    if isinstance(type, sqlalchemy.Enum | sqlalchemy.types.NullType):
        described = ColumnType("enum" if isinstance(type, sqlalchemy.Enum) else "other")
    else:
        described = declared_type(type.compile(dialect))
    default = str(getattr(column.server_default, "arg", ""))
    return ColumnSchema(described, not column.nullable, column.computed is not None, _sequence(default))


def _server_table(table: Any, dialect: Any) -> TableSchema:
    import sqlalchemy

    def names(columns: Iterable[Any]) -> tuple[str, ...]:
        return tuple(str(column.name) for column in columns)

    def in_order(parts: Iterable[Any]) -> list[Any]:
        return sorted(parts, key=lambda part: str(part.name))

    return TableSchema(
        {str(column.name): _server_column(column, dialect) for column in table.columns},
        names(table.primary_key),
        [names(each) for each in in_order(table.constraints) if isinstance(each, sqlalchemy.UniqueConstraint)],
        [
            Index(str(index.name), names(index.expressions), bool(index.unique))
            for index in in_order(table.indexes)
            if all(isinstance(each, sqlalchemy.Column) for each in index.expressions)
            and index.dialect_kwargs.get("postgresql_where") is None
        ],
        [
            ForeignKey(
                str(table.name), names(key), str(key.referred_table.key), names(each.column for each in key.elements)
            )
            for key in in_order(table.foreign_key_constraints)
        ],
    )


def _name_unknown_types(connection: Any, tables: Iterable[Any]) -> None:
    """SQLAlchemy knows no point or XML, and could not declare one."""
    import sqlalchemy

    class Named(sqlalchemy.types.UserDefinedType[Any]):
        def __init__(self, name: str) -> None:
            self.name = name

        def get_col_spec(self, **_: Any) -> str:
            return self.name

    query = sqlalchemy.text(
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = to_regclass(:t) AND attname = :c"
    )
    for column in (column for table in tables for column in table.columns):
        if isinstance(column.type, sqlalchemy.types.NullType):
            column.type = Named(connection.scalar(query, {"t": quoted(column.table.name), "c": column.name}))


def _server(connection: Any) -> Schema:
    import sqlalchemy

    names, identity, partitions = sqlalchemy.inspect(connection).get_table_names(), None, set()
    if connection.dialect.name == "postgresql":
        query = "SELECT system_identifier, current_database(), current_schema() FROM pg_control_system()"
        identity = tuple(connection.exec_driver_sql(query).one())  # a standby shares it with its primary
        query = "SELECT relname FROM pg_class WHERE relispartition AND pg_table_is_visible(oid)"
        partitions = set(connection.exec_driver_sql(query).scalars())  # their rows are their table's
    names, reflected = sorted(set(names) - partitions), sqlalchemy.MetaData()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Did not recognize type")
        reflected.reflect(connection, only=names)
    for table in reflected.tables.values():
        for key in [key for key in table.foreign_key_constraints if key.referred_table.key in partitions]:
            table.constraints.remove(key)
            table.foreign_keys.difference_update(key.elements)
    tables = {name: _server_table(reflected.tables[name], connection.dialect) for name in names}
    if connection.dialect.name == "postgresql":
        _name_unknown_types(connection, [reflected.tables[name] for name in names])
    return Schema(tables, connection.dialect.name, reflected=reflected, identity=identity)


def _as_declared(name: str, names: Collection[str]) -> str:
    return name if name in names else next((each for each in names if each.casefold() == name.casefold()), name)


def _resolved(key: ForeignKey, schema: Schema) -> ForeignKey:
    """A key may spell its parent in another case, or leave out its columns."""
    name = _as_declared(key.parent, schema.tables)
    parent = schema.tables.get(name, TableSchema({}))
    own = tuple(_as_declared(column, schema.tables[key.child].columns) for column in key.columns)
    theirs = tuple(_as_declared(column, parent.columns) for column in key.parent_columns)
    return ForeignKey(key.child, own, name, theirs or parent.primary_key)


def read_schema(database: Transaction) -> Schema:
    schema = {"sqlite": _sqlite, "duckdb": _duckdb}.get(database.engine, _server)(database.connection)
    for table in schema.tables.values():
        table.foreign_keys = list(dict.fromkeys(_resolved(key, schema) for key in table.foreign_keys))
    return schema


def _read_rows(database: Transaction, name: str, table: TableSchema) -> pd.DataFrame:
    names, rows = database.read(name)
    columns = {}
    for place, column in enumerate(names):
        cells, described = [row[place] for row in rows], table.columns[column]
        if database.engine == "sqlite":
            described.type = type_of_values(pd.Series(cells, dtype=object), described.type)
        columns[column] = read_cells(cells, described.type, database.engine)
    return pd.DataFrame(columns)


@contextmanager
def _reading(place: Place) -> Iterator[Transaction]:
    if place.file:
        os.stat(place.file)  # or SQLite would make it
    try:
        with transaction(place, read_only=True) as database:
            yield database
    except ValueError as error:
        raise ValueError(f"Cannot read {place}: {error}") from error


def names_in(place: Place) -> list[str]:
    """Of tables and views."""
    with _reading(place) as database:
        return database.tables()


def read_tables(place: Place, only: Collection[str] | None) -> RelatedSource:
    with _reading(place) as database:
        if database.engine == "postgresql":  # one snapshot, or a busy database would seem to have orphans
            database.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        schema = read_schema(database)
        if only is not None and not set(only) >= set(schema.tables):
            schema.tables = {name: table for name, table in schema.tables.items() if name in only}
            schema.views, schema.triggers = {}, []  # they may need the rest
        schema.others = [name for name in database.tables() if name not in schema.tables]
        tables = {name: _read_rows(database, name, table) for name, table in schema.tables.items()}
    return RelatedSource(place, schema, tables)
