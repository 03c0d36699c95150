"""Databases as they really are, with no flag: odd keys, catalogues, copies, totals and secrets."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sdv.sampling import Condition
from sdv.utils import load_synthesizer

import sdv_tabddpm
from helpers import rng
from sdv_tabddpm.cli import main
from tabddpm_onnx import Sampler

pytestmark = pytest.mark.xdist_group("whole databases")
QUICK = {"train_steps": 5, "layers": [16], "timesteps": 4, "find_rules": False, "seed": 0, "quiet": True}
HASH = "8cb2237d0679ca88db6464eac60da96345513964"
STORE = """
CREATE TABLE genres (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE shops (id INTEGER PRIMARY KEY, manager_id INTEGER NOT NULL UNIQUE REFERENCES staff);
CREATE TABLE staff (
    id INTEGER PRIMARY KEY, shop_id INTEGER NOT NULL REFERENCES shops, boss_id INTEGER REFERENCES staff, password TEXT
);
CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT UNIQUE, tier TEXT);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers, placed DATE, sent_to TEXT, total REAL
);
CREATE TABLE lines (
    order_id INTEGER NOT NULL REFERENCES orders, genre_id INTEGER REFERENCES genres, price REAL, quantity INTEGER
);
"""


def store_tables():
    random, people = rng(), np.arange(1, 81)
    customers = pd.DataFrame({"id": people, "email": [f"c{each}@real.org" for each in people]})
    customers["tier"] = random.choice(["basic", "gold"], len(people))
    orders = pd.DataFrame({"id": range(1, 201), "customer_id": random.choice(people, 200)})
    orders["placed"] = pd.date_range("2024-01-13", periods=200).strftime("%Y-%m-%d")
    orders["sent_to"] = customers["email"].to_numpy()[orders["customer_id"] - 1]
    lines = pd.DataFrame({"order_id": orders["id"].repeat(random.integers(1, 4, 200)).to_numpy()})
    lines["genre_id"] = [4, *random.integers(1, 4, len(lines) - 1)]
    lines = lines.assign(price=random.integers(99, 999, len(lines)) / 100, quantity=random.integers(1, 5, len(lines)))
    orders["total"] = (lines["price"] * lines["quantity"]).groupby(lines["order_id"]).sum().round(2).to_numpy()
    staff = pd.DataFrame({"id": range(1, 41), "shop_id": np.arange(40) % 2 + 1, "password": HASH})
    staff["boss_id"] = pd.array([None, *(np.arange(39) // 3 + 1)], "Int64")
    return {
        "genres": pd.DataFrame({"id": [1, 2, 3, 4], "name": ["Rock", "Jazz", "Folk", "Zorba's wedding"]}),
        "shops": pd.DataFrame({"id": [1, 2], "manager_id": [1, 2]}),
        **{"staff": staff, "customers": customers, "orders": orders, "lines": lines},
    }


def read(path):
    with closing(sqlite3.connect(path)) as connection:
        assert not connection.execute("PRAGMA foreign_key_check").fetchall()
        return {name: pd.read_sql(f"SELECT * FROM {name}", connection) for name in store_tables()}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The folder of its saved synthesizer and export. The real database is gone."""
    folder = tmp_path_factory.mktemp("store")
    with closing(sqlite3.connect(folder / "real.db")) as connection:
        connection.executescript(STORE)
        for name, rows in store_tables().items():
            rows.to_sql(name, connection, if_exists="append", index=False)
    sdv_tabddpm.fit(folder / "real.db", folder / "model.pkl", **QUICK).export_onnx(folder / "model.onnx")
    (folder / "real.db").unlink()
    return folder


def sampled(store, name, *flags):
    assert main(["sample", str(store / "model.pkl"), "-o", str(store / name), "-q", *flags]) == 0
    return read(store / name)


@pytest.fixture(scope="module", params=["synthesizer", "export"])
def copy(request, store):
    if request.param == "export":
        return Sampler(store / "model.onnx", threads=1).sample(80, seed=0)
    return sampled(store, "copy.db")


def depths(ids, parents):
    above, found = dict(zip(ids, parents, strict=True)), []
    for each in ids:
        found.append(0)
        while pd.notna(each := above[each]):
            found[-1] += 1
            assert found[-1] < len(ids)
    return np.array(found)


def test_a_tree_keeps_its_depth_and_a_cycle_its_sense(copy):
    staff, real = copy["staff"], store_tables()["staff"]
    made = depths(staff["id"], staff["boss_id"])
    assert (made == 0).sum() == 1
    assert made.mean() == pytest.approx(depths(real["id"], real["boss_id"]).mean(), abs=0.7)
    managers = copy["shops"].merge(staff, left_on="manager_id", right_on="id", suffixes=("", " of staff"))
    assert managers["id"].tolist() == managers["shop_id"].tolist() == [1, 2]


def test_copies_follow_their_parent_and_totals_their_lines(copy):
    orders, lines = copy["orders"].set_index("id"), copy["lines"]
    assert orders["sent_to"].tolist() == orders["customer_id"].map(copy["customers"].set_index("id")["email"]).tolist()
    sums = (lines["price"] * lines["quantity"]).groupby(lines["order_id"]).sum()
    assert np.allclose(orders["total"], sums[orders.index], atol=0.006)
    assert orders.sort_index()["placed"].is_monotonic_increasing


