"""Schemas are read, and rows are written under them. No model is involved."""

import datetime
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sdv_tabddpm.detect.datasets import Choices, describe
from sdv_tabddpm.io import reading
from sdv_tabddpm.io.folders import holds_tables
from sdv_tabddpm.io.writing import Writing
from servers import mariadb, on_one_worker, postgres  # noqa: F401
from shop_databases import ENGINES, ODD, SERVERS, Database, read, shop_tables, write


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_copy_has_the_very_schema_and_a_program_can_go_on_inserting(engine, request):
    real, copy = Database(engine, request).with_shop(), Database(engine, request, "copy")
    if engine not in SERVERS:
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
def test_refused_cells_are_drawn_again_and_a_table_of_nothing_else_changes_nothing(engine, request):
    source, copy = read(Database(engine, request).with_shop()), Database(engine, request, "copy")
    orders, lines = source.tables["orders"], source.tables["lines"]
    few = orders.assign(total=orders["total"].mask(orders["id"].isin([1, 50]), -orders["total"]))
    write(source, copy, orders=few)
    assert copy.count("lines") == len(lines)
    assert copy.ask("SELECT id, customer_id FROM orders ORDER BY id") == list(
        zip(orders["id"], orders["customer_id"], strict=True)
    )
    for place in (copy, Database(engine, request, "new")):
        with pytest.raises(
            ValueError, match=r"(?i)refuses over 5% of the rows of 'orders'.*(check|`orders.total` failed)"
        ):
            write(source, place, replace=True, orders=orders.assign(total=-orders["total"]))
    assert (copy.count("customers"), copy.count("orders")) == (60, len(orders))
    assert place.catalog() == [] if engine in SERVERS else len(os.listdir()) == 2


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
        ALTER TABLE t ADD none JSONB NOT NULL DEFAULT 'null', ADD docs JSONB[] DEFAULT ARRAY['{"a": 1}'::jsonb, '[2]'],
            ADD moods mood[] DEFAULT '{a,b}', ADD grid NUMERIC[] DEFAULT '{{1,2.5},{NULL,4}}',
            ADD spans INTERVAL[] DEFAULT '{"1 day"}';
        CREATE UNIQUE INDEX some_of ON t (abs(n)) WHERE n > 0;
        INSERT INTO t (n, j) VALUES (2, '"text"');
        INSERT INTO t VALUES (1, DEFAULT, '\\x00ff', 'a', gen_random_uuid(), '{x,"y, z"}', '09:30', '1 day 2 hours',
            '{"a": [1]}', '10.0.0.1', '2024-01-31 09:00+02', 3, NULL); UPDATE t SET boss = 2 WHERE n = 1;
        UPDATE t SET age = 4 WHERE n = 2""",
    "mariadb": """
        CREATE TABLE t (n INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, twice INT AS (2 * n), raw BLOB, mood ENUM('a', 'b'),
            tags SET('x', 'y'), born YEAR, flag BIT(1), mask BIT(64), clock TIME(2), span TIME(3), j JSON, u UUID,
            ip INET6, place POINT, moment DATETIME(6) NOT NULL, huge BIGINT UNSIGNED, rate DECIMAL(65, 30), note TEXT,
            boss INT UNSIGNED, CONSTRAINT has_boss FOREIGN KEY (boss) REFERENCES t (n) ON DELETE CASCADE,
            KEY (note(10)), FULLTEXT (note), CONSTRAINT late CHECK (born > 1950));
        INSERT INTO t (n, moment, span) VALUES (2, '0000-00-00', '37:05:00');
        INSERT INTO t VALUES (1, DEFAULT, x'00ff', 'a', 'x,y', 2020, 1, ~0, '09:30:00.25', '-00:00:01.5',
            '{"a":  1.10}', uuid(), '::1', point(1, 2), '2024-01-31 09:00:00.000001', ~0, 1 / 3, 'é', 2)""",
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
@pytest.mark.parametrize(
    ("engine", "other"), [*((each, "mariadb") for each in OWN_TYPES), ("mariadb", "postgresql"), ("mariadb", "duckdb")]
)
def test_a_lone_table_keeps_its_cells_in_another_engine(engine, other, request):
    source = read(Database(engine, request).run(OWN_TYPES[engine]), table="t")
    write(source, copy := Database(other, request, "copy"))
    real, copied = (each.only_table.sort_values("n", ignore_index=True) for each in (source, read(copy, table="t")))
    differing = {name for name in real if real[name].astype(str).tolist() != copied[name].astype(str).tolist()}
    # MySQL has no zones, its booleans are numbers, and DuckDB's decimals have 38 digits.
    assert differing <= {"duckdb": {"rate"}, "mariadb": {"flag" if engine == other else "moment"}}.get(other, set())
    if engine in ("duckdb", "postgresql"):
        assert copied["moment"][0] == pd.Timestamp("2024-01-31 07:00")


@pytest.mark.parametrize("engine", ["duckdb", pytest.param("postgresql", marks=on_one_worker)])
def test_infinity_is_the_last_date_and_comes_back(engine, request):
    real = Database(engine, request).run(
        """CREATE TABLE t (day DATE, moment TIMESTAMP, instant TIMESTAMPTZ, last DATE DEFAULT '9999-12-31');
        INSERT INTO t (day, moment, instant) VALUES ('infinity', '-infinity', 'infinity'),
            ('2024-01-31', '2024-01-31 09:00', '2024-01-31 09:00+02')"""
    )
    source = reading.read(real.address, reading.Reading())
    first = ["9999-12-31", "0001-01-01 00:00:00", "9999-12-31 23:59:59+00:00", "9999-12-31"]
    assert list(map(str, source.only_table.iloc[0])) == first
    write(source, copy := Database(engine, request, "copy"))
    query = "SELECT day::text, moment::text, instant::text, last::text FROM t"
    assert copy.ask(query) == real.ask(query)


@on_one_worker
def test_mysql_gets_text_keys_and_indexes_whatever_their_case_and_length(request):
    real = Database("sqlite", request).run(
        f"""CREATE TABLE p (code TEXT PRIMARY KEY, note TEXT, raw BLOB UNIQUE); CREATE INDEX by_note ON p (note, code);
        CREATE TABLE c (code TEXT REFERENCES p, word TEXT, n INTEGER, PRIMARY KEY (code, word, n));
        INSERT INTO p VALUES ('a', '{"long " * 20_000}', x'00'), ('A', '😀', x'01');
        INSERT INTO c VALUES ('A', 'w', 0)"""
    )
    write(read(real), copy := Database("mariadb", request, "copy"))
    for name in "pc":
        assert sorted(copy.ask(f"SELECT * FROM {name}")) == sorted(real.ask(f"SELECT * FROM {name}"))
    assert list(map(str, read(copy).schema.foreign_keys)) == ["c.code -> p.code"]


@on_one_worker
def test_a_duration_is_seconds_where_no_type_can_hold_it(request):
    real = Database("postgresql", request).run(
        """CREATE TABLE t (short INTERVAL, long INTERVAL); INSERT INTO t VALUES ('-37h', '100 days');
        CREATE VIEW v AS SELECT * FROM t"""
    )
    for engine, short in ("sqlite", -37 * 3600), ("mariadb", datetime.timedelta(hours=-37)):
        write(read(real, table="v"), copy := Database(engine, request, "copy"))
        assert copy.ask("SELECT * FROM v") == [(short, 8_640_000)]


@on_one_worker
def test_for_a_private_fit_no_row_changes_how_another_is_read(request):
    real = Database("mariadb", request).run(
        "CREATE TABLE t (took TIME, day DATE, n BIGINT UNSIGNED); INSERT INTO t VALUES ('09:30', '2024-01-31', 1)"
    )
    before = reading.read(real.address, reading.Reading(is_strict=True)).only_table
    real.run("INSERT INTO t VALUES ('37:05', '0000-00-00', ~0)")
    after = reading.read(real.address, reading.Reading(is_strict=True)).only_table
    assert_frame_equal(after[:1], before)
    assert after.iloc[1].tolist() == ["37:05:00", None, 2**64 - 1]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_table_behind_the_view_that_is_read_is_never_replaced(engine, request):
    real = Database(engine, request).run(
        """CREATE TABLE "real orders" (n INTEGER); INSERT INTO "real orders" VALUES (1); CREATE TABLE made (n INTEGER);
        CREATE VIEW inside AS SELECT * FROM "real orders"; CREATE VIEW recent AS SELECT n + 1 AS n FROM inside"""
    )
    source, elsewhere = read(real, table="recent"), real.address.replace("127.0.0.1", "localhost")
    for address in real.address, (elsewhere if engine in SERVERS else f"./{real.address}"):
        with pytest.raises(ValueError, match="'recent', which is read, may take its rows from 'real orders'"):
            Writing(address, output_table="real orders", replace=True).check(source.schema, 1, source)
    write(source, real, replace=True, name="made")
    assert real.ask('SELECT * FROM made, "real orders"') == [(2, 1)]


@on_one_worker
@pytest.mark.parametrize(
    ("script", "table", "path"),
    [
        ("CREATE FUNCTION f() RETURNS SETOF INT LANGUAGE sql AS 'TABLE t'; CREATE VIEW v AS SELECT f()", "v", "public"),
        ("CREATE TABLE whole (n INT); ALTER TABLE t INHERIT whole", "whole", "public"),
        ("", "t", "other,public"),
    ],
)
def test_postgresql_has_more_ways_to_one_table(script, table, path, request):
    real = Database("postgresql", request).run(
        f"CREATE SCHEMA IF NOT EXISTS other; CREATE TABLE t (n INT); INSERT INTO t VALUES (1); {script}"
    )
    source = read(real, table=table)
    writing = Writing(f"{real.address}?options=-csearch_path={path}", output_table="t", replace=True)
    with pytest.raises(ValueError, match="is read"):
        writing.check(source.schema, 1, source)
    Writing(f"{real.address}?options=-csearch_path=other", output_table="t").check(source.schema, 1, source)


@on_one_worker
def test_mysql_reaches_into_other_databases(request):
    copy = Database("mariadb", request, "copy").run("CREATE TABLE t (n INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    real = Database("mariadb", request).run("CREATE VIEW v AS SELECT * FROM copy.t; CREATE TABLE u SELECT 1 AS n")
    with pytest.raises(ValueError, match="may take its rows from 't'"):
        write(read(real, table="v"), copy, replace=True, name="t")
    real.run("CREATE TABLE child (n INT REFERENCES copy.t (n))")
    with pytest.raises(ValueError, match="'child' of the database 'shop' has a key to 't'"):
        write(read(real, table="u"), copy, replace=True, name="t")


@pytest.mark.parametrize("engine", ENGINES)
def test_an_interrupted_write_changes_nothing_and_leaves_nothing(engine, request):
    source = read(Database(engine, request).with_shop())
    copy = Database(engine, request, "copy").run("CREATE TABLE orders (old INTEGER); INSERT INTO orders VALUES (7)")
    new, before, files = Database(engine, request, "new"), copy.catalog(), os.listdir()

    def chunks():
        yield source.tables
        raise KeyboardInterrupt

    for database in copy, new:
        with pytest.raises(KeyboardInterrupt):
            Writing(database.address, replace=True).write(source.schema, chunks())
    assert os.listdir() == files
    assert (copy.catalog(), copy.ask("SELECT * FROM orders"), new.catalog()) == (before, [(7,)], [])


KEPT = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, boss INTEGER REFERENCES staff (id), twice INTEGER AS (2 * id));
INSERT INTO staff VALUES (2, NULL); INSERT INTO staff VALUES (1, 2); INSERT INTO staff VALUES (3, 1);
CREATE TABLE desks (owner INTEGER REFERENCES staff (id)); INSERT INTO desks VALUES (3), (3);
CREATE INDEX by_owner ON desks (owner);
CREATE TABLE t (note TEXT); CREATE VIEW notes AS SELECT note FROM t;
INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 2000)
    SELECT 'REALSECRET' || i FROM n; DELETE FROM t WHERE note > 'REALSECRET2';
"""


