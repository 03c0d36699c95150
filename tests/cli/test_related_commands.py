"""`synthesize` and `evaluate` on databases and folders."""

import json
import os
import re
import tempfile
from pathlib import Path

import pandas as pd
import pytest

from helpers import rng
from sdv_tabddpm.cli import main
from servers import PASSWORD, mariadb, on_one_worker, postgres  # noqa: F401
from shop_databases import ODD, Database, shop_tables

QUICK = ["--train-steps", "5", "--layers", "16", "--timesteps", "4", "--no-find-rules", "--seed", "0", "-q"]
KEYS = {
    "customers c LEFT JOIN countries p ON c.country = p.code WHERE c.country IS NOT NULL AND p.code IS NULL",
    "orders c LEFT JOIN customers p ON c.customer_id = p.id WHERE p.id IS NULL",
    "lines c LEFT JOIN orders p ON c.order_id = p.id WHERE p.id IS NULL",
    "returns c LEFT JOIN lines p ON (c.order_id, c.line) = (p.order_id, p.line) WHERE p.line IS NULL",
}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def synthesize(*arguments):
    return main(["synthesize", *arguments, *QUICK])


def as_folder(name, tables):
    Path(name).mkdir()
    for table, rows in tables.items():
        rows.to_csv(f"{name}/{table}.csv", index=False)
    return name


def two_tables(customers=60, seed=0):
    return {name: rows for name, rows in shop_tables(customers, seed).items() if name in ("customers", "orders")}


@pytest.mark.parametrize(
    "engine",
    [
        "sqlite",
        pytest.param("duckdb", marks=pytest.mark.slow),
        pytest.param("postgresql", marks=[pytest.mark.slow, on_one_worker]),
        pytest.param("mariadb", marks=[pytest.mark.slow, on_one_worker]),
    ],
)
def test_a_database_is_copied_with_its_schema_and_keys_that_hold(engine, request, capsys):
    real, copy = Database(engine, request).with_shop(), Database(engine, request, "copy")
    assert synthesize(real.address, "-o", copy.address, "--scale", "2", "--reference-table", "countries") == 0
    assert copy.catalog() == real.catalog()
    assert [copy.count(orphans) for orphans in KEYS] == [0] * len(KEYS)
    assert copy.ask("SELECT * FROM countries") == real.ask("SELECT * FROM countries")
    assert copy.count("returns") == 2 * real.count("returns")
    assert copy.ask("SELECT min(id), max(id), count(DISTINCT email) FROM customers") == [(1, 120, 120)]
    assert copy.count("customers WHERE email LIKE '%@real.org'") == 0
    assert engine == "duckdb" or copy.count("customers WHERE length(email) > 24") == 0  # which has no lengths
    assert not copy.ask("SELECT order_id FROM lines GROUP BY order_id HAVING max(line) != count(*)")
    said = capsys.readouterr().err
    assert "returns.(order_id, line) -> lines.(order_id, line), declared" in said
    assert PASSWORD not in said


def test_a_folder_gets_its_keys_from_the_values(request, capsys):
    tables = two_tables()
    orders = tables["orders"] = tables["orders"].drop(columns="placed")
    orders["customer_id"] = orders["customer_id"].astype(float).astype(object).mask(orders.index % 9 == 0, "\\N")
    as_folder("real", tables | {"refunds": pd.DataFrame(columns=["id", "amount"])})
    Path("real/notes.txt").write_text("Exported on Monday.")
    assert synthesize("real", "-o", "copy") == 0
    said = capsys.readouterr().err
    assert "orders.customer_id -> customers.id, detected" in said
    assert "Not learned: 'notes.txt'" in said
    made = {name: pd.read_csv(f"copy/{name}.csv") for name in ("customers", "orders", "refunds")}
    assert [len(each) for each in made.values()] == [60, len(orders), 0]
    assert made["orders"]["customer_id"].dropna().isin(made["customers"]["id"]).all()
    assert 0.08 < made["orders"]["customer_id"].isna().mean() < 0.14
    assert synthesize("real", "-o", "copy") == 1
    assert "has customers.csv, orders.csv, refunds.csv, metadata.json already" in capsys.readouterr().err

    assert synthesize("copy", "-o", "again.sqlite") == 0  # by the metadata beside the tables
    again = Database("sqlite", request, "again")
    assert again.ask('SELECT "table", "from" FROM pragma_foreign_key_list(\'orders\')') == [
        ("customers", "customer_id")
    ]
    assert again.count("customers WHERE is_firm = 1") + again.count("customers WHERE is_firm = 0") == 60
    assert 0 < again.count("customers WHERE is_firm") < 60
    assert again.ask("SELECT type FROM pragma_table_info('orders')") == [
        ("INTEGER",),
        ("INTEGER",),
        ("DOUBLE",),
    ]


