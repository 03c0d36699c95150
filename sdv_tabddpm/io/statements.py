"""Make a schema's tables: as they were declared in the same engine, and from portable parts in another."""

from __future__ import annotations

from typing import Any

from ..table.foreign_keys import ForeignKey, Tables
from .column_types import WHOLE, ColumnType, portable
from .databases import Transaction, quoted
from .schemas import Schema


def copied_type(schema: Schema, table: str, column: str, seen: tuple[ForeignKey, ...] = ()) -> tuple[str, str]:
    """The table and column whose type a column gets in another engine, where a key needs its parent's."""
    for key in schema.tables[table].foreign_keys:
        if column in key.columns and key not in seen:
            return copied_type(schema, key.parent, key.parent_columns[key.columns.index(column)], (*seen, key))
    return table, column


def written_type(schema: Schema, table: str, column: str, engine: str) -> ColumnType:
    if engine != schema.engine:
        table, column = copied_type(schema, table, column)
    return schema.tables[table].columns[column].type


def _portable_tables(schema: Schema, rows: Tables) -> dict[str, Any]:
    import sqlalchemy as sql

    def column(table: str, name: str) -> Any:
        owner, like = copied_type(schema, table, name)
        type = portable(schema.tables[owner].columns[like].type, rows[owner][like])
        is_nullable = (
            not schema.tables[table].columns[name].is_required and name not in schema.tables[table].primary_key
        )
        return sql.Column(name, type, nullable=is_nullable, autoincrement=False, quote=True)

    metadata = sql.MetaData()
    made = {
        name: sql.Table(
            name,
            metadata,
            *(column(name, each) for each in table.columns),
            sql.PrimaryKeyConstraint(*table.primary_key),
            *(sql.UniqueConstraint(*key) for key in table.unique),
            *(sql.Index(each.name, *each.columns, unique=each.is_unique, quote=True) for each in table.indexes),
            quote=True,
        )
        for name, table in schema.tables.items()
    }
    for key in schema.foreign_keys:
        theirs = [made[key.parent].c[name] for name in key.parent_columns]
        made[key.child].append_constraint(sql.ForeignKeyConstraint(key.columns, theirs))
    return made


def _next_numbers(schema: Schema, rows: Tables) -> dict[str, int]:
    """For each sequence, the number after those that the rows use."""
    numbers: dict[str, int] = {}
    for name, table in schema.tables.items():
        for column, described in table.columns.items():
            if described.sequence:
                used = rows[name][column].dropna().tolist() if described.type.kind in WHOLE else []
                numbers[described.sequence] = max(numbers.get(described.sequence, 1), int(max(used, default=0)) + 1)
    return numbers


def _create_on_server(database: Transaction, schema: Schema) -> None:
    from sqlalchemy.dialects.postgresql import DOMAIN

    tables = [schema.reflected.tables[name] for name in schema.tables]
    for table in tables:
        for column in list(table.primary_key)[1:]:  # SQLAlchemy would move a SERIAL to the front of the key
            column.autoincrement = False
        for column in table.columns:
            sequence = schema.tables[table.name].columns[column.name].sequence
            if sequence and column is not table.autoincrement_column:  # which is SERIAL, and makes its own
                database.run(f"CREATE SEQUENCE IF NOT EXISTS {sequence}")  # quoted by the catalog
            if isinstance(column.type, DOMAIN):
                column.type.create_type = True
    schema.reflected.create_all(database.connection, tables)


def _identities(database: Transaction, schema: Schema, generated: str) -> None:
    """An identity that is GENERATED ALWAYS takes no given values."""
    for name in schema.tables:
        for column in schema.reflected.tables[name].columns:
            if column.identity and column.identity.always:
                database.run(f"ALTER TABLE {quoted(name)} ALTER {quoted(column.name)} SET GENERATED {generated}")


def create_tables(database: Transaction, schema: Schema, rows: Tables, *, replace: bool) -> None:
    """`rows` has the tables with parents first."""
    if database.engine != schema.engine:
        made = _portable_tables(schema, rows)
        if database.engine != "duckdb":
            return next(iter(made.values())).metadata.create_all(database.connection)
        from sqlalchemy.dialects import postgresql
        from sqlalchemy.schema import CreateIndex, CreateTable

        dialect = postgresql.dialect(paramstyle="named")  # type: ignore[no-untyped-call]  # DuckDB speaks it
        for table in map(made.__getitem__, rows):
            statements: list[Any] = [CreateTable(table), *map(CreateIndex, table.indexes)]
            for statement in statements:
                database.run(str(statement.compile(dialect=dialect)))
    elif schema.reflected is not None:
        _create_on_server(database, schema)
        if database.engine == "postgresql":
            _identities(database, schema, "BY DEFAULT")
            database.run("SET CONSTRAINTS ALL IMMEDIATE")
    else:
        for sequence, start in _next_numbers(schema, rows).items():
            name = quoted(sequence.strip('"'))
            database.run(f"CREATE {'OR REPLACE ' * replace}SEQUENCE {name} START {start}")
        for name in rows:
            for text in schema.tables[name].statements:
                database.run(text)


def _advance_sequences(database: Transaction, schema: Schema, rows: Tables) -> None:
    """So that a program can go on inserting into the copy."""
    import sqlalchemy as sql

    shared = _next_numbers(schema, rows)
    for name, table in schema.tables.items():
        for column, described in table.columns.items():
            is_counted = described.sequence or schema.reflected.tables[name].c[column].identity
            if is_counted and described.type.kind in WHOLE and rows[name][column].count():
                sequence = sql.func.coalesce(sql.func.pg_get_serial_sequence(quoted(name), column), described.sequence)
                start = shared.get(described.sequence or "", int(rows[name][column].max()) + 1)
                database.connection.execute(sql.select(sql.func.setval(sequence, start, False)))


def finish_tables(database: Transaction, schema: Schema, rows: Tables) -> None:
    """What must wait for the rows. A trigger would have changed them."""
    if database.engine == schema.engine:
        for statement in (*schema.views.values(), *schema.triggers):
            database.run(statement)
        if database.engine == "postgresql":
            _identities(database, schema, "ALWAYS")
            _advance_sequences(database, schema, rows)
    if database.engine == "sqlite":  # the others check each row as it comes
        for name in rows:
            query = "SELECT parent FROM pragma_foreign_key_check(?)"
            if parent := database.connection.exec_driver_sql(query, (name,)).scalar():
                raise ValueError(f"rows of {name!r} would have no parent in {parent!r}.")