@pytest.mark.parametrize(
    ("engine", "start"),
    [
        ("sqlite", "PRAGMA secure_delete = OFF;"),
        ("sqlite", "PRAGMA journal_mode = WAL;"),
        ("duckdb", "CREATE SCHEMA side; CREATE TABLE side.t AS SELECT 5 AS n; CREATE VIEW five AS FROM copy.side.t;"),
    ],
)
def test_replaced_rows_leave_the_file_and_all_else_stays(engine, start, request):
    source = read(Database(engine, request).run("CREATE TABLE t (note TEXT); INSERT INTO t VALUES ('new')"))
    copy = Database(engine, request, "copy").run(start + KEPT)
    os.chmod(copy.address, 0o600)
    before = copy.catalog()
    assert b"REALSECRET" in Path(copy.address).read_bytes()
    with closing(sqlite3.connect(copy.address if engine == "sqlite" else ":memory:")) as idle:  # it keeps the log there
        idle.execute("SELECT * FROM sqlite_master").fetchall()
        write(source, copy, replace=True)
        assert not [path for path in Path().iterdir() if b"REALSECRET" in path.read_bytes()]
    assert sorted(os.listdir()) == [copy.address, source.place.address]
    assert (copy.catalog(), os.stat(copy.address).st_mode & 0o777) == (before, 0o600)
    assert copy.ask("SELECT * FROM staff ORDER BY id") == [(1, 2, 2), (2, None, 4), (3, 1, 6)]
    assert copy.ask("SELECT * FROM desks, notes") == [(3, "new")] * 2
    assert engine == "sqlite" or copy.ask("FROM five") == [(5,)]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("name", "columns"), [("t", ["x", "X"]), ("t", ["é" * 70]), ("t" * 70, ["x"])])
