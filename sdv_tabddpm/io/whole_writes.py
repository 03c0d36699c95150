"""A database is written whole or not at all, and its file keeps no trace of the rows that are replaced."""

from __future__ import annotations

import os
import sqlite3
import tempfile
import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from tabddpm_onnx.core.io.files import replacing

from ..related.links import parents_first
from ..schema.dataset import Place, Schema
from .catalogs import read_schema
from .databases import FORMER, Transaction, in_duckdb, is_mysql, transaction
from .staging import staging

LOGS = (".wal", "-wal", "-shm", "-journal")  # beside a database's file


class _Rehearsal(Exception):
    """Rolls a transaction back."""


def is_new_file(place: Place) -> bool:
    return place.file is not None and not (os.path.exists(place.file) and os.path.getsize(place.file))


def _has_any(place: Place, names: Collection[str]) -> bool:
    with transaction(place, read_only=False) as database:
        return any(name in names for name in database.tables())


def _remove_logs(path: str | Path) -> None:
    for suffix in LOGS:
        Path(f"{path}{suffix}").unlink(missing_ok=True)


@contextmanager
def _scratch_for(place: Place) -> Iterator[Place]:
    with replacing(place.address) as scratch, tempfile.TemporaryDirectory(".partial", ".", scratch.parent) as folder:
        yield Place(made := os.path.join(folder, Path(place.address).name), place.format)
        os.chmod(made, scratch.stat().st_mode)
        os.replace(made, scratch)
        _remove_logs(Path(place.address).resolve())  # those of a former file would be played into this one


def _copy_rows(database: Transaction, folder: str, schema: Schema, name: str) -> None:
    """DuckDB's own copy fails on a key within one table, whose parents must come in an earlier statement."""
    quoted, table = database.quoted, database.quoted(name)
    columns = ", ".join(quoted(each) for each, column in schema.tables[name].columns.items() if not column.is_computed)
    source, conditions = f"{FORMER}.{quoted(folder)}.{table}", ["true"]
    for key in (key for key in schema.keys_of(name) if key.parent == name):
        pairs = [(quoted(own), quoted(theirs)) for own, theirs in zip(key.columns, key.parent_columns, strict=True)]
        is_root = " OR ".join(f"r.{own} IS NULL" for own, _ in pairs)
        is_parent = " AND ".join(f"p.{theirs} = r.{own}" for own, theirs in pairs)
        conditions.append(f"({is_root} OR EXISTS (FROM {table} p WHERE {is_parent}))")
    rest = f" EXCEPT ALL SELECT {columns} FROM {table}" * (len(conditions) > 1)
    insert = f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {source} r WHERE {' AND '.join(conditions)}{rest}"
    while database.run(insert).fetchone()[0] and rest:
        pass
    if not database.run(f"SELECT (SELECT count(*) FROM {source}) = count(*) FROM {table}").fetchone()[0]:
        raise ValueError(f"its table {name!r} cannot be carried into a file without the old rows. Name a new file.")


@contextmanager
def _rebuilding_duckdb(place: Place, replaced: Collection[str]) -> Iterator[Transaction]:
    """It never clears a block that it frees. So all else moves to a new file, in which `replaced` are empty."""
    with transaction(place, read_only=False) as former:
        query = "SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = current_database()"
        version = former.run(query).fetchone()[0].split()[0].rstrip("+")
    with (
        _scratch_for(place) as new,
        in_duckdb(
            new.address, read_only=False, beside=place.address, storage_compatibility_version=version
        ) as database,
    ):
        own = database.quoted(database.run("SELECT current_database()").fetchone()[0])
        database.run(f"COPY FROM DATABASE {FORMER} TO {own} (SCHEMA)")
        for (folder,) in database.run("SELECT DISTINCT schema_name FROM duckdb_tables()").fetchall():
            database.run(f"USE {own}.{database.quoted(folder)}")
            schema = read_schema(database)
            for name in parents_first(schema.tables, [key for key in schema.foreign_keys if key.parent != key.child]):
                if folder != "main" or name not in replaced:
                    _copy_rows(database, folder, schema, name)
        database.run(f"USE {own}.main")
        yield database


@contextmanager
def _clearing_sqlite(place: Place) -> Iterator[Transaction]:
    """Free pages and the log may hold earlier states of the replaced rows."""
    with transaction(place, read_only=False) as database:
        database.run("PRAGMA secure_delete = ON")
        yield database
    is_cleared = False
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(os.path.abspath(place.address))) as connection:
        connection.execute("VACUUM")
        is_cleared = not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    if not is_cleared:
        cause = "is in use, or its disk is full, so its bytes may still hold replaced rows"
        warnings.warn(f"{place} {cause}. Run VACUUM on it before you share it.", stacklevel=2)


@contextmanager
def whole_write(place: Place, schema: Schema, *, replace: bool, fills: bool = False) -> Iterator[Transaction]:
    """One transaction, in which the tables of `schema` are made, unless it only `fills` them."""
    with ExitStack() as stack:
        if is_new_file(place):
            opened = transaction(stack.enter_context(_scratch_for(place)), read_only=False)
        elif place.file and replace and _has_any(place, schema.tables):
            opened = _rebuilding_duckdb(place, schema.tables) if place.format == "duckdb" else _clearing_sqlite(place)
        else:
            opened = staging(place, schema) if is_mysql(place) and not fills else transaction(place, read_only=False)
        yield stack.enter_context(opened)


@contextmanager
def scratch_database(format: str) -> Iterator[Transaction]:
    with tempfile.TemporaryDirectory() as folder, transaction(Place(f"{folder}/trial", format), read_only=False) as it:
        yield it


@contextmanager
def rehearsal(place: Place, schema: Schema, *, replace: bool, fills: bool) -> Iterator[Transaction]:
    """Nothing that is done in it stays."""
    with suppress(_Rehearsal), whole_write(place, schema, replace=replace, fills=fills) as database:
        yield database
        for stage in database.staged.values():  # the swap needs a right of its own
            database.run(f"RENAME TABLE {stage} TO {stage}tried")
        raise _Rehearsal
