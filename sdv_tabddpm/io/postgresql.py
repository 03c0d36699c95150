"""PostgreSQL's own ways: its schema as `pg_dump` writes it, and tables that take rows without acting on them."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..schema.dataset import WHOLE, Place, Schema
from .databases import Transaction, server_url

DUMP = ["--schema-only", "--clean", "--if-exists", "--no-password", "--encoding=UTF8", "--no-owner", "--no-privileges"]
DUMP += ["--no-tablespaces", "--no-security-labels", "--no-publications", "--no-subscriptions"]
HEADING = re.compile(r"(?m)^--\n-- Name: .*; Type: ([A-Z ]+); Schema: .*\n--\n")
LEFT_OUT = ("USER MAPPING", "EVENT TRIGGER")  # one holds passwords, and the other would act on the copy's making
NOT_SQL = re.compile(r"(?m)^\\(?:un)?restrict .*|^--\n-- PostgreSQL database dump.*\n--$")
START = "SET LOCAL check_function_bodies = false; SET LOCAL search_path = ''"  # as the dump expects
END = "SET LOCAL search_path TO DEFAULT"


def _ask(database: Transaction, query: str, **values: Any) -> list[Any]:
    import sqlalchemy

    return list(database.connection.execute(sqlalchemy.text(query), values))


def _is_usual(database: Transaction) -> bool:
    """A URL that names another default namespace asks for that one alone."""
    return bool(database.run("SELECT current_schema() = 'public'").scalar())


def namespaces_of(database: Transaction) -> list[str]:
    """Those that are read beside the default one: all, or else those that its keys lead to."""
    every = """SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_|^information_schema$'
        AND has_schema_privilege(oid, 'USAGE') AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')"""
    reached = """SELECT oid FROM pg_namespace WHERE nspname = current_schema() UNION SELECT relnamespace
        FROM found JOIN pg_constraint ON connamespace = id JOIN pg_class ON pg_class.oid = confrelid"""
    query = f"""WITH RECURSIVE found (id) AS ({every if _is_usual(database) else reached})
        SELECT nspname FROM found JOIN pg_namespace ON oid = id WHERE nspname != current_schema() ORDER BY 1"""
    return list(database.run(query).scalars())


def partitions_of(database: Transaction) -> dict[str, str]:
    """Each with the table that it is a part of."""
    name = "CASE WHEN {0}_space.nspname = current_schema() THEN '' ELSE {0}_space.nspname || '.' END || {0}.relname"
    query = f"""SELECT {name.format("part")}, {name.format("whole")} FROM pg_class part
        JOIN pg_class whole ON whole.oid = pg_partition_root(part.oid)
        JOIN pg_namespace part_space ON part_space.oid = part.relnamespace
        JOIN pg_namespace whole_space ON whole_space.oid = whole.relnamespace
        WHERE part.relispartition AND part.relkind IN ('r', 'p')"""
    return dict(database.run(query).fetchall())


def own_rows(database: Transaction, name: str) -> str:
    """For a FROM: with its partitions, but not the tables that inherit from it."""
    [(kind,)] = _ask(database, "SELECT relkind FROM pg_class WHERE oid = to_regclass(:name)", name=database.table(name))
    return "ONLY " * (kind != "p") + database.table(name)


