"""Read and write a table of a database: DuckDB through its own client, and any other through SQLAlchemy."""

from __future__ import annotations

import datetime
import decimal
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, Protocol

import pandas as pd

from tabddpm_onnx.core.io.files import replacing

from .cells import uneven_moments
from .places import Place, choose

LEARNABLE = (str, int, float, decimal.Decimal, datetime.date)


class Transaction(Protocol):
    """Names are only ever passed as identifiers, which the library quotes."""

    connection: Any
    engine: str

    def run(self, statement: str) -> None: ...

    def tables(self) -> list[str]: ...

    def read(self, table: str) -> tuple[list[str], list[Any]]: ...

    def create(self, table: str, first: pd.DataFrame) -> None: ...

    def append(self, table: str, frame: pd.DataFrame) -> None: ...

    def drop(self, table: str) -> None: ...


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class _DuckDB:
    def __init__(self, connection: Any) -> None:
        self.connection, self.engine = connection, "duckdb"

    def run(self, statement: str) -> None:
        self.connection.execute(statement)

    def _run(self, statement: str, table: str) -> Any:
        return self.connection.execute(statement.format(quoted(table)))

    def tables(self) -> list[str]:
        return [name for (name,) in self.connection.execute("SHOW TABLES").fetchall()]

    def read(self, table: str) -> tuple[list[str], list[Any]]:
        result = self._run("SELECT * FROM {}", table)
        return [column[0] for column in result.description], result.fetchall()

    def _with_rows(self, statement: str, table: str, frame: pd.DataFrame) -> None:
        import pyarrow

        rows = pyarrow.Table.from_pandas(frame, preserve_index=False)
        # A column with no value so far may get text later, and later decimals may have more digits.
        for place, field in enumerate(rows.schema):
            if pyarrow.types.is_null(field.type):
                rows = rows.set_column(place, field.name, rows[place].cast(pyarrow.string()))
            elif pyarrow.types.is_decimal(field.type):
                rows = rows.set_column(place, field.name, rows[place].cast(pyarrow.decimal128(38, field.type.scale)))
        self.connection.register("sdv-tabddpm rows", rows)
        self._run(statement + ' SELECT * FROM "sdv-tabddpm rows"', table)

    def create(self, table: str, first: pd.DataFrame) -> None:
        self._with_rows("CREATE TABLE {} AS", table, first)

    def append(self, table: str, frame: pd.DataFrame) -> None:
        self._with_rows("INSERT INTO {}", table, frame)

    def drop(self, table: str) -> None:
        self._run("DROP TABLE {}", table)


class _SQLAlchemy:
    def __init__(self, connection: Any) -> None:
        self.connection, self.engine = connection, connection.dialect.name

    def run(self, statement: str) -> None:
        self.connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def tables(self) -> list[str]:
        import sqlalchemy

        inspector = sqlalchemy.inspect(self.connection)
        return [*inspector.get_table_names(), *inspector.get_view_names()]

    def read(self, table: str) -> tuple[list[str], list[Any]]:
        import sqlalchemy

        # The driver's own values: SQLite holds anything under any declared type.
        result = self.connection.execute(sqlalchemy.select(sqlalchemy.text("*")).select_from(sqlalchemy.table(table)))
        return list(result.keys()), result.fetchall()

    def create(self, table: str, first: pd.DataFrame) -> None:
        import sqlalchemy

        types = {"decimal": sqlalchemy.Numeric(asdecimal=False), "date": sqlalchemy.Date()}
        chosen = {name: types[kind] for name in first if (kind := pd.api.types.infer_dtype(first[name])) in types}
        first.to_sql(table, self.connection, index=False, dtype=chosen)  # type: ignore[arg-type]

    def append(self, table: str, frame: pd.DataFrame) -> None:
        if self.connection.dialect.name == "sqlite":  # whose driver takes no Decimal
            decimals = [name for name in frame if pd.api.types.infer_dtype(frame[name]) == "decimal"]
            frame = frame.astype(dict.fromkeys(decimals, float))
        frame.to_sql(table, self.connection, index=False, if_exists="append")

    def drop(self, table: str) -> None:
        import sqlalchemy

        sqlalchemy.Table(table, sqlalchemy.MetaData()).drop(self.connection)


