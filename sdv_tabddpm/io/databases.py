"""Transactions: on DuckDB through its own client, and on any other database through SQLAlchemy."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from tabddpm_onnx.core.io.files import replacing

from ..schema.dataset import Place


class Transaction:
    """Through SQLAlchemy. Names are only ever passed as identifiers, which the library quotes."""

    def __init__(self, connection: Any, engine: str) -> None:
        self.connection, self.engine = connection, engine

    def quoted(self, name: str) -> str:
        quote = self.connection.dialect.identifier_preparer
        return quote.initial_quote + name.replace(quote.escape_quote, quote.escape_to_quote) + quote.final_quote

    def run(self, statement: str) -> Any:
        return self.connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def tables(self) -> list[str]:
        """And views."""
        import sqlalchemy

        inspector = sqlalchemy.inspect(self.connection)
        return [*inspector.get_table_names(), *inspector.get_view_names()]

    def read(self, table: str) -> tuple[list[str], list[Any]]:
        """The driver's own values: SQLite holds anything under any declared type."""
        result = self.run(f"SELECT * FROM {self.quoted(table)}")
        return list(result.keys()), result.fetchall()


class _DuckDB(Transaction):
    def quoted(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def run(self, statement: str) -> Any:
        return self.connection.execute(statement)

    def tables(self) -> list[str]:
        return [name for (name,) in self.run("SHOW TABLES").fetchall()]

    def read(self, table: str) -> tuple[list[str], list[Any]]:
        result = self.run(f"SELECT * FROM {self.quoted(table)}")
        return [column[0] for column in result.description], result.fetchall()


@contextmanager
def _in_duckdb(path: str, *, read_only: bool) -> Iterator[Transaction]:
    import duckdb

    try:
        # A view in someone else's file must not reach this machine's files.
        with duckdb.connect(os.path.abspath(path), read_only, {"enable_external_access": False}) as connection:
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


@contextmanager
def _in_sqlalchemy(place: Place) -> Iterator[Transaction]:
    import sqlalchemy

    url = sqlalchemy.URL.create("sqlite", database=os.path.abspath(place.file)) if place.file else server_url(place)
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.begin() as connection:
            if place.file:
                connection.exec_driver_sql("BEGIN")  # Python's driver would commit CREATE and DROP at once
            yield Transaction(connection, connection.dialect.name)
    except ModuleNotFoundError as error:
        raise ValueError(f"its driver, {error.name}, is not installed.") from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise ValueError(str(getattr(error, "orig", error))) from None  # SQLAlchemy's own text lists rows


def transaction(place: Place, *, read_only: bool) -> AbstractContextManager[Transaction]:
    return _in_duckdb(place.address, read_only=read_only) if place.format == "duckdb" else _in_sqlalchemy(place)


class _Rehearsal(Exception):
    """Rolls a transaction back."""


@contextmanager
def rehearsal(place: Place) -> Iterator[Transaction]:
    with suppress(_Rehearsal), transaction(place, read_only=False) as database:
        yield database
        raise _Rehearsal


def is_new_file(place: Place) -> bool:
    return place.file is not None and not (os.path.exists(place.file) and os.path.getsize(place.file))


@contextmanager
def whole_write(place: Place) -> Iterator[Transaction]:
    """One transaction. A new file appears only once it is whole."""
    with ExitStack() as stack:
        if is_new_file(place):
            scratch = stack.enter_context(replacing(place.address))
            scratch.unlink()  # DuckDB takes an empty file for a damaged one
            place = Place(str(scratch), place.format)
        yield stack.enter_context(transaction(place, read_only=False))
