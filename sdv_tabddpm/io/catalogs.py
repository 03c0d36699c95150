"""Read a database's schema from its catalog."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Iterable
from typing import Any

from tabddpm_onnx.core.families.keys import ForeignKey

from ..related.links import parents_first
from ..schema.dataset import ColumnSchema, ColumnType, Schema, TableSchema
from .column_types import declared_type
from .databases import Transaction
from .postgresql import namespaces_of, partitions_of


def _sequence(default: str | None) -> str | None:
    found = re.match(r"nextval\('((?:[^']|'')+)'", default or "")
    return found[1].replace("''", "'") if found else None


def _among(names: Iterable[str], only: Collection[str] | None) -> list[str]:
    return [name for name in names if only is None or name in only]


def _add_sqlite_table(schema: Schema, name: str, connection: Any) -> None:
    """SQLAlchemy would parse the statements with regular expressions. The pragmas are exact."""

    def ask(query: str, subject: str = name) -> list[Any]:
        return connection.exec_driver_sql(query, (subject,)).fetchall()

    columns = ask('SELECT name, type, "notnull", hidden, pk FROM pragma_table_xinfo(?)')
    table = schema.tables[name] = TableSchema(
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
            table.indexes.append((index, key, bool(is_unique)))
    parts = ask('SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq')
    for number in dict.fromkeys(part.id for part in parts):
        _, parents, own, theirs = zip(*(part for part in parts if part.id == number), strict=True)
        schema.foreign_keys.append(ForeignKey(name, own, parents[0], () if None in theirs else theirs))
    query = "SELECT sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND type IN ('table', 'index')"
    schema.statements += [statement for (statement,) in ask(query + " ORDER BY type DESC, rowid") if statement]


def _sqlite(database: Transaction, only: Collection[str] | None) -> Schema:
    connection, schema = database.connection, Schema({}, engine="sqlite")
    query = "SELECT type, name, sql FROM sqlite_master WHERE substr(name, 1, 7) != 'sqlite_' ORDER BY rowid"
    entries = connection.exec_driver_sql(query).fetchall()
    # A virtual table, such as an index for search, keeps its rows in shadow tables.
    kinds = connection.exec_driver_sql("PRAGMA main.table_list").fetchall()
    virtual = {table.name for table in kinds if table.type in ("virtual", "shadow")}
    for name in _among([name for type, name, _ in entries if type == "table" and name not in virtual], only):
        _add_sqlite_table(schema, name, connection)
    if not virtual:
        schema.views = {name: statement for type, name, statement in entries if type == "view"}
        schema.triggers = [statement for type, _, statement in entries if type == "trigger"]
    return schema


def _duckdb(database: Transaction, only: Collection[str] | None) -> Schema:
    def ask(fields: str, source: str, order: str) -> list[Any]:
        here = "database_name = current_database() AND schema_name = current_schema()"
        return database.run(f"SELECT {fields} FROM duckdb_{source}() WHERE {here} ORDER BY {order}").fetchall()

    statements = {name: [sql] for name, sql in ask("table_name, sql", "tables", "table_name")}
    tables, keys = {name: TableSchema({}) for name in statements}, []
    fields = "table_name, column_name, data_type, is_nullable, column_default"
    for name, column, type, is_nullable, default in ask(fields, "columns", "column_index"):
        if name in tables:
            # Older catalogs tell a computed column from a default only in the statement.
            written = rf'[( ]"?{re.escape(column.replace(chr(34), 2 * chr(34)))}"? {re.escape(type)} GENERATED ALWAYS'
            is_computed = re.search(written, statements[name][0]) is not None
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
            keys.append(ForeignKey(name, tuple(own), parent, tuple(theirs)))
    fields = "table_name, index_name, is_unique, expressions::VARCHAR[], sql"
    for name, index, is_unique, expressions, statement in ask(fields, "indexes", "index_name"):
        statements[name].append(statement)
        key = tuple(re.sub(r'^"(.*)"$', r"\1", each).replace('""', '"') for each in expressions)
        if set(key) <= set(tables[name].columns):
            tables[name].indexes.append((index, key, is_unique))
    views = ask("view_name, sql, internal", "views", "view_oid")
    schema = Schema({name: tables[name] for name in _among(tables, only)}, engine="duckdb")
    schema.foreign_keys = [_resolved(key, schema) for key in keys if key.child in schema.tables]
    order = parents_first(schema.tables, [key for key in schema.foreign_keys if key.parent != key.child])
    schema.statements = [statement for name in _among(order, schema.tables) for statement in statements[name]]
    schema.views = {name: statement for name, statement, is_internal in views if not is_internal}
    return schema


def _server_type(type: Any, dialect: Any) -> ColumnType:
    import sqlalchemy

    type = getattr(type, "data_type", type)  # what a domain stands for
    if isinstance(type, sqlalchemy.Enum | sqlalchemy.types.NullType):
        return ColumnType("enum" if isinstance(type, sqlalchemy.Enum) else "other")
    return declared_type(type.compile(dialect))


def _server_column(column: Any, dialect: Any) -> ColumnSchema:
    described = _server_type(column.type, dialect)
    default = str(getattr(column.server_default, "arg", ""))
    identity = column.identity and ("ALWAYS" if column.identity.always else "BY DEFAULT")
    return ColumnSchema(described, not column.nullable, column.computed is not None, _sequence(default), identity)


def _names(columns: Iterable[Any]) -> tuple[str, ...]:
    return tuple(str(column.name) for column in columns)


def _in_order(parts: Iterable[Any]) -> list[Any]:
    return sorted(parts, key=lambda part: str(part.name))


def _server_table(table: Any, dialect: Any) -> TableSchema:
    import sqlalchemy

    return TableSchema(
        {str(column.name): _server_column(column, dialect) for column in table.columns},
        _names(table.primary_key),
        [_names(each) for each in _in_order(table.constraints) if isinstance(each, sqlalchemy.UniqueConstraint)],
        [
            (str(index.name), _names(index.expressions), bool(index.unique))
            for index in _in_order(table.indexes)
            if all(isinstance(each, sqlalchemy.Column) for each in index.expressions)
            and index.dialect_kwargs.get("postgresql_where") is None
        ],
        namespace=table.schema and str(table.schema),
    )


def column_types(database: Transaction, name: str) -> dict[str, ColumnType]:
    """Also of a view. SQLAlchemy does not know all of MySQL's."""
    import sqlalchemy

    if database.engine == "sqlite":
        return dict.fromkeys(database.columns(name), ColumnType())
    if database.engine in ("duckdb", "mysql"):
        columns = database.run(f"DESCRIBE {database.quoted(name)}").fetchall()
        return {column: declared_type(type, database.engine) for column, type, *_ in columns}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Did not recognize type")
        columns = sqlalchemy.inspect(database.connection).get_columns(name)
    return {each["name"]: _server_type(each["type"], database.connection.dialect) for each in columns}