def test_a_name_is_kept_or_refused_before_the_fit(engine, name, columns, request):
    source = reading.read(pd.DataFrame([range(len(columns))], columns=columns), reading.Reading())
    copy = Database(engine, request, "copy")
    try:
        Writing(copy.address, output_table=name).check(source.schema, 1, source)
    except ValueError as error:
        assert re.search(f"(?i){name if len(name) > 1 else columns[-1][:40]}", str(error))  # noqa: PT017
        assert copy.catalog() == []
    else:
        write(source, copy, name=name)
        copied = read(copy)
        assert (copied.only_name, list(copied.only_table)) == (name, columns)


SPELLED = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, login VARCHAR(40) DEFAULT 'bob@corp.example', full_name VARCHAR(40),
    tier VARCHAR(20) DEFAULT 'Gold Plus', CHECK (full_name != 'Zorba Quixl'), CHECK (login LIKE '%@%'));
CREATE TABLE other (n INTEGER);
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_real_text_in_a_schema_is_masked_and_labels_stay(engine, request):
    names = ["Zorba Quixl Jr", *(f"Ann {chr(65 + n)}ller" for n in range(20))]
    rows = ", ".join(f"({n}, 'u{n}@corp.example', '{name}', 'Gold Plus')" for n, name in enumerate(names))
    real = Database(engine, request).run(f"{SPELLED} INSERT INTO staff VALUES {rows}; INSERT INTO other VALUES (1)")
    if engine not in SERVERS:
        real.run("CREATE VIEW vip AS SELECT 'Mary Smith' AS owner FROM staff WHERE full_name LIKE '%Quixl%'")
    if engine == "sqlite":
        real.run("CREATE TRIGGER greet AFTER INSERT ON other BEGIN /* for Ann Aller */ SELECT 'Dear Ann Bller'; END")
        real.run('CREATE VIEW one AS SELECT "id" FROM "staff" WHERE "full_name" = "Ann Cller"')
    source = reading.read(real.address, reading.Reading())
    with pytest.warns(UserWarning, match="masked in the copy: in `CREATE TABLE"):
        describe(source, Choices(), None, None)
    write(source, copy := Database(engine, request, "copy"))
    made = " ".join(copy.catalog())
    assert not re.search("bob|corp|Zorba|Quixl|Smith|ller", made)
    assert all(text in made for text in ("aaa@aaaa.aaaaaaa", "Gold Plus", "%@%"))
    assert len(copy.catalog()) == len(real.catalog())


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
