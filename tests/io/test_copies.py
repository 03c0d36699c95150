"""Schemas are read, and rows are written under them. No model is involved."""

import os
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sdv_tabddpm.detect.cells import typed_table
from sdv_tabddpm.io import reading
from sdv_tabddpm.io.folders import holds_tables
from sdv_tabddpm.io.writing import Writing
from servers import on_one_worker, postgres  # noqa: F401
from shop_databases import ENGINES, ODD, Database, shop_tables


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(database):
    dataset = reading.read(database.address, reading.Reading())
    return dataset.with_tables(
        {name: typed_table(rows, dataset.schema.tables[name], {}, None)[0] for name, rows in dataset.tables.items()}
    )


def write(source, database, replace=False, **changed):
    writing = Writing(database.address, replace=replace)
    writing.check(source.schema, 1, source)
    writing.write(source.schema, [source.tables | changed])


@pytest.mark.parametrize("engine", ENGINES)
def test_a_copy_has_the_very_schema_and_a_program_can_go_on_inserting(engine, request):
    real, copy = Database(engine, request).with_shop(), Database(engine, request, "copy")
    if engine != "postgresql":
        real.run("CREATE VIEW firms AS SELECT * FROM customers WHERE is_firm")
    if engine == "sqlite":
        real.run("CREATE TRIGGER spoil AFTER INSERT ON orders BEGIN DELETE FROM countries; END")
    source = read(real)
    write(source, copy)
    with pytest.raises(ValueError, match=r"'customers'.* already\. Pass `replace=True`"):
        write(source, copy)
    write(source, copy, replace=True)
    assert copy.catalog() == real.catalog()
    for name in shop_tables():
        assert copy.ask(f"SELECT * FROM {name}") == real.ask(f"SELECT * FROM {name}")
    assert copy.ask("INSERT INTO customers (email, joined) VALUES ('new', '2024-01-01') RETURNING id") == [(61,)]
    with pytest.raises(ValueError, match="it is the database that is read"):
        write(source, real, replace=True)


@on_one_worker
@pytest.mark.parametrize("engines", ["sqlite duckdb postgresql sqlite", "sqlite postgresql duckdb sqlite"])
def test_keys_types_and_indexes_survive_a_trip_through_the_other_engines(engines, request):
    first, *others = (
        Database(engine, request, ["shop", "copy", "new", "other"][place])
        for place, engine in enumerate(engines.split())
    )
    start = source = read(first.with_shop())
    for database in others:
        write(source, database)
        source = read(database)
        for name, table in start.schema.tables.items():
            copied = source.schema.tables[name]
            assert (copied.primary_key, copied.unique, copied.indexes) == (
                table.primary_key,
                table.unique,
                table.indexes,
            )
            assert source.schema.keys_of(name) == start.schema.keys_of(name)
        columns = source.schema.tables["orders"].columns
        assert [each.type.kind for each in columns.values()] == ["bigint", "bigint", "timestamp", "decimal"]
        assert (columns["total"].type.size, columns["total"].type.scale, columns["total"].is_required) == (8, 2, True)
    for name, rows in start.tables.items():
        assert_frame_equal(source.tables[name], rows)
    assert list(source.tables[ODD]) == ["note", "email"]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_few_refused_rows_are_left_out_with_their_children_and_many_change_nothing(engine, request):
    source, copy = read(Database(engine, request).with_shop()), Database(engine, request, "copy")
    orders, lines = source.tables["orders"], source.tables["lines"]
    few = orders.assign(total=orders["total"].mask(orders["id"].isin([1, 50]), -orders["total"]))
    with pytest.warns(UserWarning, match="left out") as said:
        write(source, copy, orders=few)
    assert f"2 of {len(orders)} rows of 'orders'" in str(said[0].message)
    assert copy.count("lines") == (~lines["order_id"].isin([1, 50])).sum()
    for place in (copy, Database(engine, request, "new")):
        with pytest.raises(ValueError, match=r"(?i)refuses over 5% of the rows of 'orders'.*check"):
            write(source, place, replace=True, orders=orders.assign(total=-orders["total"]))
    assert (copy.count("customers"), copy.count("orders")) == (60, len(orders) - 2)
    assert place.catalog() == [] if engine == "postgresql" else len(os.listdir()) == 2