def _mysql_statement(database: Transaction, name: str, table: TableSchema) -> str:
    """Without its count of ids, partitions and storage engine, which may be one that writes to other tables."""
    body, _, options = database.run(f"SHOW CREATE TABLE {database.quoted(name)}").one()[1].rpartition("\n) ")
    for column, type in column_types(database, name).items():
        is_json = f"CHECK (json_valid({database.quoted(column)}))" in body  # MariaDB's JSON is no more than that
        table.columns[column].type = ColumnType("json") if is_json else type
    return " ".join([f"{body}\n)", *re.findall(r"DEFAULT CHARSET=\w+(?: COLLATE=\w+)?", options)[:1]])


def server_identity(database: Transaction) -> Any:
    """The same through any address of one database. A standby shares it with its primary."""
    query = "SELECT system_identifier, current_database() FROM pg_control_system()"
    return tuple(database.run(query).one()) if database.engine == "postgresql" else None


def _server(database: Transaction, only: Collection[str] | None) -> Schema:
    import sqlalchemy

    connection, reflected, is_postgresql = database.connection, sqlalchemy.MetaData(), database.engine == "postgresql"
    wholes = partitions_of(database) if is_postgresql else {}  # a partition's rows and keys are its table's
    names, inspector = list[str](), sqlalchemy.inspect(connection)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Did not recognize type|Unknown schema content")
        for namespace in [None, *(namespaces_of(database) if is_postgresql else ())]:
            found = {
                f"{namespace}.{each}" if namespace else each: each
                for each in sorted(inspector.get_table_names(namespace))
            }
            own = [name for name in found if only is None or wholes.get(name, name) in only]
            reflected.reflect(connection, namespace, only=[found[name] for name in own])
            names += own
    tables = {name: _server_table(reflected.tables[name], connection.dialect) for name in names if name not in wholes}
    schema = Schema(tables, engine=database.engine)
    database.namespaces |= {name: table.namespace for name, table in tables.items() if table.namespace}
    for name in names:
        for key in _in_order(reflected.tables[name].foreign_key_constraints):
            parent, theirs = str(key.referred_table.key), _names(each.column for each in key.elements)
            schema.foreign_keys.append(
                ForeignKey(wholes.get(name, name), _names(key), wholes.get(parent, parent), theirs)
            )
    if database.engine == "mysql":
        schema.statements = [_mysql_statement(database, name, table) for name, table in schema.tables.items()]
    return schema


def _as_declared(name: str, names: Collection[str]) -> str:
    return name if name in names else next((each for each in names if each.casefold() == name.casefold()), name)


def _resolved(key: ForeignKey, schema: Schema) -> ForeignKey:
    """A key may spell its parent in another case, or leave out its columns."""
    name = _as_declared(key.parent, schema.tables)
    parent = schema.tables.get(name, TableSchema({}))
    own = tuple(_as_declared(column, schema.tables[key.child].columns) for column in key.columns)
    theirs = tuple(_as_declared(column, parent.columns) for column in key.parent_columns)
    return ForeignKey(key.child, own, name, theirs or parent.primary_key)


def read_schema(database: Transaction, only: Collection[str] | None = None) -> Schema:
    schema = {"sqlite": _sqlite, "duckdb": _duckdb}.get(database.engine, _server)(database, only)
    schema.foreign_keys = list(dict.fromkeys(_resolved(key, schema) for key in schema.foreign_keys))
    if only is not None and set(database.tables()) - {*schema.tables, *schema.views}:
        schema.views, schema.triggers = {}, []  # they may need the rest
    return schema