STAFF = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, boss INTEGER REFERENCES Staff, desk INTEGER REFERENCES desks);
CREATE TABLE desks (id INTEGER PRIMARY KEY, floor INTEGER);
INSERT INTO desks VALUES (1, 1), (2, 1), (3, 2); INSERT INTO staff VALUES (1, 3, 1), (2, 1, 2), (3, NULL, 2);
"""
NO_BOSS = "--empty-key staff.boss"


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (
            "CREATE TABLE a (id INTEGER PRIMARY KEY REFERENCES b);"
            "CREATE TABLE b (id INTEGER PRIMARY KEY REFERENCES a); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)",
            "",
            "closes a cycle, and its columns are needed",
        ),
        ("ALTER TABLE desks ADD room REFERENCES rooms (id)", NO_BOSS, "desks.room names the table 'rooms'"),
        ("", "--reference-table rooms", "the table 'rooms', which is not one of 'staff', 'desks'"),
        (
            "CREATE TABLE lamps (desk INTEGER PRIMARY KEY REFERENCES desks); INSERT INTO lamps VALUES (1)",
            "--reference-table lamps",
            "needs --reference-table desks too",
        ),
        ("", "--type rooms.id=id", "--type names the table 'rooms'"),
        ("", "--type staff.desk=numerical", "staff.desk, which is a foreign key"),
        ("", "--type floor=id", "--type takes TABLE.COLUMN"),
        ("", "--empty-key desks.floor", "desks.floor, which is not a foreign key"),
        ("", "--metadata rooms.json", "has no table 'rooms'"),
        ("", "--rows 5", "--scale"),
        ("", "--table desks --scale 2 --rows 5", "--rows and --scale both set the size"),
        ("", "-o copy.csv", "Name a database or a folder"),
        ("", f"{NO_BOSS} -o shop.sqlite --replace", "also uses that file"),
    ],
)
def test_what_no_copy_could_keep_is_refused_by_name_before_training(
    change, flags, message, request, capsys, monkeypatch
):
    monkeypatch.setattr("sdv_tabddpm.adapter.datasets.Training", None)
    real = Database("sqlite", request).run(STAFF + change)
    Path("rooms.json").write_text(json.dumps({"tables": {"rooms": {"columns": {}}}}))
    assert synthesize(real.address, "-o", "copy.db", *flags.split()) == 1
    assert re.search(message, capsys.readouterr().err)
    assert sorted(os.listdir()) == ["rooms.json", "shop.sqlite"]


def test_differential_privacy_is_refused(request, capsys):
    real = Database("sqlite", request).run(STAFF)
    assert synthesize(real.address, "-o", "copy.db", "--epsilon", "1") == 1
    assert "--epsilon is for one table" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--audit"], "need held-out tables"), (["--sensitive", "desk"], "--sensitive is for one table")],
)
def test_attacks_are_refused_rather_than_left_out(flags, cause, capsys):
    assert synthesize(as_folder("real", two_tables(12)), "-o", "copy", "--report", "report.html", *flags) == 1
    assert cause in capsys.readouterr().err


def test_related_tables_are_attacked_by_the_command_and_in_reports(capsys):
    real, test = as_folder("real", two_tables()), as_folder("test", two_tables(20, seed=1))
    assert main(["fit", real, "-o", "model.pkl", *QUICK]) == 0
    assert main(["audit", "model.pkl", real, "--test", test, "--json", "audit.json", "-q"]) == 0
    assert "Membership from the loss" in capsys.readouterr().out
    suspects = json.loads(Path("audit.json").read_text())["suspects"]
    assert suspects == {"members": 15, "others": 20, "fitted": 60, "unit": "people", "tables": ["customers"]}

    flags = ["--test", test, "--audit", "model.pkl", "--json", "report.json", "--fail-on-poor", "-q"]
    assert main(["evaluate", real, real, "-o", "report.html", *flags]) == 3
    assert "An attack learns about single training people." in capsys.readouterr().out
    assert json.loads(Path("report.json").read_text())["attacks"]["membership"]["rows"]["at_10"]["low"] > 0.7


@pytest.mark.slow
def test_a_database_is_attacked_with_its_keys_of_several_columns(request):
    flags = ["--report", "report.html", "--audit", "--reference-table", "countries"]
    assert synthesize(Database("sqlite", request).with_shop().address, "-o", "copy.db", *flags) == 0
    assert "Membership from many rows" in Path("report.html").read_text()


def test_a_key_can_be_emptied_and_orphans_dropped(request):
    real = Database("sqlite", request).run(STAFF + "INSERT INTO staff VALUES (4, 1, 9)")
    assert synthesize(real.address, "-o", "copy.duckdb", *NO_BOSS.split(), "--drop-orphans") == 0
    assert Database("duckdb", request, "copy").ask("SELECT count(*), count(boss), count(desk) FROM staff") == [
        (3, 0, 3)
    ]


def test_a_fit_whose_tables_cannot_be_written_is_kept(request, capsys, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", os.getcwd())
    real = Database("sqlite", request).run(
        "CREATE TABLE a (email TEXT CHECK (email LIKE '%@real.org')); CREATE TABLE b (n INTEGER);"
        + "".join(f"INSERT INTO a VALUES ('c{each}@real.org');" for each in range(20))
    )
    assert synthesize(real.address, "-o", "copy.db") == 1
    rescued = re.search(r"rows of 'a': CHECK constraint failed.* `sdv-tabddpm sample (.*)`", capsys.readouterr().err)[1]
    assert main(["sample", rescued, "-o", "tables"]) == 0
    assert len(pd.read_csv("tables/a.csv")) == 20
    assert not Path("copy.db").exists()


def evaluate(tables, *flags):
    status = main(["evaluate", "real", as_folder("made", tables), "-o", "report.html", "--json", "report.json", *flags])
    return status, json.loads(Path("report.json").read_text())


def test_the_report_blames_the_key_when_each_table_is_right_alone(capsys):
    def small(seed):
        tables = two_tables(150, seed)
        return {
            "customers": tables["customers"][["id", "is_firm"]],
            "orders": tables["orders"][["customer_id", "total"]].rename(columns={"total": f"<script>{ODD}"}),
        }

    as_folder("real", small(0))
    made = small(1)
    made["orders"]["customer_id"] = [999, *rng().permutation(made["orders"]["customer_id"])[1:]]
    status, figures = evaluate(made, "--fail-on-poor", "-q")
    key = figures["relationships"]["orders.customer_id -> customers.id"]
    assert (status, key["orphans"]) == (3, 1)
    assert key["associations"][0]["real"] > 0.9 > 0.2 > key["associations"][0]["synthetic"]
    assert key["report"]["detection"] > 0.8 > 0.62 > figures["tables"]["orders"]["report"]["detection"]
    assert re.search(r"customers.id: Orphans: 1.* Associations: 0\.[789]", capsys.readouterr().out)
    assert "<script" not in Path("report.html").read_text()


@pytest.mark.slow
def test_other_real_families_pass_and_copied_ones_do_not():
    def with_trait(seed):
        """Siblings share a value, by which trees would know them."""
        tables = two_tables(400, seed)
        tables["orders"]["distance"] = rng(seed).random(401).round(4)[tables["orders"]["customer_id"]]
        return tables

    as_folder("real", with_trait(3))
    flags = ["--test", as_folder("test", with_trait(2)), "--fail-on-poor"]
    status, figures = evaluate(with_trait(1), *flags)
    assert status == 0
    assert figures["tables"]["orders"]["report"]["detection"] < 0.6
    os.rename("made", "fresh")
    status, figures = evaluate(with_trait(3), *flags)
    assert status == 3
    assert figures["relationships"]["orders.customer_id -> customers.id"]["report"]["copying"] > 0.9


@pytest.mark.slow
def test_a_report_holds_out_whole_families_and_the_copy_keeps_its_size(request, capsys):
    real, copy = Database("sqlite", request).with_shop(shop_tables(100)), Database("sqlite", request, "copy")
    flags = ["--reference-table", "countries"]
    assert (
        synthesize(real.address, "-o", copy.address, "--report", "report.html", "--target", "orders.total", *flags) == 0
    )
    assert copy.count("customers") == 100
    said, page = capsys.readouterr().err, Path("report.html").read_text()
    assert "Holding out a fifth of 'customers'" in said
    assert page.count("<section") == 6 + 4
    assert "80 real rows and 20 held-out" in page


TENANTS = """
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TABLE tenants (id UUID PRIMARY KEY, mood mood NOT NULL, settings JSONB NOT NULL, tags TEXT[], place POINT);
CREATE TABLE products (tenant UUID REFERENCES tenants, no SERIAL, name VARCHAR(20) NOT NULL UNIQUE, photo BYTEA,
    PRIMARY KEY (tenant, no));
