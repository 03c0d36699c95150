"""Make a schema's tables: as they were declared in the same engine, and from portable parts in another."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from tabddpm_onnx.core.families.keys import Tables

from ..detect.storage_types import type_of_values
from ..schema.dataset import WHOLE, ColumnSchema, Schema
from .column_types import portable
from .databases import Transaction


def is_native(database: Transaction, schema: Schema) -> bool:
    return database.engine == schema.engine and bool(schema.statements)


def _statements(tables: list[Any], dialect: Any) -> list[tuple[Any, str]]:
    """What SQLAlchemy would run to make its `tables`, each with the part that it makes."""
    from sqlalchemy.engine.mock import MockConnection

    made: list[Any] = []
    for metadata in {table.metadata for table in tables}:
        metadata.create_all(MockConnection(dialect, lambda each, *_: made.append(each)), tables, checkfirst=False)
    percent = "%%" if dialect.paramstyle in ("format", "pyformat") else "%"
    return [(each.element, str(each.compile(dialect=dialect)).replace(percent, "%")) for each in made]


def server_statements(database: Transaction, schema: Schema, tables: list[Any]) -> tuple[dict[str, str], list[str]]:
    """For the types of reflected `tables`, and for the rest."""
    from sqlalchemy.dialects.postgresql import DOMAIN
    from sqlalchemy.types import TypeEngine

    sequences = []
    for table in tables:
        for column in list(table.primary_key)[1:]:  # SQLAlchemy would move a SERIAL to the front of the key
            column.autoincrement = False
        for column in table.columns:
            sequence = schema.column(table.name, column.name).sequence
            if sequence and column is not table.autoincrement_column:  # which is SERIAL, and makes its own
                sequences.append(f"CREATE SEQUENCE IF NOT EXISTS {sequence}")  # quoted by the catalog
            if isinstance(column.type, DOMAIN):
                column.type.create_type = True
    made = _statements(tables, database.connection.dialect)
    types = {str(part.name): text for part, text in made if isinstance(part, TypeEngine)}  # type: ignore[attr-defined]
    return types, sequences + [text for part, text in made if not isinstance(part, TypeEngine)]


def with_types(database: Transaction, schema: Schema, first: Tables) -> Schema:
    """In another engine a key needs its parent's type. A column that has none takes that of its `first` values."""
    typed = copy.deepcopy(schema)
    for name, column in ((name, column) for name, table in schema.tables.items() for column in table.columns):
        owner, like = (name, column) if is_native(database, schema) else schema.origin(name, column)
        type = schema.column(owner, like).type
        typed.column(name, column).type = type_of_values(first[owner][like], type) if type.kind == "any" else type
    return typed


def _portable_tables(schema: Schema, rows: Tables) -> list[Any]:
    """A database's copy does not declare keys that were only detected."""
    import sqlalchemy as sql

    metadata = sql.MetaData()
    for name, table in schema.tables.items():
        hidden = table.detected if schema.engine else []
        primary, columns = () if table.primary_key in hidden else table.primary_key, []
        for each, column in table.columns.items():
            owner, like = schema.origin(name, each)
            type, is_nullable = portable(column.type, rows[owner][like]), not column.is_required and each not in primary
            columns.append(sql.Column(each, type, nullable=is_nullable, autoincrement=False, quote=True))
        sql.Table(
            name,
            metadata,
            *columns,
            sql.PrimaryKeyConstraint(*primary),
            *(sql.UniqueConstraint(*key) for key in table.unique if key not in hidden),
            *(sql.Index(index, *key, unique=is_unique, quote=True) for index, key, is_unique in table.indexes),
            quote=True,
        )
    for key in (key for key in schema.foreign_keys if key.is_declared or not schema.engine):
        theirs = [metadata.tables[key.parent].c[name] for name in key.parent_columns]
        metadata.tables[key.child].append_constraint(sql.ForeignKeyConstraint(key.columns, theirs))
    return list(metadata.tables.values())


def _columns(schema: Schema) -> Iterator[tuple[str, str, ColumnSchema]]:
    return ((name, each, column) for name, table in schema.tables.items() for each, column in table.columns.items())


def _identities(database: Transaction, schema: Schema, generated: str) -> None:
    """An identity that is GENERATED ALWAYS takes no given values."""
    for name, each in (map(database.quoted, path) for *path, column in _columns(schema) if column.identity == "ALWAYS"):
        database.run(f"ALTER TABLE {name} ALTER {each} SET GENERATED {generated}")


def _duckdb_sequences(schema: Schema, rows: Tables) -> dict[str, int]:
    """Each with the number after those that the rows use, since it cannot be moved later."""
    starts: dict[str, int] = {}
    for name, each, column in _columns(schema):
        if column.sequence:
            used = rows[name][each].dropna().tolist() if column.type.kind in WHOLE else []
            starts[column.sequence] = max(starts.get(column.sequence, 1), int(max(used, default=0)) + 1)
    return starts


def create_tables(database: Transaction, schema: Schema, rows: Tables, *, replace: bool) -> None:
    from sqlalchemy.dialects import postgresql

    if not is_native(database, schema):
        # DuckDB speaks PostgreSQL's dialect.
        dialect = postgresql.dialect() if database.engine == "duckdb" else database.connection.dialect  # type: ignore[no-untyped-call]
        for _, statement in _statements(_portable_tables(schema, rows), dialect):
            database.run(statement)
        return
    for sequence, start in _duckdb_sequences(schema, rows).items() if database.engine == "duckdb" else ():
        database.run(
            f"CREATE {'OR REPLACE ' * replace}SEQUENCE {database.quoted(sequence.strip(chr(34)))} START {start}"
        )
    for name, statement in schema.types.items():
        if not database.connection.dialect.has_type(database.connection, name):
            database.run(statement)
    for statement in schema.statements:
        database.run(statement)
    if database.engine == "postgresql":
        _identities(database, schema, "BY DEFAULT")
        database.run("SET CONSTRAINTS ALL IMMEDIATE")


def _advance_sequences(database: Transaction, schema: Schema) -> None:
    """So that a program can go on inserting into the copy."""
    import sqlalchemy as sql

    lasts: dict[str, int] = {}
    for name, each, column in _columns(schema):
        if (column.sequence or column.identity) and column.type.kind in WHOLE:
            own = sql.func.pg_get_serial_sequence(database.quoted(name), each)
            sequence = database.connection.scalar(sql.select(own)) or str(column.sequence)
            last = database.run(f"SELECT max({database.quoted(each)}) FROM {database.quoted(name)}").scalar()
            lasts[sequence] = max(lasts.get(sequence, 0), last or 0)
    for sequence, last in lasts.items():
        database.connection.execute(sql.select(sql.func.setval(sequence, last + 1, False)))


def finish_tables(database: Transaction, schema: Schema) -> None:
    """What must wait for the rows. A trigger would have changed them."""
    if is_native(database, schema):
        for statement in (*schema.views.values(), *schema.triggers):
            database.run(statement)
        if database.engine == "postgresql":
            _identities(database, schema, "ALWAYS")
            _advance_sequences(database, schema)
    for name in schema.tables if database.engine == "sqlite" else ():  # the others check each row as it comes
        if parent := database.connection.exec_driver_sql(
            "SELECT parent FROM pragma_foreign_key_check(?)", (name,)
        ).scalar():
            raise ValueError(f"rows of {name!r} would have no parent in {parent!r}.")
