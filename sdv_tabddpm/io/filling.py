"""Put rows into a database's tables. The database judges them, since only it knows all its checks."""

from __future__ import annotations

import graphlib
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from tabddpm_onnx.core.families.keys import ForeignKey, Tables

from ..schema.dataset import WHOLE, Schema
from . import postgresql
from .column_types import written_cells
from .databases import Transaction, cause_of
from .statements import is_native

BATCH_ROWS = 10_000
LOST_SHARE, LOST_ROWS = 0.05, 5  # of a table: any more, and leaving them out would misrepresent it
HOPELESS = 200  # refused rows, before any is taken
REDRAWS = 8  # for each choice of cells
MYSQL_REFUSALS = (1292, 1416, 1690, 3819, 4025)  # bad values and broken checks, which its drivers do not call so


class Refused(Exception):
    """The database will not have one of these rows, and has taken none of them."""


def _insert_in_duckdb(database: Transaction, table: str, cells: pd.DataFrame) -> None:
    import duckdb
    import pyarrow

    database.connection.register("sdv-tabddpm rows", pyarrow.table(cells.to_dict("list")))
    try:
        database.run(f'INSERT INTO {database.quoted(table)} BY NAME SELECT * FROM "sdv-tabddpm rows"')
    except (duckdb.IntegrityError, duckdb.DataError) as error:
        raise Refused(str(error).splitlines()[0]) from None


def _insert(database: Transaction, table: str, cells: pd.DataFrame) -> None:
    if database.engine == "duckdb":
        return _insert_in_duckdb(database, table, cells)
    import sqlalchemy as sql

    names, namespace = list(map(str, cells)), database.namespaces.get(table)
    target = sql.table(
        sql.quoted_name(table.removeprefix(f"{namespace}.") if namespace else database.stored_as(table), True),
        *(sql.column(sql.quoted_name(name, True)) for name in names),
        schema=namespace and sql.quoted_name(namespace, True),
    )
    # A SQLite table may ask for a conflict to be ignored, or to end the transaction.
    statement = target.insert().prefix_with("OR ABORT", dialect="sqlite")
    try:
        with database.connection.begin_nested():
            database.connection.execute(statement, [dict(zip(names, row, strict=True)) for row in cells.to_numpy()])
    except sql.exc.DBAPIError as error:
        code = error.orig.args[0] if database.engine == "mysql" and error.orig else None
        if not isinstance(error, sql.exc.IntegrityError | sql.exc.DataError) and code not in MYSQL_REFUSALS:
            raise
        raise Refused(database.unstaged(cause_of(error)).splitlines()[0]) from None


def _redrawable(schema: Schema, name: str, columns: list[str]) -> list[list[str]]:
    """Choices of cells: each alone, those that a check names first, and then all together. No key is among them."""
    keys = {each for key in schema.foreign_keys if key.parent == name for each in key.parent_columns}
    keys.update(
        schema.tables[name].primary_key,
        schema.pointing(name),
        *(key.when[:1] for key in schema.keys_of(name) if key.when),
    )
    checks = " ".join(re.findall(r"(?i)\bCHECK\s*\(.*", "\n".join(schema.statements)))
    free = sorted((each for each in columns if each not in keys), key=lambda each: each not in checks)
    return [*([each] for each in free), *[free] * (len(free) > 1)]


class _Filling:
    """One table's rows on their way in."""

    def __init__(
        self, database: Transaction, schema: Schema, name: str, rows: pd.DataFrame, cells: pd.DataFrame
    ) -> None:
        self._database, self._name, self._rows, self._cells = database, name, rows.reset_index(drop=True), cells
        self._choices, self._random = _redrawable(schema, name, list(map(str, cells))), np.random.default_rng(0)
        self._is_taken, self._causes = np.zeros(len(rows), bool), dict[int, str]()  # of the rows that are refused
        self._lost: list[str] = []

    def _give_up(self, cause: str) -> ValueError:
        return ValueError(f"it refuses over {LOST_SHARE:.0%} of the rows of {self._name!r}: {cause}.")

    def _offer(self, positions: np.ndarray) -> None:
        try:
            _insert(self._database, self._name, self._cells.iloc[positions])
            self._is_taken[positions] = True
            return
        except Refused as refusal:
            self._causes |= {int(positions[0]): str(refusal).rstrip(".")} if len(positions) == 1 else {}
            if len(self._causes) > HOPELESS and not self._is_taken.any():
                raise self._give_up(str(refusal).rstrip(".")) from None
        for half in np.array_split(positions, 2) if len(positions) > 1 else ():
            self._offer(half)

    def _redraw(self, row: int, donors: np.ndarray) -> bool:
        """As few of its cells as will do are drawn again, from the rows that went in. What worked is tried first."""
        for names in self._choices if len(donors) else ():
            for donor in self._random.choice(donors, REDRAWS):
                cells = self._cells.iloc[[row]].copy()
                cells[names] = self._cells.iloc[[donor]][names].set_axis([row])
                try:
                    _insert(self._database, self._name, cells)
                except Refused:
                    continue
                self._rows.loc[row, names] = self._rows.loc[donor, names]
                self._choices.sort(key=lambda each: each is not names or len(names) > 1)
                return True
        return False

    def _offer_all(self, positions: np.ndarray) -> None:
        for start in range(0, len(positions), BATCH_ROWS):
            self._offer(positions[start : start + BATCH_ROWS])
        donors, causes, self._causes = np.flatnonzero(self._is_taken), self._causes, {}
        for row, cause in causes.items():
            self._is_taken[row] = self._redraw(row, donors)
            self._lost += [cause] * (not self._is_taken[row])
            if len(self._lost) > max(LOST_ROWS, LOST_SHARE * len(self._rows)):
                raise self._give_up(self._lost[0])

    def fill(self, keys: list[ForeignKey], written: Tables) -> pd.DataFrame:
        """Returns the rows that went in. Each waits for its parents by those `keys`, which may be in its own table."""
        rows, is_waiting = self._rows, np.ones(len(self._rows), bool)
        while is_waiting.any():
            parents, is_ready = {**written, self._name: rows[self._is_taken]}, is_waiting.copy()
            for key in keys:
                is_own_parent = key.parent == self._name and key.parent_rows(rows, rows) == np.arange(len(rows))
                is_ready &= ~key.is_orphan(rows, parents[key.parent]) | is_own_parent
            if not is_ready.any():
                break
            self._offer_all(np.flatnonzero(is_ready))
            is_waiting &= ~is_ready
        if lost := int((~self._is_taken).sum()):
            cause = f"The database refuses them: {self._lost[0]}" if self._lost else "Their parents were left out"
            if lost > max(LOST_ROWS, 4 * LOST_SHARE * len(rows)) or lost == len(rows):
                raise ValueError(f"{lost:,} of the {len(rows):,} rows of {self._name!r} would be left out. {cause}.")
            warnings.warn(f"{lost:,} of {len(rows):,} rows of {self._name!r} are left out. {cause}.", stacklevel=2)
        return rows[self._is_taken].reset_index(drop=True)


