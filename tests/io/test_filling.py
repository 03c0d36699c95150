"""Rows go into a schema that is there already, and past what acts on them. No model is involved."""

import pandas as pd
import pytest

from sdv_tabddpm.io import postgresql
from servers import mariadb, on_one_worker, postgres  # noqa: F401
from shop_databases import ENGINES, SERVERS, Database, read, shop_tables, write


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_empty_schema_is_filled_whole_or_not_at_all(engine, request):
    source, staging = read(Database(engine, request).with_shop()), Database(engine, request, "copy").with_shop({})
    staging.run("CREATE TABLE migrations (version INTEGER); INSERT INTO migrations VALUES (7)")
    before, orders = staging.catalog(), source.tables["orders"]
    with pytest.raises(ValueError, match="'orders'"):
        write(source, staging, orders=orders.assign(total=-orders["total"]))
    assert staging.count("customers") == 0
    write(source, staging)
    assert staging.catalog() == before
    assert [staging.count(name) for name in shop_tables()] == [len(rows) for rows in shop_tables().values()]
    assert staging.ask("SELECT * FROM migrations") == [(7,)]
    assert staging.ask("INSERT INTO customers (email, joined) VALUES ('new', '2024-01-01') RETURNING id")[0][0] > 60


@pytest.mark.parametrize("engine", ENGINES)
def test_a_cycle_of_required_keys_goes_into_every_engine(engine, request):
    real = Database("sqlite", request).run(
        """CREATE TABLE shops (id INTEGER PRIMARY KEY, manager INTEGER NOT NULL REFERENCES staff);
        CREATE TABLE staff (id INTEGER PRIMARY KEY, shop INTEGER NOT NULL REFERENCES shops);
        INSERT INTO shops VALUES (1, 2); INSERT INTO staff VALUES (1, 1), (2, 1)"""
    )
    source = read(real)
    source.schema.late_keys += source.schema.keys_of("shops")
    copy = Database(engine, request, "copy")
    for replace in False, True:
        write(source, copy, replace)
    assert copy.count("shops JOIN staff ON manager = staff.id AND shop = shops.id") == 1
    if engine in SERVERS:
        assert len(read(copy).schema.foreign_keys) == 2


APPLICATION = """
CREATE SCHEMA billing;
CREATE TABLE people (id SERIAL PRIMARY KEY, visits INTEGER NOT NULL);
CREATE TABLE managers (budget INTEGER) INHERITS (people);
CREATE TABLE billing.payments (person INTEGER REFERENCES people, day DATE NOT NULL) PARTITION BY RANGE (day);
CREATE TABLE billing.old PARTITION OF billing.payments FOR VALUES FROM (MINVALUE) TO ('2024-01-01');
CREATE TABLE billing.new PARTITION OF billing.payments DEFAULT;
INSERT INTO people (visits) VALUES (1), (2); INSERT INTO managers (visits, budget) VALUES (3, 9);
INSERT INTO billing.payments VALUES (1, '2023-05-01'), (2, '2024-05-01'), (2, '2024-06-01');
CREATE FUNCTION visit() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN UPDATE people SET visits = visits + 100 WHERE id = NEW.person; RETURN NEW; END $$;
CREATE TRIGGER counted AFTER INSERT ON billing.payments FOR EACH ROW EXECUTE FUNCTION visit();
CREATE VIEW payers AS SELECT DISTINCT person FROM billing.payments;
CREATE MATERIALIZED VIEW total AS SELECT sum(visits) FROM people;
"""


@on_one_worker
def test_an_application_runs_on_a_copy_in_postgresql(request):
    real, copy = Database("postgresql", request, "app").run(APPLICATION), Database("postgresql", request, "staging")
    source = read(real)
    assert {name: len(rows) for name, rows in source.tables.items()} == {
        "managers": 1,
        "people": 2,
        "billing.payments": 3,
    }
    assert list(map(str, source.schema.foreign_keys)) == ["billing.payments.person -> people.id"]
    for replace in False, True:
        write(source, copy, replace)
    assert [copy.count(name) for name in ("people", "billing.old", "billing.new", "payers")] == [3, 1, 2, 2]
    assert copy.ask("TABLE total") == [(6,)]
    copy.run("INSERT INTO billing.payments VALUES (1, '2024-07-01')")
    assert copy.ask("SELECT visits FROM people WHERE id = 1") == [(101,)]
    assert copy.ask("INSERT INTO people (visits) VALUES (0) RETURNING id") == [(4,)]


@on_one_worker
def test_without_pg_dump_a_copy_has_tables_and_keys_and_says_so(request, monkeypatch):
    real, copy = Database("postgresql", request).with_shop(), Database("postgresql", request, "copy")
    monkeypatch.setattr(postgresql.shutil, "which", lambda _: None)
    with pytest.warns(UserWarning, match="needs pg_dump, and it is not installed"):
        source = read(real)
    write(source, copy)
    with pytest.warns(UserWarning, match="pg_dump"):
        copied = read(copy)
    assert set(copied.schema.foreign_keys) == set(source.schema.foreign_keys)
    pd.testing.assert_frame_equal(copied.tables["orders"], source.tables["orders"])