def test_a_catalogue_keeps_what_people_share_and_no_secret_comes_back(copy, store):
    assert copy["genres"]["name"].tolist()[:3] == ["Rock", "Jazz", "Folk"]
    assert copy["staff"]["password"].str.fullmatch("[0-9a-f]{40}").all()
    text = "".join(rows.to_csv() for rows in copy.values()).encode()
    for secret in HASH, "Zorba", "real.org":
        assert secret.encode() not in text + (store / "model.pkl").read_bytes() + (store / "model.onnx").read_bytes()


@pytest.mark.parametrize("scale", [0.01, 3])
def test_tables_have_their_sizes_at_any_scale(store, scale):
    made, real = sampled(store, f"{scale}.db", "--scale", str(scale)), store_tables()
    assert (len(made["genres"]), len(made["shops"])) == (4, 2)
    for name in "staff", "customers", "orders", "lines":
        assert len(made[name]) == pytest.approx(scale * len(real[name]), rel=0.1, abs=2)
        assert len(made[name])


def test_roots_take_conditions_everywhere(store):
    model = load_synthesizer(str(store / "model.pkl"))
    asked = [Condition({"tier": "gold"}, 7, "customers"), Condition({"tier": "basic"}, 3, "customers")]
    made = model.sample_from_conditions(asked)
    assert made["customers"]["tier"].tolist() == ["gold"] * 7 + ["basic"] * 3
    assert made["orders"]["customer_id"].isin(made["customers"]["id"]).all()
    exported = Sampler(store / "model.onnx", threads=1).sample(20, seed=0, conditions={"customers.tier": "gold"})
    for each in exported, sampled(store, "gold.db", "--condition", "customers.tier=gold", "--scale", "0.3"):
        assert set(each["customers"]["tier"]) == {"gold"}
        assert len(each["orders"])
    with pytest.raises(ValueError, match=r"TABLE\.COLUMN"):
        Sampler(store / "model.onnx").sample(5, conditions={"genres.name": "Rock"})


def test_a_schema_that_migrations_made_is_filled(store):
    with closing(sqlite3.connect(store / "staging.db")) as connection:
        connection.executescript(f"{STORE} ALTER TABLE customers ADD added TEXT DEFAULT 'later';")
    assert sampled(store, "staging.db")["customers"]["added"].tolist() == ["later"] * 80


def test_siblings_keep_to_their_few_steps_up_to_the_last_date():
    random, gaps = rng(), [0, *[30] * 6, 200, 310]
    days = [start + np.cumsum([0, *random.permutation(gaps[1:])]) for start in random.integers(0, 20, 80)]
    visits = pd.DataFrame({"patient_id": np.arange(80).repeat(9), "day": np.concatenate(days)})
    visits["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(visits["day"], "D")
    real = {"patients": pd.DataFrame({"id": range(80), "age": random.integers(20, 80, 80)}), "visits": visits}
    made = sdv_tabddpm.synthesize(real, **QUICK | {"find_rules": True})["visits"]
    assert made.groupby("patient_id")["day"].diff().dropna().dt.days.isin(gaps[1:]).mean() > 0.99


def test_keys_that_no_database_can_declare():
    random = rng()
    tables = {
        name: pd.DataFrame({"id": np.arange(40) + first, "views": random.integers(0, 99, 40)})
        for name, first in (("posts", 1), ("videos", 501))
    }
    kinds = random.choice(["Post", "Video"], 200)
    targets = random.integers(1, 41, 200) + 500 * (kinds == "Video")
    tables["comments"] = pd.DataFrame({"target_type": kinds, "target_id": targets, "stars": random.integers(1, 6, 200)})
    devices = np.array([f"D{each}" for each in random.choice(np.arange(1000, 9999), 60, replace=False)])
    tables["boots"] = pd.DataFrame({"device_id": devices.repeat(3), "seconds": random.integers(5, 60, 180)})
    tables["crashes"] = pd.DataFrame({"device_id": random.choice(devices, 120), "level": random.integers(1, 4, 120)})
    made = sdv_tabddpm.synthesize(tables, **QUICK)
    assert list(made) == list(tables)
    for kind, name in ("Post", "posts"), ("Video", "videos"):
        own = made["comments"]["target_id"][made["comments"]["target_type"] == kind]
        assert len(own) > 50
        assert own.isin(made[name]["id"]).all()
    assert made["crashes"]["device_id"].isin(made["boots"]["device_id"]).mean() > 0.7
    assert made["boots"]["device_id"].isin(devices).mean() < 0.2


def test_orphans_keep_their_rate_and_rare_children_their_number(tmp_path):
    random = rng()
    customers = pd.DataFrame({"id": np.arange(1, 301), "age": random.integers(18, 80, 300)})
    orders = pd.DataFrame({"customer_id": random.integers(1, 376, 400), "items": random.integers(1, 9, 400)})
    bans = pd.DataFrame({"customer_id": [7, 90], "days": [3, 30]})
    model = sdv_tabddpm.fit({"customers": customers, "orders": orders, "bans": bans}, **QUICK)
    model.export_onnx(tmp_path / "model.onnx")
    for made in model.sample_scale(1), Sampler(tmp_path / "model.onnx", threads=1).sample(300, seed=0):
        assert 0.12 < (~made["orders"]["customer_id"].isin(made["customers"]["id"])).mean() < 0.28
        assert 1 <= len(made["bans"]) <= 3
        assert made["bans"]["customer_id"].isin(made["customers"]["id"]).all()
