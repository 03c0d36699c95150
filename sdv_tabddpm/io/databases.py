"""Transactions: on DuckDB through its own client, and on any other database through SQLAlchemy."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from ..schema.dataset import Place

FORMER = '"the former file"'
MYSQL = ("mysql", "mariadb")  # one engine here
# Whatever the server's habit: no value is cut or changed in silence, and an id of 0 stays 0.
STRICT_MYSQL = {"init_command": "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'"}


class Transaction:
    """Through SQLAlchemy. Names are only ever passed as identifiers, which the library quotes."""

    def __init__(self, connection: Any, engine: str) -> None:
        self.connection, self.engine = connection, engine
        self.staged: dict[str, str] = {}  # tables that go by another name until they are whole
        self.namespaces: dict[str, str] = {}  # of the tables outside the default one, whose names start with it

    def stored_as(self, table: str) -> str:
        return self.staged.get(table, table)

    def unstaged(self, text: str) -> str:
        for name, stage in self.staged.items():
            text = text.replace(stage, name)
        return text

    def quoted(self, name: str) -> str:
        quote = self.connection.dialect.identifier_preparer
        return quote.initial_quote + name.replace(quote.escape_quote, quote.escape_to_quote) + quote.final_quote

    def table(self, name: str) -> str:
        """Quoted, under the name and in the namespace that it has for now."""
        if namespace := self.namespaces.get(name):
            return f"{self.quoted(namespace)}.{self.quoted(name.removeprefix(f'{namespace}.'))}"
        return self.quoted(self.stored_as(name))

    def run(self, statement: str) -> Any:
        return self.connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def tables(self) -> list[str]:
        """And views."""
        import sqlalchemy

        inspector = sqlalchemy.inspect(self.connection)
        others = [
            f"{namespace}.{name}"
            for namespace in sorted(set(self.namespaces.values()))
            for name in (*inspector.get_table_names(namespace), *inspector.get_view_names(namespace))
        ]
        return [*inspector.get_table_names(), *inspector.get_view_names(), *others]

    def columns(self, table: str) -> list[str]:
        return list(self.run(f"SELECT * FROM {self.table(table)} WHERE 1 = 0").keys())


class _DuckDB(Transaction):
    def quoted(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def run(self, statement: str) -> Any:
        return self.connection.execute(statement)

    def tables(self) -> list[str]:
        return [name for (name,) in self.run("SHOW TABLES").fetchall()]

    def columns(self, table: str) -> list[str]:
        return [column[0] for column in self.run(f"DESCRIBE {self.quoted(table)}").fetchall()]


@contextmanager
def in_duckdb(path: str, *, read_only: bool, beside: str | None = None, **settings: Any) -> Iterator[Transaction]:
    """The file `beside` is attached as `FORMER`, to be read."""
    import duckdb

    try:
        # A view in someone else's file must not reach this machine's files.
        settings["enable_external_access"] = bool(beside)
        with duckdb.connect(os.path.abspath(path), read_only, settings) as connection:
            if beside:
                literal = os.path.abspath(beside).replace("'", "''")
                connection.execute(f"ATTACH '{literal}' AS {FORMER} (READ_ONLY); SET enable_external_access = false")
            connection.begin()
            yield _DuckDB(connection, "duckdb")
            connection.commit()
    except duckdb.Error as error:
        raise ValueError(str(error)) from None


def server_url(place: Place) -> Any:
    import sqlalchemy

    try:
        url = sqlalchemy.make_url(place.address)
    except (ValueError, sqlalchemy.exc.ArgumentError):
        raise ValueError("it is not a URL such as postgresql://user:password@host/database.") from None
    if "@" in f"{url.host}{url.database}":  # the rest of the password would be taken for a host, and shown
        raise ValueError("write an @ in its password as %40.")
    return url.set(drivername="postgresql") if url.drivername == "postgres" else url


def cause_of(error: Exception) -> str:
    """SQLAlchemy's own text lists rows, and MySQL's drivers put a number first."""
    cause = getattr(error, "orig", None) or error
    return str(cause.args[1] if len(cause.args) == 2 and isinstance(cause.args[0], int) else cause)


def is_mysql(place: Place) -> bool:
    return not place.file and server_url(place).get_backend_name() in MYSQL


@contextmanager
def _in_sqlalchemy(place: Place) -> Iterator[Transaction]:
    import sqlalchemy

    url = sqlalchemy.URL.create("sqlite", database=os.path.abspath(place.file)) if place.file else server_url(place)
    try:
        arguments = STRICT_MYSQL if is_mysql(place) else {}
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args=arguments)
        with engine.begin() as connection:
            if place.file:
                connection.exec_driver_sql("BEGIN")  # Python's driver would commit CREATE and DROP at once
            yield Transaction(connection, "mysql" if is_mysql(place) else connection.dialect.name)
    except ModuleNotFoundError as error:
        raise ValueError(f"its driver, {error.name}, is not installed.") from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise ValueError(cause_of(error)) from None


def transaction(place: Place, *, read_only: bool) -> AbstractContextManager[Transaction]:
    return in_duckdb(place.address, read_only=read_only) if place.format == "duckdb" else _in_sqlalchemy(place)
