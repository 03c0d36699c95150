"""Write related tables into a database, under their schema and in one transaction."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabddpm_onnx.core.io.files import is_same_file

from ..table.foreign_keys import Tables, parents_first
from .catalogs import read_schema
from .column_types import written_cells
from .databases import Transaction, is_new_file, quoted, rehearsal, server_url, whole_write
from .places import Place
from .schemas import RelatedSource, Schema
from .statements import create_tables, finish_tables, written_type

BATCH_ROWS = 10_000
REFUSED_SHARE, REFUSED_ROWS = 0.05, 5  # of a table: any more, and leaving them out would misrepresent it


class _Refused(Exception):
    """The database will not have one of these rows, and has taken none of them."""


def _insert_in_duckdb(database: Transaction, table: str, cells: pd.DataFrame) -> None:
    import duckdb
    import pyarrow

    database.connection.register("sdv-tabddpm rows", pyarrow.table(cells.to_dict("list")))
    try:
        database.run(f'INSERT INTO {quoted(table)} BY NAME SELECT * FROM "sdv-tabddpm rows"')
    except (duckdb.IntegrityError, duckdb.DataError) as error:
        raise _Refused(str(error).splitlines()[0]) from None


def _insert(database: Transaction, table: str, cells: pd.DataFrame) -> None:
    if database.engine == "duckdb":
        return _insert_in_duckdb(database, table, cells)
    import sqlalchemy as sql

    names = list(map(str, cells))
    target = sql.table(sql.quoted_name(table, True), *(sql.column(sql.quoted_name(name, True)) for name in names))
    # A SQLite table may ask for a conflict to be ignored, or to end the transaction.
    statement = target.insert().prefix_with("OR ABORT", dialect="sqlite")
    try:
        with database.connection.begin_nested():
            database.connection.execute(statement, [dict(zip(names, row, strict=True)) for row in cells.to_numpy()])
    except (sql.exc.IntegrityError, sql.exc.DataError) as error:
        raise _Refused(str(error.orig).splitlines()[0]) from None


class _Filling:
    """One table's rows on their way in. The database judges them, since only it knows all its checks."""

    def __init__(self, database: Transaction, schema: Schema, name: str, rows: pd.DataFrame) -> None:
        self._database, self._keys, self._name, self._rows = database, schema.tables[name].foreign_keys, name, rows
        engine, is_native = database.engine, database.engine == schema.engine
        cells = {
            column: written_cells(rows[column], written_type(schema, name, column, engine), engine, is_native=is_native)
            for column, described in schema.tables[name].columns.items()
            if not (is_native and described.is_computed)
        }
        self._cells = pd.DataFrame({column: pd.Series(each, dtype=object) for column, each in cells.items()})
        self._is_taken = np.zeros(len(rows), bool)
        self._causes: list[str] = []

    def _offer(self, positions: np.ndarray) -> None:
        try:
            _insert(self._database, self._name, self._cells.iloc[positions])
            self._is_taken[positions] = True
            return
        except _Refused as refusal:
            self._causes += [str(refusal).rstrip(".")] * (len(positions) == 1)
        if len(self._causes) > max(REFUSED_ROWS, REFUSED_SHARE * len(self._rows)):
            raise ValueError(f"it refuses over {REFUSED_SHARE:.0%} of the rows of {self._name!r}: {self._causes[0]}.")
        if len(positions) > 1:
            for half in np.array_split(positions, 2):
                self._offer(half)

    def fill(self, written: Tables) -> pd.DataFrame:
        """Returns the rows that went in. Each waits for its parents, which may be in its own table."""
        rows, is_waiting = self._rows, np.ones(len(self._rows), bool)
        while is_waiting.any():
            parents, is_ready = {**written, self._name: rows[self._is_taken]}, is_waiting.copy()
            for key in self._keys:
                is_ready &= ~(key.is_orphan(rows, parents[key.parent]) if key.parent in parents else key.is_set(rows))
            if not len(ready := np.flatnonzero(is_ready)):
                break
            for start in range(0, len(ready), BATCH_ROWS):
                self._offer(ready[start : start + BATCH_ROWS])
            is_waiting &= ~is_ready
        if lost := int((~self._is_taken).sum()):
            cause = f"The database refuses them: {self._causes[0]}" if self._causes else "Their parents were left out"
            warnings.warn(f"{lost:,} of {len(rows):,} rows of {self._name!r} are left out. {cause}.", stacklevel=2)
        return rows[self._is_taken].reset_index(drop=True)


def _in_order(schema: Schema, tables: Tables) -> dict[str, pd.DataFrame]:
    """Parents first. Where keys form a cycle, the empty ones do not count."""
    keys = [key for key in schema.foreign_keys if key.parent != key.child]
    try:
        order = parents_first(schema.tables, keys)
    except ValueError:
        order = parents_first(schema.tables, [key for key in keys if key.is_set(tables[key.child]).any()])
    return {name: tables[name] for name in order}


