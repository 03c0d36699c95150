"""One shop in SQLite, DuckDB, PostgreSQL and MariaDB, made and read with their own drivers."""

import re
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import psycopg
import pymysql
import pytest
import sqlalchemy

from helpers import rng
from sdv_tabddpm.detect.cells import typed_table
from sdv_tabddpm.io import reading
from sdv_tabddpm.io.writing import Writing
from servers import on_one_worker

SERVERS = ["postgresql", "mariadb"]
ENGINES = ["sqlite", "duckdb", *(pytest.param(name, marks=on_one_worker) for name in SERVERS)]
ODD = 'x"; DROP TABLE orders; -- %s :a {0}'
QUOTED = '"' + ODD.replace('"', '""') + '"'
SCHEMA = f"""
CREATE TABLE countries (code CHAR(2) PRIMARY KEY, vat NUMERIC(4, 1) NOT NULL);
CREATE TABLE customers (
    id SERIAL_KEY, email VARCHAR(24) NOT NULL UNIQUE, country CHAR(2) REFERENCES countries (code),
    joined DATE NOT NULL, is_firm BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers (id), placed TIMESTAMP NOT NULL,
    total NUMERIC(8, 2) NOT NULL CHECK (total > 0)
);
CREATE INDEX orders_by_customer ON orders (customer_id, placed);
CREATE TABLE lines (
    order_id INTEGER NOT NULL REFERENCES orders (id), line SMALLINT NOT NULL, quantity INTEGER,
    PRIMARY KEY (order_id, line)
);
CREATE TABLE returns (
    order_id INTEGER NOT NULL, line SMALLINT NOT NULL, {QUOTED} TEXT,
    FOREIGN KEY (order_id, line) REFERENCES lines (order_id, line)
);
CREATE UNIQUE INDEX one_return ON returns (order_id, line);
CREATE TABLE {QUOTED} (note TEXT, email VARCHAR(24) REFERENCES customers (email));
"""
SERIAL_KEYS = {
    "sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "duckdb": "INTEGER PRIMARY KEY DEFAULT nextval('customer_ids')",
    "postgresql": "INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "mariadb": "INTEGER AUTO_INCREMENT PRIMARY KEY",
}


def shop_tables(customers=60, seed=0):
    """Firms order more often and spend more."""
    random = rng(seed)
    is_firm = random.random(customers) < 0.4
    people = pd.DataFrame({"id": range(1, customers + 1), "email": [f"c{each}@real.org" for each in range(customers)]})
    people["country"] = random.choice(["DE", "FR", "NA", None], customers)
    joined = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 400, customers), "D")
    people = people.assign(joined=joined.strftime("%Y-%m-%d"), is_firm=is_firm)
    buyers = people.index.repeat(random.poisson(1 + 3 * is_firm))
    placed = joined[buyers] + pd.to_timedelta(random.integers(0, 10**7, len(buyers)), "s")
    orders = pd.DataFrame({"id": range(1, len(buyers) + 1), "customer_id": buyers + 1, "placed": placed.astype(str)})
    orders["total"] = (random.gamma(4, 5, len(buyers)) + 1 + 60 * is_firm[buyers]).round(2)
    lines = pd.DataFrame({"order_id": orders["id"].repeat(random.integers(1, 4, len(orders))).to_numpy()})
    lines = lines.assign(line=lines.groupby("order_id").cumcount() + 1, quantity=random.integers(1, 6, len(lines)))
    returns = lines[::7][["order_id", "line"]].reset_index(drop=True)
    returns[ODD] = random.choice(["=late", "it's"], len(returns))
    countries = pd.DataFrame({"code": ["DE", "FR", "NA"], "vat": [19.0, 20.0, 15.5]})
    return {"countries": countries, "customers": people, "orders": orders, "lines": lines, "returns": returns}