@pytest.mark.parametrize("engine", ENGINES)
def test_a_table_that_another_points_at_is_not_replaced(engine, request):
    source = read(
        Database(engine, request).run(
            "CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE b (n INTEGER); INSERT INTO b VALUES (1)"
        )
    )
    copy = Database(engine, request, "copy")
    copy.run("CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE mine (a INTEGER REFERENCES a (id))")
    with pytest.raises(ValueError, match="'mine', which is not replaced, has a key to 'a'"):
        write(source, copy, replace=True)


OWN_TYPES = {
    "sqlite": """
        CREATE TABLE t (n INTEGER, twice AS (2 * n), raw BLOB, anything, day DATE, money MONEY) ;
        CREATE UNIQUE INDEX some ON t (abs(n)) WHERE n > 0;
        INSERT INTO t VALUES (1, x'00ff', 'a', '31.01.2024', 1.5), (2, NULL, 7, NULL, 2)""",
    "duckdb": """
        CREATE TABLE t (n UTINYINT, twice INTEGER AS (2 * n), raw BLOB, mood ENUM('a', 'b'), u UUID, l VARCHAR[],
            clock TIME, span INTERVAL, j JSON, s STRUCT(a INTEGER), moment TIMESTAMPTZ);
        INSERT INTO t VALUES (1, '\\x00\\xff', 'a', uuid(), ['x', 'y, z'], '09:30', '26 hours', '{"a": [1]}', {a: 1},
            '2024-01-31 09:00+02'); INSERT INTO t (n) VALUES (2)""",
    "postgresql": """
        CREATE TYPE mood AS ENUM ('a', 'b'); CREATE DOMAIN age AS INTEGER CHECK (VALUE >= 0);
        CREATE TABLE t (n SERIAL PRIMARY KEY, twice INTEGER GENERATED ALWAYS AS (2 * n) STORED, raw BYTEA, mood mood,
            u UUID, l TEXT[], clock TIME, span INTERVAL, j JSONB, ip INET, moment TIMESTAMPTZ, age age,
            boss INTEGER REFERENCES t ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED);
        CREATE UNIQUE INDEX some_of ON t (abs(n)) WHERE n > 0;
        INSERT INTO t (n, j) VALUES (2, '"text"');
        INSERT INTO t VALUES (1, DEFAULT, '\\x00ff', 'a', gen_random_uuid(), '{x,"y, z"}', '09:30', '1 day 2 hours',
            '{"a": [1]}', '10.0.0.1', '2024-01-31 09:00+02', 3, NULL); UPDATE t SET boss = 2 WHERE n = 1;
        UPDATE t SET age = 4 WHERE n = 2""",
}


@pytest.mark.parametrize("engine", ENGINES)
def test_an_engines_own_types_come_back(engine, request):
    real, copy = Database(engine, request).run(OWN_TYPES[engine]), Database(engine, request, "copy")
    for replace in (False, True):
        write(read(real), copy, replace)
    assert copy.catalog() == real.catalog()
    assert copy.ask("SELECT * FROM t ORDER BY n") == real.ask("SELECT * FROM t ORDER BY n")
    write(read(real), other := Database("duckdb" if engine == "sqlite" else "sqlite", request, "other"))
    assert other.ask("SELECT twice, raw FROM t ORDER BY n") == [(2, b"\0\xff"), (4, None)]


@on_one_worker
def test_a_partitioned_table_is_one_table(request):
    real = Database("postgresql", request).run(
        """CREATE TABLE a (id INTEGER PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE a1 PARTITION OF a DEFAULT;
        CREATE TABLE b (a INTEGER REFERENCES a); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)"""
    )
    write(source := read(real), copy := Database("postgresql", request, "copy"))
    assert list(map(str, source.schema.foreign_keys)) == ["b.a -> a.id"]
    assert (list(source.tables), copy.count("a, b")) == (["a", "b"], 1)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"part-0.parquet": "ab", "part-1.parquet": "abc", "_SUCCESS": ""}, False),
        ({"north.parquet": "ab", "south.parquet": "ab"}, False),
        ({"year=2023/0.parquet": "ab", "year=2024/0.parquet": "ab"}, False),
        ({"orders.parquet": "ab", "customers.parquet": "ac"}, True),
        ({"orders/0.parquet": "ab", "customers/0.parquet": "ac"}, True),
    ],
)
def test_a_folder_of_parquet_parts_is_still_one_table(files, expected):
    for name, columns in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        pd.DataFrame({column: [1] for column in columns}).to_parquet(name)
    assert holds_tables(".") is expected