@contextmanager
def _in_duckdb(path: str, *, read_only: bool) -> Iterator[Transaction]:
    import duckdb

    try:
        # A view in someone else's file must not reach this machine's files.
        with duckdb.connect(os.path.abspath(path), read_only, {"enable_external_access": False}) as connection:
            connection.begin()
            yield _DuckDB(connection)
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
            yield _SQLAlchemy(connection)
    except ModuleNotFoundError as error:
        raise ValueError(f"its driver, {error.name}, is not installed.") from None
    except (sqlalchemy.exc.SQLAlchemyError, pd.errors.DatabaseError) as error:
        cause = error.__cause__ if isinstance(error, pd.errors.DatabaseError) else error
        raise ValueError(str(getattr(cause, "orig", cause))) from None  # SQLAlchemy's own text lists rows


def transaction(place: Place, *, read_only: bool) -> AbstractContextManager[Transaction]:
    return _in_duckdb(place.address, read_only=read_only) if place.format == "duckdb" else _in_sqlalchemy(place)


def learnable_column(cells: list[Any]) -> pd.Series:
    """Types that no synthesizer learns, such as UUIDs, times and JSON, become text."""
    values = pd.Series([_learnable(cell) for cell in cells], dtype=object)
    kind = pd.api.types.infer_dtype(values)
    if kind == "string" and (moments := uneven_moments(values)) is not None:  # SQLite has no type for them
        return moments
    if kind == "integer" and values.dropna().abs().max() < 2**63:
        return values.astype("Int64" if values.isna().any() else "int64")
    if kind in ("floating", "mixed-integer-float"):
        return values.astype(float)
    if kind == "datetime" and values.dropna().iloc[0].tzinfo:
        return pd.to_datetime(values, utc=True)
    return values.astype("datetime64[us]") if kind == "datetime" else values.infer_objects()


def _learnable(cell: Any) -> Any:
    if cell is None or isinstance(cell, LEARNABLE):
        return cell
    if isinstance(cell, dict | list):
        return json.dumps(cell, default=str)
    return cell.hex() if isinstance(cell, bytes | memoryview) else str(cell)


def read_database(
    place: Place, table: str | None, *, only_one_will_do: bool = False, typed: bool = True
) -> tuple[pd.DataFrame, str]:
    """Unless `typed`, each cell is an object that owes nothing to the other rows."""
    if place.file:
        os.stat(place.file)  # or SQLite would make it
    with transaction(place, read_only=True) as database:
        tables = database.tables()
        table = choose(tables, None if only_one_will_do and len(tables) == 1 else table, "table")
        names, rows = database.read(table)
    if not typed:
        return pd.DataFrame([list(map(_learnable, row)) for row in rows], columns=names, dtype=object), table
    columns = {name: learnable_column([row[place] for row in rows]) for place, name in enumerate(names)}
    return pd.DataFrame(columns), table


def _clear(database: Transaction, table: str, *, replace: bool) -> None:
    # Most databases ignore the case of names, and where one does not, people do.
    for name in [name for name in database.tables() if name.casefold() == table.casefold()]:
        if not replace or name != table:
            flag = "--replace" if name == table else f"--replace and the name {name!r}"
            raise ValueError(f"it has a table {name!r} already. Pass {flag} to replace it, or name another table.")
        database.drop(name)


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


def check_database(place: Place, table: str, *, replace: bool) -> None:
    """Raise now what `write_database` would raise after the fit."""
    if is_new_file(place):
        return
    with rehearsal(place) as database:
        if database.engine == "postgresql":  # it can undo a CREATE or a DROP, so the right to do both is tried
            _clear(database, table, replace=replace)
            database.create(table, pd.DataFrame({"trial": [0]}))
        elif not (replace and table in database.tables()):
            _clear(database, table, replace=False)


def write_database(frames: Iterable[pd.DataFrame], place: Place, table: str, *, replace: bool) -> None:
    with whole_write(place) as database:
        for index, frame in enumerate(each.rename(columns=str) for each in frames):
            if index == 0:
                _clear(database, table, replace=replace)
                database.create(table, frame)
            else:
                database.append(table, frame)
