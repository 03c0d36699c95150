"""Write tables into a database, under their schema and in one transaction."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.families.keys import Tables

from ..related.links import parents_first
from ..schema.dataset import Dataset, Place, Schema, listed
from .catalogs import read_schema
from .column_types import written_cells
from .databases import Transaction, cause_of
from .lineage import Lineage
from .statements import create_tables, finish_tables, is_native, with_types
from .whole_writes import rehearsal, scratch_database, whole_write

BATCH_ROWS = 10_000
REFUSED_SHARE, REFUSED_ROWS = 0.05, 5  # of a table: any more, and leaving them out would misrepresent it
MYSQL_REFUSALS = (1292, 1416, 1690, 3819, 4025)  # bad values and broken checks, which its drivers do not call so


class _Refused(Exception):
    """The database will not have one of these rows, and has taken none of them."""


def _insert_in_duckdb(database: Transaction, table: str, cells: pd.DataFrame) -> None:
    import duckdb
    import pyarrow

    database.connection.register("sdv-tabddpm rows", pyarrow.table(cells.to_dict("list")))
    try:
        database.run(f'INSERT INTO {database.quoted(table)} BY NAME SELECT * FROM "sdv-tabddpm rows"')
    except (duckdb.IntegrityError, duckdb.DataError) as error:
        raise _Refused(str(error).splitlines()[0]) from None


def _insert(database: Transaction, table: str, cells: pd.DataFrame) -> None:
    if database.engine == "duckdb":
        return _insert_in_duckdb(database, table, cells)
    import sqlalchemy as sql

    names, table = list(map(str, cells)), database.stored_as(table)
    target = sql.table(sql.quoted_name(table, True), *(sql.column(sql.quoted_name(name, True)) for name in names))
    # A SQLite table may ask for a conflict to be ignored, or to end the transaction.
    statement = target.insert().prefix_with("OR ABORT", dialect="sqlite")
    try:
        with database.connection.begin_nested():
            database.connection.execute(statement, [dict(zip(names, row, strict=True)) for row in cells.to_numpy()])
    except sql.exc.DBAPIError as error:
        code = error.orig.args[0] if database.engine == "mysql" and error.orig else None
        if not isinstance(error, sql.exc.IntegrityError | sql.exc.DataError) and code not in MYSQL_REFUSALS:
            raise
        raise _Refused(database.unstaged(cause_of(error)).splitlines()[0]) from None


class _Filling:
    """One table's rows on their way in. The database judges them, since only it knows all its checks."""

    def __init__(self, database: Transaction, schema: Schema, name: str, rows: pd.DataFrame) -> None:
        self._database, self._keys, self._name, self._rows = database, schema.keys_of(name), name, rows
        engine, is_own = database.engine, is_native(database, schema)
        cells = {
            column: written_cells(rows[column], described.type, engine, is_native=is_own)
            for column, described in schema.tables[name].columns.items()
            if not (is_own and described.is_computed)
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
                waits = key.is_orphan(rows, parents[key.parent]) if key.parent in parents else key.is_set(rows)
                is_own_parent = key.parent == self._name and key.parent_rows(rows, rows) == np.arange(len(rows))
                is_ready &= ~waits | is_own_parent
            if not len(ready := np.flatnonzero(is_ready)):
                break
            for start in range(0, len(ready), BATCH_ROWS):
                self._offer(ready[start : start + BATCH_ROWS])
            is_waiting &= ~is_ready
        if lost := int((~self._is_taken).sum()):
            cause = f"The database refuses them: {self._causes[0]}" if self._causes else "Their parents were left out"
            warnings.warn(f"{lost:,} of {len(rows):,} rows of {self._name!r} are left out. {cause}.", stacklevel=2)
        return rows[self._is_taken].reset_index(drop=True)


def _in_order(schema: Schema, tables: Tables) -> list[str]:
    """Parents first. Where keys form a cycle, the empty ones do not count."""
    keys = [key for key in schema.foreign_keys if key.parent != key.child]
    try:
        return parents_first(schema.tables, keys)
    except ValueError:
        return parents_first(schema.tables, [key for key in keys if key.is_set(tables[key.child]).any()])


def _fill(database: Transaction, schema: Schema, tables: Tables) -> dict[str, pd.DataFrame]:
    written: dict[str, pd.DataFrame] = {}
    for name in _in_order(schema, tables):
        written[name] = _Filling(database, schema, name, tables[name]).fill(written)
    return written


def _drop(database: Transaction, present: Schema, names: list[str]) -> None:
    for key in present.foreign_keys:
        if key.parent in names and key.child not in names:
            raise ValueError(f"its table {key.child!r}, which is not replaced, has a key to {key.parent!r}.")
    if database.staged:  # they go when the new ones are whole
        return None
    if database.engine == "postgresql":  # at once, whatever their keys
        return database.run("DROP TABLE " + ", ".join(map(database.quoted, names)))
    keys = [key for key in present.foreign_keys if key.parent != key.child and database.engine != "sqlite"]
    for name in reversed(parents_first(present.tables, keys)):
        if name in names:
            database.run(f"DROP TABLE {database.quoted(name)}")


def _refuse_changed_names(database: Transaction, schema: Schema) -> None:
    """PostgreSQL, for one, cuts a long name without an error."""
    tables = database.tables()
    for name, table in schema.tables.items():
        columns = database.columns(stored) if (stored := database.stored_as(name)) in tables else None
        lost = [name] if columns is None else [each for each in table.columns if each not in columns]
        if lost and not is_native(database, schema):
            raise ValueError(f"it would not keep the name {lost[0]!r} as it is. Give it a shorter or plainer one.")


@dataclass(frozen=True)
class DatabaseCopy:
    place: Place
    schema: Schema
    replace: bool

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, _Refused) as error:
            raise ValueError(f"Cannot write {self.place}: {error}") from error

    def _refuse_the_input(self, lineage: Lineage, database: Transaction) -> None:
        needed, remedy = set(map(str.casefold, self.schema.tables)), f"Name another with {option('output_table')}."
        for name in database.tables():
            if name.casefold() in needed and lineage.reads(self.place, database, name):
                if lineage.source.is_related:
                    raise ValueError("it is the database that is read. Name another.")
                if name.casefold() in lineage.names:
                    raise ValueError(f"{name!r} is the table that is read. {remedy}")
                raise ValueError(f"{listed(lineage.names)}, which is read, may take its rows from {name!r}. {remedy}")

    def _clashes(self, database: Transaction, present: Schema) -> list[str]:
        """Most databases ignore the case of names, and where one does not, people do."""
        views = self.schema.views if is_native(database, self.schema) else {}
        needed = {name.casefold(): name for name in (*self.schema.tables, *views)}
        clashes = [name for name in database.tables() if name.casefold() in needed]
        for name in clashes:
            is_table = name in self.schema.tables and name in present.tables
            if not (is_table or (name in views and name in present.views)):
                raise ValueError(f"its {name!r} is in the way of {needed[name.casefold()]!r}. Drop or rename it.")
        if clashes and not self.replace:
            raise ValueError(f"it has {listed(clashes)} already. Pass {option('replace', True)} to replace them.")
        return clashes

    def _create(self, database: Transaction, schema: Schema, tables: Tables) -> None:
        present = read_schema(database)
        clashes = self._clashes(database, present)
        for view in (name for name in clashes if name in present.views):
            database.run(f"DROP VIEW {database.quoted(view)}")
        if replaced := [name for name in clashes if name in present.tables]:
            _drop(database, present, replaced)
        create_tables(
            database, schema, {name: tables[name] for name in _in_order(schema, tables)}, replace=self.replace
        )
        _refuse_changed_names(database, schema)

    def check(self, rows: int, *sources: Dataset) -> None:
        """Refuse before the fit what could not be written, by making the empty tables and rolling back."""
        empty = {name: pd.DataFrame(columns=list(table.columns)) for name, table in self.schema.tables.items()}
        with self._named_in_errors():
            lineages = [Lineage.of(source) for source in sources if source.place.is_database]
            with rehearsal(self.place, self.schema, replace=self.replace) as database:
                for lineage in lineages:
                    self._refuse_the_input(lineage, database)
                if database.engine in ("sqlite", "duckdb", "postgresql", "mysql"):
                    self._create(database, schema := with_types(database, self.schema, empty), empty)
                    finish_tables(database, schema)
                else:  # it may not undo a CREATE or a DROP
                    self._clashes(database, read_schema(database))

    def _taken_by_duckdb(self, chunks: list[Tables]) -> Tables:
        """It has no savepoints, so a refused row would end the transaction. A scratch database tries them first."""
        tables = {name: pd.concat([chunk[name] for chunk in chunks], ignore_index=True) for name in chunks[0]}
        with scratch_database("duckdb") as trial:
            create_tables(trial, self.schema, tables, replace=False)
            trial.connection.commit()
            taken = _fill(trial, self.schema, tables)
            trial.connection.begin()
        return taken

    def write(self, chunks: Iterable[Tables]) -> None:
        """There is at least one chunk, and each has its rows' parents."""
        with self._named_in_errors():
            is_checked = self.place.format == self.schema.engine == "duckdb" and self.schema.statements
            rest = iter([self._taken_by_duckdb(list(chunks))] if is_checked else chunks)
            first = next(rest)
            with whole_write(self.place, self.schema, replace=self.replace) as database:
                self._create(database, schema := with_types(database, self.schema, first), first)
                for tables in chain([first], rest):
                    _fill(database, schema, tables)
                finish_tables(database, schema)