CREATE TABLE days (day DATE PRIMARY KEY, opens TIME NOT NULL);
CREATE TABLE sales (tenant UUID NOT NULL REFERENCES tenants, product INTEGER, day DATE NOT NULL REFERENCES days,
    paid TIMESTAMPTZ NOT NULL, wait INTERVAL, ip INET, phone BIGINT UNIQUE,
    FOREIGN KEY (tenant, product) REFERENCES products);
INSERT INTO tenants SELECT md5(n::text)::uuid, (enum_range(NULL::mood))[1 + n % 2], jsonb_build_object('n', n),
    ARRAY['t' || n], point(n, n) FROM generate_series(1, 20) n;
INSERT INTO products SELECT md5((1 + n % 20)::text)::uuid, n,
    'Thing ' || translate(n::text, '0123456789', 'qwrtpsdfgh'), sha256(n::text::bytea) FROM generate_series(1, 60) n;
INSERT INTO days SELECT DATE '2024-01-01' + n, TIME '08:00' + n % 4 * INTERVAL '15m' FROM generate_series(0, 29) n;
INSERT INTO sales SELECT tenant, nullif(no, 7), DATE '2024-01-01' + no * n % 30, TIMESTAMPTZ '2024-03-01 09:00+01'
    + no * n % 17 * INTERVAL '61m', no % 7 * n * INTERVAL '1m', '10.0.0.0'::inet + 3 * no + n, 4915100000 + 3 * no + n
    FROM products, generate_series(1, 3) n;
"""


@pytest.mark.slow
@on_one_worker
@pytest.mark.parametrize("engine", ["postgresql", "duckdb", "sqlite", "mariadb"])
def test_a_servers_own_types_and_keys_that_share_a_column(engine, request):
    real, copy = Database("postgresql", request).run(TENANTS), Database(engine, request, "copy")
    assert synthesize(real.address, "-o", copy.address) == 0
    assert engine != "postgresql" or copy.catalog() == real.catalog()
    assert [copy.count(name) for name in ("tenants", "days")] == [20, 30]
    assert copy.count("sales s JOIN products p ON (s.tenant, s.product) = (p.tenant, p.no)") > 100
    assert not set(copy.ask("SELECT name FROM products")) & set(real.ask("SELECT name FROM products"))
    assert not set(copy.ask("SELECT CAST(id AS CHAR(36)) FROM tenants")) & set(real.ask("SELECT id::text FROM tenants"))
    assert copy.count("tenants WHERE place IS NULL") == 0