def _dump(database: Transaction, place: Place, namespace: str) -> str:
    url = server_url(place)
    password = url.password or url.query.get("password")
    address = url._replace(drivername="postgresql", password=None).difference_update_query(["password"])
    chosen = () if _is_usual(database) else (namespace, *namespaces_of(database))
    arguments = [
        *DUMP,
        *(f"--schema={database.quoted(each)}" for each in chosen),
        f"--dbname={address.render_as_string()}",
    ]
    if not (program := shutil.which("pg_dump")):
        raise OSError("it is not installed")
    environment = os.environ | ({"PGPASSWORD": str(password)} if password else {})  # any user could read an argument
    done = subprocess.run([program, *arguments], env=environment, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise OSError(" ".join(done.stderr.split()).rstrip("."))
    return done.stdout


def add_statements(schema: Schema, database: Transaction, place: Place) -> None:
    try:
        dump = _dump(database, place, namespace := database.run("SELECT current_schema()").scalar())
    except OSError as error:
        lack = "only tables, keys and plain indexes, with no views, functions, triggers, checks or defaults"
        warnings.warn(f"A copy in PostgreSQL needs pg_dump, and {error}. It will have {lack}.", stacklevel=2)
        return
    head, *parts = HEADING.split(NOT_SQL.sub("", dump))
    made = [text.strip() for kind, text in zip(parts[::2], parts[1::2], strict=True) if kind not in LEFT_OUT]
    made = [re.sub(r"(?m)\ACREATE SCHEMA ", "CREATE SCHEMA IF NOT EXISTS ", each) for each in made]
    schema.statements = [START, *(re.sub(r"(?m)^SET default_table\w+ = .*;$", "", each) for each in made), END]
    removals = re.findall(r"(?ms)^(?:DROP|ALTER|CREATE OR REPLACE VIEW) .*?;$", head)
    schema.removals = [each for each in removals if not re.match("DROP (SCHEMA|EXTENSION|USER MAPPING|EVENT)", each)]
    schema.namespace = namespace


def remove(database: Transaction, schema: Schema) -> None:
    """What a copy of this schema has made. What cannot go by itself, as a partition's key, goes with its table."""
    import sqlalchemy

    for statement in schema.removals:
        is_part = re.match("ALTER|CREATE|DROP (INDEX|TRIGGER|RULE|POLICY)", statement)
        with suppress(*[sqlalchemy.exc.DBAPIError] * bool(is_part)), database.connection.begin_nested():
            database.run(statement)


def _set_aside(database: Transaction, schema: Schema, cyclic: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Statements that take away what would act on the rows or refuse them, each with one that brings it back."""
    family = """WITH RECURSIVE family (id) AS (SELECT to_regclass(unnest(CAST(:names AS text[])))::oid
        UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = id)"""
    names, modes = list(map(database.table, schema.tables)), {"O": "", "A": "ALWAYS"}
    acting = """SELECT tgrelid::regclass::text, 'TRIGGER', quote_ident(tgname), tgenabled FROM pg_trigger
        JOIN family ON id = tgrelid WHERE NOT tgisinternal UNION ALL
        SELECT ev_class::regclass::text, 'RULE', quote_ident(rulename), ev_enabled FROM pg_rewrite
        JOIN family ON id = ev_class"""
    for table, kind, name, mode in _ask(database, f"{family} {acting}", names=names):
        if mode in modes:
            yield (
                f"ALTER TABLE {table} DISABLE {kind} {name}",
                f"ALTER TABLE {table} ENABLE {modes[mode]} {kind} {name}",
            )
    always = """SELECT attrelid::regclass::text, quote_ident(attname) FROM pg_attribute
        WHERE attidentity = 'a' AND attrelid IN (SELECT to_regclass(unnest(CAST(:names AS text[]))))"""
    for table, name in _ask(database, always, names=names):
        yield (
            f"ALTER TABLE {table} ALTER {name} SET GENERATED BY DEFAULT",
            f"ALTER TABLE {table} ALTER {name} SET GENERATED ALWAYS",
        )
    keys = """SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint
        JOIN family ON id = conrelid WHERE confrelid = to_regclass(:parent) AND conparentid = 0"""
    for child, parent in cyclic:
        for table, name, key in _ask(
            database, f"{family} {keys}", names=[database.table(child)], parent=database.table(parent)
        ):
            yield f"ALTER TABLE {table} DROP CONSTRAINT {name}", f"ALTER TABLE {table} ADD CONSTRAINT {name} {key}"


def _advance_sequences(database: Transaction, schema: Schema) -> None:
    """So that a program can go on inserting into the copy."""
    lasts: dict[str, int] = {}
    for name, table in schema.tables.items():
        for each, column in table.columns.items():
            if (column.sequence or column.identity) and column.type.kind in WHOLE:
                query = (
                    "SELECT coalesce(pg_get_serial_sequence(:table, :column)::regclass, to_regclass(:default))::text"
                )
                [(sequence,)] = _ask(database, query, table=database.table(name), column=each, default=column.sequence)
                last = database.run(f"SELECT max({database.quoted(each)}) FROM {database.table(name)}").scalar()
                lasts |= {sequence: max(lasts.get(sequence, 0), last)} if sequence and last else {}
    for sequence, last in lasts.items():
        _ask(database, "SELECT setval(CAST(:name AS regclass), :last)", name=sequence, last=last)


@contextmanager
def taking_rows(
    database: Transaction, schema: Schema, cyclic: list[tuple[str, str]], *, counts: bool
) -> Iterator[None]:
    """`cyclic` are children with a parent that is filled after them. The tables' own sequences may do the `counts`."""
    aside = list(_set_aside(database, schema, cyclic))
    for statement, _ in aside:
        database.run(statement)
    database.run("SET CONSTRAINTS ALL IMMEDIATE")
    yield
    for _, statement in aside:
        database.run(statement)
    if counts:
        _advance_sequences(database, schema)
    views = (
        "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'm' AND pg_has_role(relowner, 'USAGE') ORDER BY oid"
    )
    for view in database.run(views).scalars().all() if counts else ():
        database.run(f"REFRESH MATERIALIZED VIEW {view}")
