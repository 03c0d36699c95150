"""Make a schema's tables: as they were declared in the same engine, and from portable parts in another."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tabddpm_onnx.core.families.keys import Tables

from ..detect.storage_types import type_of_values
from ..schema.dataset import WHOLE, ColumnPath, ColumnSchema, Schema
from .column_types import ZERO_DATE, fitting, portable
from .databases import Transaction
from .staging import staged_statement

MYSQL_KEY_LENGTH = 750  # characters in all columns of one index


def is_native(database: Transaction, schema: Schema) -> bool:
    """Whether its own statements will do. They must not reach into another namespace than the one that is written."""
    if database.engine != schema.engine or not schema.statements:
        return False
    return schema.namespace is None or schema.namespace == database.run("SELECT current_schema()").scalar()


def _statements(tables: list[Any], dialect: Any) -> list[tuple[Any, str]]:
    """What SQLAlchemy would run to make its `tables`, each with the part that it makes."""
    from sqlalchemy.engine.mock import MockConnection

    made: list[Any] = []
    for metadata in {table.metadata for table in tables}:
        metadata.create_all(MockConnection(dialect, lambda each, *_: made.append(each)), tables, checkfirst=False)
    percent = "%%" if dialect.paramstyle in ("format", "pyformat") else "%"
    return [(each.element, str(each.compile(dialect=dialect)).replace(percent, "%")) for each in made]


def with_types(database: Transaction, schema: Schema, first: Tables) -> Schema:
    """In another engine a key needs its parent's type. A column that has none takes that of its `first` values."""
    typed, is_own = copy.deepcopy(schema), is_native(database, schema)
    for name, column in ((name, column) for name, table in schema.tables.items() for column in table.columns):
        owner, like = (name, column) if is_own else schema.origin(name, column)
        type, values = schema.column(owner, like).type, first[owner][like]
        type = type_of_values(values, type) if type.kind == "any" else type
        typed.column(name, column).type = type if is_own else fitting(type, values, database.engine)
    return typed


def _key_lengths(schema: Schema) -> dict[ColumnPath, int]:
    """For MySQL, whose keys need one. A foreign key shares its parent's."""
    keys = [(name, key) for name, table in schema.tables.items() for key in table.unique_keys]
    keys += [(key.child, key.columns) for key in schema.foreign_keys]
    lengths: dict[ColumnPath, int] = {}
    for name, key in sorted(keys, key=lambda each: len(each[1])):
        lengths |= {schema.origin(name, column): MYSQL_KEY_LENGTH // len(key) for column in key}
    return lengths


def _portable_indexes(schema: Schema, name: str, types: dict[str, Any], engine: str) -> Iterator[Any]:
    """MySQL's names belong to their table, and other engines' to the whole database."""
    import sqlalchemy as sql

    uses = Counter([*schema.tables, *(index for table in schema.tables.values() for index, _, _ in table.indexes)])
    for index, key, is_unique in schema.tables[name].indexes:
        lengths = {each: getattr(types[each], "length", None) for each in key if engine == "mysql" and not is_unique}
        starts = {each: min(length, MYSQL_KEY_LENGTH // len(key)) for each, length in lengths.items() if length}
        own = index if uses[index] == 1 else f"{name}_{index}"[-60:]
        yield sql.Index(
            own, *key, unique=is_unique, quote=True, mysql_length=starts or None, mariadb_length=starts or None
        )


def _portable_tables(database: Transaction, schema: Schema) -> list[Any]:
    """A database's copy does not declare keys that were only detected."""
    import sqlalchemy as sql

    metadata, engine, lengths, tables = sql.MetaData(), database.engine, _key_lengths(schema), {}
    for name, table in schema.tables.items():
        hidden = table.detected if schema.engine else []
        primary, columns = () if table.primary_key in hidden else table.primary_key, []
        for each, column in table.columns.items():
            type = portable(column.type, engine, lengths.get(schema.origin(name, each)))
            is_required = column.is_required and (engine == "mysql" or ZERO_DATE not in column.type.specials)
            is_nullable = not is_required and each not in primary
            columns.append(sql.Column(each, type, nullable=is_nullable, autoincrement=False, quote=True))
        tables[name] = sql.Table(
            database.stored_as(name),
            metadata,
            *columns,
            sql.PrimaryKeyConstraint(*primary),
            *(sql.UniqueConstraint(*key) for key in table.unique if key not in hidden),
            *_portable_indexes(schema, name, {column.name: column.type for column in columns}, engine),
            quote=True,
            mysql_charset="utf8mb4",
            mariadb_charset="utf8mb4",
        )
    # DuckDB takes a key only with its table, and so none that closes a cycle.
    for key in (key for key in schema.enforced_keys if engine != "duckdb" or key not in schema.late_keys):
        theirs = [tables[key.parent].c[name] for name in key.parent_columns]
        tables[key.child].append_constraint(sql.ForeignKeyConstraint(key.columns, theirs))
    return list(tables.values())


def _columns(schema: Schema) -> Iterator[tuple[str, str, ColumnSchema]]:
    return ((name, each, column) for name, table in schema.tables.items() for each, column in table.columns.items())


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
        duckdb = postgresql.dialect(max_identifier_length=2**16)  # type: ignore[no-untyped-call]
        dialect = duckdb if database.engine == "duckdb" else database.connection.dialect
        for _, statement in _statements(_portable_tables(database, schema), dialect):
            database.run(statement)
        return
    if database.engine == "mysql":
        staged = [staged_statement(database, statement) for statement in schema.statements]
        for statement in ("SET foreign_key_checks = 0", *staged, "SET foreign_key_checks = 1"):  # so, in any order
            database.run(statement)
        return
    for sequence, start in _duckdb_sequences(schema, rows).items() if database.engine == "duckdb" else ():
        database.run(
            f"CREATE {'OR REPLACE ' * replace}SEQUENCE {database.quoted(sequence.strip(chr(34)))} START {start}"
        )
    for statement in schema.statements:
        database.run(statement)


def add_views_and_triggers(database: Transaction, schema: Schema) -> None:
    """After the rows, which a trigger would have changed."""
    for statement in (*schema.views.values(), *schema.triggers) if is_native(database, schema) else ():
        database.run(statement)