def _drop(database: Transaction, present: Schema, names: list[str]) -> None:
    for key in present.foreign_keys:
        if key.parent in names and key.child not in names:
            raise ValueError(f"its table {key.child!r}, which is not replaced, has a key to {key.parent!r}.")
    if present.reflected is not None:
        import sqlalchemy as sql

        tables = [present.reflected.tables[name] for name in names]
        if database.engine == "postgresql":  # at once, whatever their keys; drop_all would also drop shared types
            return database.run("DROP TABLE " + ", ".join(map(quoted, names)))
        for table in reversed(sql.schema.sort_tables(tables)):
            table.drop(database.connection)
    else:
        keys = [key for key in present.foreign_keys if key.parent != key.child and database.engine == "duckdb"]
        for name in reversed(parents_first(present.tables, keys)):
            if name in names:
                database.drop(name)


@dataclass(frozen=True)
class DatabaseCopy:
    place: Place
    source: RelatedSource
    replace: bool

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, _Refused) as error:
            raise ValueError(f"Cannot write {self.place}: {error}") from error

    def _may_be(self, source: RelatedSource, present: Schema) -> bool:
        if self.place.file or source.place.file:
            return bool(self.place.file and source.place.file and is_same_file(self.place.file, source.place.file))
        if present.identity or source.schema.identity:
            return bool(present.identity == source.schema.identity)
        return self.replace and server_url(self.place).database == server_url(source.place).database

    def _clashes(self, database: Transaction, present: Schema) -> list[str]:
        schema = self.source.schema
        views = schema.views if database.engine == schema.engine else {}
        needed = {name.casefold(): name for name in (*schema.tables, *views)}
        clashes = [name for name in database.tables() if name.casefold() in needed]
        for name in clashes:
            is_alike = (name in schema.tables and name in present.tables) or (name in views and name in present.views)
            if not is_alike:
                raise ValueError(f"its {name!r} is in the way of {needed[name.casefold()]!r}. Drop or rename it.")
        if clashes and not self.replace:
            raise ValueError(f"it has {', '.join(map(repr, clashes))} already. Pass --replace to replace them.")
        return clashes

    def _make_room(self, database: Transaction) -> None:
        present = read_schema(database)
        clashes = self._clashes(database, present)
        for view in (name for name in clashes if name in present.views):
            database.run(f"DROP VIEW {quoted(view)}")
        if tables := [name for name in clashes if name in present.tables]:
            _drop(database, present, tables)

    def check(self, *others: RelatedSource) -> None:
        """Refuse before the fit what could not be written, by making the empty tables and rolling back."""
        schema = self.source.schema
        empty = {name: rows[:0] for name, rows in self.source.tables.items()}
        with self._named_in_errors(), ExitStack() as stack:
            place = self.place
            if is_new_file(place):
                place = Place(os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "trial"), place.format)
            database = stack.enter_context(rehearsal(place))
            present = read_schema(database)
            if any(self._may_be(source, present) for source in (self.source, *others)):
                raise ValueError("it is the database that is read. Name another.")
            self._clashes(database, present)
            if database.engine in ("sqlite", "duckdb", "postgresql"):  # others cannot undo a CREATE or a DROP
                self._make_room(database)
                create_tables(database, schema, _in_order(schema, empty), replace=self.replace)
                finish_tables(database, schema, empty)

    def _fill(self, database: Transaction, tables: Tables) -> dict[str, pd.DataFrame]:
        written: dict[str, pd.DataFrame] = {}
        for name, rows in tables.items():
            written[name] = _Filling(database, self.source.schema, name, rows).fill(written)
        return written

    def _taken_by_duckdb(self, tables: Tables) -> dict[str, pd.DataFrame]:
        """It has no savepoints, so a refused row would end the transaction. A scratch database tries them first."""
        with tempfile.TemporaryDirectory() as folder, whole_write(Place(f"{folder}/trial", "duckdb")) as trial:
            create_tables(trial, self.source.schema, tables, replace=False)
            trial.connection.commit()
            taken = self._fill(trial, tables)
            trial.connection.begin()
        return taken

    def write(self, tables: Tables) -> dict[str, pd.DataFrame]:
        """Returns the rows that were written."""
        tables = _in_order(self.source.schema, tables)
        with self._named_in_errors():
            if self.place.format == "duckdb":
                tables = self._taken_by_duckdb(tables)
            with whole_write(self.place) as database:
                self._make_room(database)
                create_tables(database, self.source.schema, tables, replace=self.replace)
                written = self._fill(database, tables)
                finish_tables(database, self.source.schema, written)
        return written
