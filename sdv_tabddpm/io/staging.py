"""MySQL cannot undo a CREATE or a DROP. Its tables are made under other names, and swapped in by one RENAME."""

from __future__ import annotations

import re
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from ..schema.dataset import Place, Schema
from .databases import Transaction, transaction

NAME = "`((?:[^`]|``)+)`"
TABLE = re.compile(f"CREATE TABLE {NAME}")
FOREIGN_KEY = re.compile(rf"^  CONSTRAINT {NAME} (FOREIGN KEY \(.*?\) REFERENCES ){NAME}(.*?)(?=,?$)", re.MULTILINE)
TABLE_NAME = re.compile(r"[^\0\U00010000-\U0010ffff]{1,64}(?<!\s)")


def _stage(database: Transaction, spelled: str) -> str:
    return database.stored_as(spelled.replace("``", "`"))


def staged_statement(database: Transaction, statement: str) -> str:
    """Of a SHOW CREATE TABLE. A foreign key's name is the whole database's, so it is staged too."""
    stage = _stage(database, TABLE.findall(statement)[0])
    statement = FOREIGN_KEY.sub(
        lambda key: f"  CONSTRAINT {stage}{key.start()} {key[2]}{database.quoted(_stage(database, key[3]))}{key[4]}",
        statement,
    )
    if not database.connection.dialect.is_mariadb:  # MySQL treats a check's name in the same way
        statement = re.sub(f"(?m)^  CONSTRAINT {NAME} CHECK", "  CHECK", statement)
    return TABLE.sub(f"CREATE TABLE {stage}", statement, count=1)


def _name_keys(database: Transaction, statement: str) -> None:
    import sqlalchemy

    table = TABLE.findall(statement)[0]
    for key in FOREIGN_KEY.finditer(statement):
        with suppress(sqlalchemy.exc.DBAPIError):  # another table has the name, and the key holds without it
            database.run(f"ALTER TABLE `{table}` DROP FOREIGN KEY {_stage(database, table)}{key.start()}, ADD {key[0]}")


def _refuse_keys_from_other_databases(database: Transaction, tables: Collection[str]) -> None:
    query = (
        "SELECT constraint_schema, table_name, referenced_table_name FROM information_schema.referential_constraints "
        "WHERE unique_constraint_schema = database() AND constraint_schema != database()"
    )
    for other, child, parent in database.run(query):
        if parent in tables:
            raise ValueError(f"the table {child!r} of the database {other!r} has a key to {parent!r}.")


def _drop_stages(database: Transaction, prefix: str) -> None:
    database.run("SET foreign_key_checks = 0")
    if names := [name for name in database.tables() if name.startswith(prefix)]:
        database.run("DROP TABLE " + ", ".join(names))


@contextmanager
def staging(place: Place, schema: Schema) -> Iterator[Transaction]:
    """Whatever fails in the block, the database is left as it was."""
    for name in (name for name in schema.tables if not TABLE_NAME.fullmatch(name)):
        raise ValueError(f"the name {name!r} has over 64 characters, a space at its end, or a sign that it refuses.")
    prefix, database = f"sdv_{secrets.token_hex(4)}_", None
    try:
        with transaction(place, read_only=False) as database:
            _refuse_keys_from_other_databases(database, schema.tables)
            database.run(f"DROP TABLE IF EXISTS {prefix}")  # make nothing without the right to remove it
            database.staged = {name: f"{prefix}{number}_" for number, name in enumerate(schema.tables)}
            yield database
            old = [name for name in database.tables() if name in schema.tables]
            moves = [f"{database.quoted(name)} TO {database.staged[name]}old" for name in old]
            moves += [f"{stage} TO {database.quoted(name)}" for name, stage in database.staged.items()]
            database.run("RENAME TABLE " + ", ".join(moves))
            _drop_stages(database, prefix)
            for statement in schema.statements if schema.engine == "mysql" else ():
                _name_keys(database, statement)
    except BaseException as error:
        if database and database.staged:
            with transaction(place, read_only=False) as fresh:  # an interrupt ends the other connection
                _drop_stages(fresh, prefix)
            if isinstance(error, ValueError):
                raise ValueError(database.unstaged(str(error))) from None
        raise