class Database:
    def __init__(self, engine, request, name="shop"):
        self.engine, self.address = engine, f"{name}.{engine}"
        if engine == "postgresql":
            self.address = request.getfixturevalue("postgres")
            if not self.count(f"pg_database WHERE datname = '{name}'"):
                self.ask(f'CREATE DATABASE "{name}"')
            self.address = f"{self.address.rpartition('/')[0]}/{name}"
            self.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        if engine == "mariadb":
            self.address = request.getfixturevalue("mariadb")
            self.run(f"SET foreign_key_checks = 0; DROP DATABASE IF EXISTS {name}; CREATE DATABASE {name}")
            self.address = f"{self.address.rpartition('/')[0]}/{name}"

    def _in_mariadb(self, script):
        login = sqlalchemy.make_url(self.address).translate_connect_args(username="user")
        options = {"sql_mode": "ANSI_QUOTES", "client_flag": pymysql.constants.CLIENT.MULTI_STATEMENTS}
        with pymysql.connect(**login, **options, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.execute(re.sub(r"\blines\b", '"lines"', script))  # a reserved word there
            return list(cursor.fetchall())

    def _connect(self):
        if self.engine == "postgresql":
            return psycopg.connect(self.address.replace("+psycopg", ""), autocommit=True)
        if self.engine == "duckdb":
            return duckdb.connect(self.address)
        return sqlite3.connect(self.address, isolation_level=None)

    def run(self, script):
        if self.engine == "mariadb":
            self._in_mariadb(script)
            return self
        with closing(self._connect()) as connection:
            (connection.executescript if self.engine == "sqlite" else connection.execute)(script)
        return self

    def ask(self, query):
        if self.engine == "mariadb":
            return self._in_mariadb(query)
        with closing(self._connect()) as connection:
            result = connection.execute(query)
            return result.fetchall() if result.description else None

    def count(self, rows):
        return self.ask(f"SELECT count(*) FROM {rows}")[0][0]

    def with_shop(self, tables=None):
        script = "CREATE SEQUENCE customer_ids;" * (self.engine == "duckdb")
        script += SCHEMA.replace("SERIAL_KEY", SERIAL_KEYS[self.engine])
        for name, rows in (shop_tables() if tables is None else tables).items():
            cells = rows.astype(object).map(
                lambda cell: (
                    "'" + cell.replace("'", "''") + "'"
                    if isinstance(cell, str)
                    else "NULL"
                    if cell is None
                    else str(cell)
                )
            )
            override = "OVERRIDING SYSTEM VALUE" * (self.engine == "postgresql")
            script += f"INSERT INTO {name} {override} VALUES ({'), ('.join(cells.agg(', '.join, axis=1))});"
        return self.run(script)

    def catalog(self):
        """What the engine itself says of the schema."""
        if self.engine == "mariadb":
            names = [name.replace('"', '""') for (name,) in self.ask("SHOW TABLES")]
            made = [self.ask(f'SHOW CREATE TABLE "{name}"'.replace('"lines"', "lines"))[0][1] for name in names]
            return [re.sub(r" AUTO_INCREMENT=\d+", "", each) for each in made]
        queries = {
            "sqlite": ["SELECT type, name, sql FROM sqlite_master"],
            "duckdb": [f"SELECT sql FROM duckdb_{kind}()" for kind in ("tables", "indexes")]
            + ["SELECT sql FROM duckdb_views() WHERE NOT internal"],
            "postgresql": [
                "SELECT table_name, ordinal_position, column_name, udt_name, character_maximum_length, numeric_scale, "
                "numeric_precision, is_nullable, column_default, identity_generation, generation_expression "
                "FROM information_schema.columns WHERE table_schema = 'public'",
                "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint "
                "WHERE connamespace = 'public'::regnamespace",
                "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
            ],
        }
        return sorted(repr(row) for query in queries[self.engine] for row in self.ask(query))


def read(database, **options):
    dataset = reading.read(database.address, reading.Reading(**options))
    return dataset.with_tables(
        {name: typed_table(rows, dataset.schema.tables[name], {}, None)[0] for name, rows in dataset.tables.items()}
    )


def write(source, database, replace=False, name=None, **changed):
    writing = Writing(database.address, output_table=name, replace=replace)
    writing.check(source.schema, 1, source)
    writing.write(source.schema, [source.tables | changed])


STAFF = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, boss INTEGER REFERENCES staff, email VARCHAR(16) NOT NULL UNIQUE,
    shop TEXT, day DATE, UNIQUE (shop, day));
CREATE INDEX by_boss ON staff (boss);
"""


def staff(database):
    days = pd.date_range("2024-01-13", periods=30).strftime("%Y-%m-%d")
    rows = [(row + 1, row // 4 or "NULL", row, "abc"[row % 3], days[row // 3]) for row in range(90)]
    values = ", ".join("({}, {}, 'p{}@real.org', '{}', '{}')".format(*row) for row in rows)
    return database.run(f"{STAFF} INSERT INTO staff VALUES {values}")