def _in_order(schema: Schema) -> tuple[list[str], list[ForeignKey]]:
    """Parents first, and the keys that have to point ahead because they close a cycle."""
    keys, ahead = [key for key in schema.enforced_keys if key.parent != key.child], list[ForeignKey]()
    while True:
        parents = {name: [key.parent for key in keys if key.child == name] for name in schema.tables}
        try:
            return list(graphlib.TopologicalSorter(parents).static_order()), ahead
        except graphlib.CycleError as error:
            cycle = [
                key for key in keys if (key.parent, key.child) in zip(error.args[1], error.args[1][1:], strict=False)
            ]
            ahead.append(max(cycle, key=lambda key: key in schema.late_keys))
            keys.remove(ahead[-1])


def fill(
    database: Transaction, schema: Schema, tables: Tables, *, is_native: bool, computes: bool
) -> dict[str, pd.DataFrame]:
    """Columns have their source's very types if `is_native`. With `computes`, the database fills computed ones."""
    written, (order, ahead) = dict[str, pd.DataFrame](), _in_order(schema)
    for name in order:
        cells = {
            column: pd.Series(
                written_cells(tables[name][column], each.type, database.engine, is_native=is_native), dtype=object
            )
            for column, each in schema.tables[name].columns.items()
            if not (computes and each.is_computed)
        }
        keys = [key for key in schema.enforced_keys if key.child == name and key not in ahead]
        written[name] = _Filling(database, schema, name, tables[name], pd.DataFrame(cells)).fill(keys, written)
    for key in (key for key in ahead if key.is_orphan(written[key.child], written[key.parent]).any()):
        raise ValueError(f"rows of {key.child!r} would have no parent in {key.parent!r}.")
    return written


@contextmanager
def _in_sqlite(database: Transaction, schema: Schema) -> Iterator[None]:
    query = "SELECT name, sql, tbl_name FROM sqlite_master WHERE type = 'trigger' ORDER BY rowid"
    filled = set(map(str.casefold, schema.tables))
    triggers = {name: statement for name, statement, table in database.run(query) if table.casefold() in filled}
    for name in triggers:
        database.run(f"DROP TRIGGER {database.quoted(name)}")
    yield
    for statement in triggers.values():
        database.run(statement)
    for name in schema.tables:  # the others check each row as it comes
        query = "SELECT parent FROM pragma_foreign_key_check(?)"
        if parent := database.connection.exec_driver_sql(query, (name,)).scalar():
            raise ValueError(f"rows of {name!r} would have no parent in {parent!r}.")


def _advance_duckdb_sequences(database: Transaction, schema: Schema) -> None:
    """They cannot be set, only used up."""
    for name, table in schema.tables.items():
        for each, column in table.columns.items():
            if column.sequence and column.type.kind in WHOLE:
                last = database.run(f"SELECT max({database.quoted(each)}) FROM {database.table(name)}").fetchone()[0]
                sequence = column.sequence.replace("'", "''")
                database.run(f"SELECT max(nextval('{sequence}')) FROM range({int(last or 0)})")


@contextmanager
def taking_rows(database: Transaction, schema: Schema, *, is_new: bool) -> Iterator[None]:
    """Within it no trigger acts on the rows, where the engine allows that, and a key may point ahead."""
    ahead = list(dict.fromkeys((key.child, key.parent) for key in _in_order(schema)[1]))
    if database.engine == "postgresql":
        with postgresql.taking_rows(database, schema, ahead, counts=not is_new or is_native(database, schema)):
            yield
    elif database.engine == "sqlite":
        with _in_sqlite(database, schema):
            yield
    else:
        if database.engine == "mysql" and ahead:  # `fill` checks the keys too
            database.run("SET foreign_key_checks = 0")
        yield
        if database.engine == "duckdb" and not is_new:
            _advance_duckdb_sequences(database, schema)
