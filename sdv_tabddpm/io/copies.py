"""Write tables into a database, under their schema and in one transaction."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain

import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.families.keys import Tables
from tabddpm_onnx.core.io.progress import say

from ..related.links import parents_first
from ..schema.dataset import Dataset, Place, Schema, listed
from .catalogs import read_schema
from .databases import Transaction, transaction
from .filling import Refused, fill, taking_rows
from .lineage import Lineage
from .postgresql import remove
from .statements import add_views_and_triggers, create_tables, is_native, with_types
from .whole_writes import is_new_file, rehearsal, scratch_database, whole_write


def _drop(database: Transaction, present: Schema, names: list[str], schema: Schema) -> None:
    for key in present.foreign_keys:
        if key.parent in names and key.child not in names:
            raise ValueError(f"its table {key.child!r}, which is not replaced, has a key to {key.parent!r}.")
    if database.staged:  # they go when the new ones are whole
        return None
    if schema.removals and is_native(database, schema):
        return remove(database, schema)
    if database.engine == "postgresql":  # at once, whatever their keys
        return database.run("DROP TABLE " + ", ".join(map(database.table, names)))
    keys = [key for key in present.foreign_keys if key.parent != key.child and database.engine != "sqlite"]
    for name in reversed(parents_first(present.tables, keys)):
        if name in names:
            database.run(f"DROP TABLE {database.quoted(name)}")


def _refuse_changed_names(database: Transaction, schema: Schema) -> None:
    """PostgreSQL, for one, cuts a long name without an error."""
    tables = database.tables()
    for name, table in schema.tables.items():
        columns = database.columns(name) if database.stored_as(name) in tables else None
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
        except (ValueError, Refused) as error:
            raise ValueError(f"Cannot write {self.place}: {error}") from error

    def _present(self, database: Transaction) -> Schema:
        """What is there already. From here on, names lead to the namespaces that the copy's tables get."""
        present = read_schema(database)
        if is_native(database, self.schema):
            database.namespaces |= {name: each.namespace for name, each in self.schema.tables.items() if each.namespace}
        return present

    def _to_fill(self) -> Schema | None:
        """The part of the place's own schema that takes the rows, if it has all the tables and they are empty.

        A list that its migrations have filled, or in which they note themselves, stays as it is.
        """
        if self.replace or is_new_file(self.place):
            return None
        with transaction(self.place, read_only=True) as database:
            if not self.schema.tables.keys() <= (present := self._present(database)).tables.keys():
                return None
            full = [
                name
                for name in self.schema.tables
                if database.run(f"SELECT 1 FROM {database.table(name)} LIMIT 1").fetchone()
            ]
        linked = {name for key in self.schema.foreign_keys for name in (key.child, key.parent)} - {
            *self.schema.references
        }
        if linked.intersection(full) or len(full) == len(self.schema.tables):
            return None
        tables = {}
        for name in (name for name in self.schema.tables if name not in full):
            own, theirs = self.schema.tables[name].columns, present.tables[name].columns
            if missing := [column for column in own if column not in theirs]:
                raise ValueError(f"its table {name!r} has no column {missing[0]!r}.")
            types = {each: replace(theirs[each].type, specials=own[each].type.specials) for each in own}
            tables[name] = replace(
                present.tables[name], columns={each: replace(theirs[each], type=types[each]) for each in own}
            )
        keys = [
            key
            for key in present.foreign_keys
            if key.child in tables and {*key.columns} <= {*tables[key.child].columns}
        ]
        return replace(present, tables=tables, foreign_keys=[key for key in keys if key.parent in tables])

    def _refuse_the_input(self, lineage: Lineage, database: Transaction) -> None:
        self._present(database)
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
        present = self._present(database)
        clashes = self._clashes(database, present)
        for view in (name for name in clashes if name in present.views):
            database.run(f"DROP VIEW {database.quoted(view)}")
        if replaced := [name for name in clashes if name in present.tables]:
            _drop(database, present, replaced, schema)
        create_tables(database, schema, tables, replace=self.replace)
        _refuse_changed_names(database, schema)

    def check(self, rows: int, *sources: Dataset) -> None:
        """Refuse before the fit what could not be written, by making the empty tables and rolling back."""
        empty = {name: pd.DataFrame(columns=list(table.columns)) for name, table in self.schema.tables.items()}
        with self._named_in_errors():
            lineages, filled = [Lineage.of(each) for each in sources if each.place.is_database], self._to_fill()
            with rehearsal(self.place, self.schema, replace=self.replace, fills=bool(filled)) as database:
                for lineage in lineages:
                    self._refuse_the_input(lineage, database)
                if filled or database.engine in ("sqlite", "duckdb", "postgresql", "mysql"):
                    self._write(database, filled, empty, [])
                else:  # it may not undo a CREATE or a DROP
                    self._clashes(database, read_schema(database))

    def _taken_by_duckdb(self, schema: Schema, chunks: list[Tables]) -> Tables:
        """It has no savepoints, so a refused row would end the transaction. A scratch database tries them first."""
        tables = {name: pd.concat([chunk[name] for chunk in chunks], ignore_index=True) for name in chunks[0]}
        with scratch_database("duckdb") as trial:
            create_tables(trial, schema, tables, replace=False)
            trial.connection.commit()
            taken = fill(trial, schema, tables, is_native=self.schema.engine == "duckdb", computes=True)
            trial.connection.begin()
        return taken

    def _write(self, database: Transaction, filled: Schema | None, first: Tables, chunks: Iterable[Tables]) -> None:
        schema = filled or with_types(database, self.schema, first)
        if filled:
            self._present(database)
        else:
            self._create(database, schema, first)
        is_own = database.engine == self.schema.engine if filled else is_native(database, schema)
        with taking_rows(database, schema, is_new=not filled):
            for tables in chunks:
                fill(database, schema, tables, is_native=is_own, computes=is_own or bool(filled))
        if not filled:
            add_views_and_triggers(database, schema)

    def write(self, chunks: Iterable[Tables]) -> None:
        """There is at least one chunk, and each has its rows' parents."""
        with self._named_in_errors():
            schema = (filled := self._to_fill()) or self.schema
            if left := [name for name in self.schema.tables if name not in schema.tables]:
                say(f"{self.place} has rows in {listed(left)} already, which stay.")
            is_checked = self.place.format == schema.engine == "duckdb" and schema.statements
            rest = iter([self._taken_by_duckdb(schema, list(chunks))] if is_checked else chunks)
            first = next(rest)
            with whole_write(self.place, self.schema, replace=self.replace, fills=bool(filled)) as database:
                self._write(database, filled, first, chain([first], rest))
