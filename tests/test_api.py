"""`synthesize` and `fit`: one path for frames, files and databases, whose keys outlast saving and exporting."""

import os
import re
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sdv.cag import Inequality
from sdv.utils import load_synthesizer

import sdv_tabddpm
from helpers import ROOT, linked, people, read_table, rng, sample
from sdv_tabddpm.cli import main
from shop_databases import ODD, Database, shop_tables, staff
from shops import sample_tables
from tabddpm_onnx import Sampler
from tabddpm_onnx._cli import main as light

QUICK = {"train_steps": 5, "layers": [16], "timesteps": 4, "find_rules": False, "seed": 0, "quiet": True}
FLAGS = ["--train-steps", "5", "--layers", "16", "--timesteps", "4", "--no-find-rules", "--seed", "0", "-q"]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.contract
def test_a_frame_a_path_and_the_command_give_the_same_rows():
    people(120)[0].to_csv("real.csv", index=False)
    real = pd.read_csv("real.csv")
    before = real.copy()
    assert main(["synthesize", "real.csv", "-o", "command.csv", "--rows", "50", *FLAGS]) == 0
    assert sdv_tabddpm.synthesize("real.csv", "path.csv", rows=50, **QUICK) is None
    rows = sdv_tabddpm.synthesize(real, rows=50, **QUICK)
    assert_frame_equal(real, before)
    assert rows.dtypes.equals(real.dtypes)
    for name in ("command.csv", "path.csv"):
        assert_frame_equal(pd.read_csv(name), rows)


def test_a_copy_spells_missing_numbers_as_its_file_does():
    real = pd.DataFrame(rng().normal(size=(200, 2)).round(2), columns=["worded", "blank"]).astype(object)
    real.iloc[:80] = ["NA", ""]
    real.assign(label=["a", "b", "", "a"] * 50).to_csv("real.csv", index=False)
    sdv_tabddpm.fit("real.csv", "model.pkl", **QUICK)
    for output in ("copy.csv", "copy.parquet"):
        assert main(["sample", "model.pkl", "-o", output, "--rows", "100", "-q"]) == 0
    copy = pd.read_csv("copy.csv", dtype=str, keep_default_na=False)
    words = {name: set(cells[~cells.str.contains(r"\d")]) for name, cells in copy.items()}
    assert words == {"worded": {"NA"}, "blank": {""}, "label": {"a", "b", ""}}
    assert pd.read_parquet("copy.parquet")["worded"].dtype == float


@pytest.mark.contract
def test_a_dict_of_frames_gives_the_rows_of_its_folder():
    os.mkdir("real")
    for name in ("customers", "orders"):
        # Without the orders' dates, since a family that runs out of time ends early.
        shop_tables()[name].drop(columns=["country", "placed"], errors="ignore").to_csv(f"real/{name}.csv", index=False)
    real = {name: pd.read_csv(f"real/{name}.csv") for name in ("customers", "orders")}
    assert main(["synthesize", "real", "-o", "copy", "--scale", "2", *FLAGS]) == 0
    copy = sdv_tabddpm.synthesize(real, scale=2, **QUICK)
    assert copy["orders"]["customer_id"].isin(copy["customers"]["id"]).all()
    for name, rows in real.items():
        assert (len(copy[name]), list(copy[name].dtypes)) == (2 * len(rows), list(rows.dtypes))
        assert_frame_equal(pd.read_csv(f"copy/{name}.csv"), copy[name])


def test_headers_conditions_and_types_are_pythons_own():
    real = linked(60, 0).rename(columns={"size": 7})
    rows = sdv_tabddpm.synthesize(real, condition={7: pd.Interval(0, 9)}, type={"sign": "unknown"}, **QUICK)
    assert list(rows) == list(real)
    assert rows[7].gt(0).all()
    assert not rows["sign"].isin(real["sign"]).any()
    assert list(sdv_tabddpm.synthesize({"only": real}, **QUICK)["only"]) == list(real)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({"day": ["01/02/2022", "03/04/2022"] * 10}, {}, "Pass `day_first=True` or `day_first=False`"),
        ({"a": [1, 2]}, {"target": "a"}, "`target` is for the report. Add `report`"),
        ({"a": [1, 2]}, {"type": {"b": "id"}}, "no column 'b' for `type`"),
        ({"a": [1, 2]}, {"scale": 0}, "`scale` must be a number above 0"),
        ({"a": []}, {}, "has no rows"),
    ],
)
def test_a_refusal_names_keywords_and_no_flag(source, options, message):
    with pytest.raises(ValueError, match=message):
        sdv_tabddpm.synthesize(pd.DataFrame(source), **options)


def test_an_unknown_keyword_is_refused():
    for function, name in (sdv_tabddpm.synthesize, "sead"), (sdv_tabddpm.fit, "rows"):
        with pytest.raises(TypeError, match=name):
            function(linked(20, 0), **{name: 5})


def test_no_library_module_names_a_flag():
    sources = [path for folder in ("sdv_tabddpm", "export") for path in (ROOT / folder).rglob("*.py")]
    library = [path for path in sources if not {"cli", "_cli.py", "commands.py"} & set(path.relative_to(ROOT).parts)]
    library.remove(ROOT / "sdv_tabddpm/io/postgresql.py")  # its flags are pg_dump's
    assert len(library) > 100
    assert not [path.name for path in library if re.search(r"(?<![\w-])--[a-z]{2}", path.read_text("utf-8"))]


def check_shop(tables, real):
    assert {name: list(rows) for name, rows in tables.items()} == {
        **{name: list(rows) for name, rows in real.items()},
        ODD: ["note", "email"],
    }
    customers, lines, returns = tables["customers"], tables["lines"], tables["returns"]
    assert tables["countries"].to_numpy().tolist() == real["countries"].to_numpy().tolist()
    assert customers["id"].tolist() == list(range(1, len(customers) + 1))
    assert customers["email"].is_unique
    assert customers["email"].str.len().max() <= 24
    assert customers["country"].dropna().isin(real["countries"]["code"]).all()
    assert tables["orders"]["id"].is_unique
    assert tables["orders"]["customer_id"].isin(customers["id"]).all()
    assert lines["order_id"].isin(tables["orders"]["id"]).all()
    assert lines.groupby("order_id")["line"].agg(lambda each: sorted(each) == list(range(1, len(each) + 1))).all()
    assert len(returns.merge(lines, on=["order_id", "line"])) == len(returns.drop_duplicates(["order_id", "line"])) > 0


def test_a_databases_keys_hold_in_its_saved_model_and_its_export(request):
    real, tables = Database("sqlite", request).with_shop(), shop_tables()
    model = sdv_tabddpm.fit(f"sqlite:///{real.address}", "model.pkl", reference_table="countries", **QUICK)
    assert model.get_metadata().get_column_names("lines") == ["order_id", "line", "quantity"]
    check_shop(sample_tables(load_synthesizer("model.pkl"), 3), tables)

    copy = Database("sqlite", request, "copy")
    assert main(["sample", "model.pkl", "-o", copy.address, "--scale", "2", "--seed", "1", "-q"]) == 0
    assert (copy.catalog(), copy.count("customers")) == (real.catalog(), 120)

    assert main(["export", "model.pkl", "-o", "model.onnx", "-q"]) == 0
    sampler = Sampler("model.onnx", threads=1)
    roots = sampler.info()["block_roots"] + 40
    check_shop(drawn := sampler.sample(roots, seed=0), tables)
    check_shop(sampler.sample(80), tables)
    later = sampler.sample(50, seed=0, start=roots - 50)
    for name in ("customers", "returns"):
        assert_frame_equal(later[name], drawn[name].tail(len(later[name])).reset_index(drop=True))
    assert sampler.info()["tables"]["returns"]["foreign_keys"] == {"order_id, line": "lines"}
    assert len(sampler.to_dask(30, seed=0)["lines"].compute()) == len(sampler.sample(30, seed=0)["lines"])
    assert light(["sample", "model.onnx", "-n", "20", "-o", "folder", "-q"]) == 0
    assert len(os.listdir("folder")) == 6


def test_a_database_of_one_table_keeps_its_schema(request):
    real, copy = staff(Database("sqlite", request)), Database("sqlite", request, "copy")
    sdv_tabddpm.synthesize(real.address, copy.address, rows=200, **QUICK)
    assert (copy.catalog(), copy.count("staff")) == (real.catalog(), 200)
    assert 150 < copy.count("staff JOIN staff above ON staff.boss = above.id") == copy.count("staff WHERE boss")
    sdv_tabddpm.synthesize(real.address, real.address, output_table="fake", **QUICK)
    assert real.ask("SELECT name FROM pragma_table_info('fake') WHERE pk") == [("id",)]
    assert (real.count("fake"), real.count("staff WHERE email LIKE '%@real.org'")) == (90, 90)


def test_one_tables_keys_hold_over_calls_and_chunks(request):
    sdv_tabddpm.fit(staff(Database("sqlite", request)).address, "model.pkl", **QUICK)
    (model := load_synthesizer("model.pkl")).export_onnx("model.onnx")
    sampler = Sampler("model.onnx", threads=1)
    for parts in [sample(model, 100), sample(model, 100)], sampler.stream(200, seed=0, chunk_rows=70):
        rows = pd.concat(parts, ignore_index=True)
        assert rows["id"].tolist() == list(range(1, 201))
        assert not rows.duplicated(["shop", "day"]).any()
        assert rows["email"].is_unique
        assert rows["email"].str.len().max() <= 16
        assert (rows["boss"].dropna() < rows["id"][rows["boss"].notna()]).all()
    with pytest.raises(ValueError, match="'shop' depends on all earlier rows"):
        sampler.sample(5, seed=0, start=100)


def test_an_export_numbers_its_rows_from_any_start():
    real = pd.DataFrame({"id": np.arange(60), "size": rng().normal(size=60)})
    sdv_tabddpm.fit(real, **QUICK).export_onnx("model.onnx")
    sampler = Sampler("model.onnx", threads=1)
    assert sampler.sample(2, seed=0, start=1_000)["id"].tolist() == [1_000, 1_001]
    assert [sampler.sample(2)["id"].tolist() for _ in range(2)] == [[0, 1], [2, 3]]


@pytest.mark.contract
def test_constraints_reach_related_tables_and_a_refit_takes_the_users_own():
    real = {name: shop_tables()[name] for name in ("countries", "customers", "orders")}
    real["orders"] = real["orders"].assign(id=real["orders"]["id"].astype("int32"), net=real["orders"]["total"] - 1)
    below = Inequality("net", "total", table_name="orders")
    model = sdv_tabddpm.fit(real, constraints=[below], reference_table=["countries"], **QUICK)
    model.fit(real | {"countries": real["countries"].assign(vat=[1.0, 2.0, 3.0])})
    drawn = sample_tables(model)
    assert (drawn["orders"]["net"] <= drawn["orders"]["total"]).all()
    assert drawn["orders"].dtypes.equals(real["orders"].dtypes)
    assert drawn["countries"]["vat"].tolist() == [1, 2, 3]


def test_a_named_index_is_learned_and_comes_back_as_the_index():
    real = {name: shop_tables()[name].set_index("id") for name in ("customers", "orders")}
    real["customers"] = real["customers"].drop(columns="country")
    drawn = sdv_tabddpm.synthesize(real, **QUICK)
    for name, rows in real.items():
        assert (drawn[name].index.name, list(drawn[name])) == ("id", list(rows))
    assert drawn["orders"]["customer_id"].isin(drawn["customers"].index).all()
    assert sdv_tabddpm.synthesize(real["orders"], **QUICK).index.name == "id"


def test_a_private_model_keeps_nothing_that_a_detector_put_in_the_metadata():
    real = pd.DataFrame({"kind": ["common"] * 199 + ["one of a kind"]})
    metadata = {"columns": {"kind": {"sdtype": "categorical", "range_values": ["common", "one of a kind"]}}}
    options = {"epsilon": 5, "train_steps": 5, "layers": [16], "quiet": True}
    sdv_tabddpm.fit(real, "model.pkl", metadata=metadata, save_metadata="types.json", **options)
    for name in ("model.pkl", "types.json"):
        assert b"one of a kind" not in Path(name).read_bytes()


def test_a_tree_whose_root_is_its_own_parent_is_written_whole():
    with closing(sqlite3.connect("real.db")) as database, database:
        database.execute("CREATE TABLE staff (id INTEGER PRIMARY KEY, boss INT NOT NULL REFERENCES staff(id), pay INT)")
        database.executemany("INSERT INTO staff VALUES (?, ?, ?)", [(n, max(1, n // 3), n % 17) for n in range(1, 81)])
    sdv_tabddpm.synthesize("real.db", "copy.db", **QUICK)
    with closing(sqlite3.connect("copy.db")) as database:
        assert database.execute("SELECT COUNT(*), SUM(id = boss) FROM staff").fetchone() == (80, 1)
        assert not database.execute("PRAGMA foreign_key_check").fetchall()


def test_a_saved_model_holds_no_value_of_a_made_up_category_column():
    real = pd.DataFrame({"email": [f"real{row}@corp.com" for row in range(60)], "size": rng().normal(size=60)})
    model = sdv_tabddpm.fit(real.astype({"email": "category"}), "model.pkl", **QUICK)
    assert b"@corp.com" not in Path("model.pkl").read_bytes()
    assert sample(model, 5)["email"].dtype == "category"


KEY_TYPES = {
    "category": lambda ids: ids.astype("category"),
    "int8": lambda ids: ids.astype("int8"),
    "uuid": lambda ids: ids.map(lambda each: uuid.uuid5(uuid.NAMESPACE_DNS, str(each))),
}


@pytest.mark.parametrize("typed", KEY_TYPES.values(), ids=KEY_TYPES)
def test_keys_of_any_type_join_at_any_scale(typed):
    customers = pd.DataFrame({"customer_id": typed(pd.Series(range(1, 61))), "age": rng().integers(18, 80, 60)})
    orders = pd.DataFrame({"customer_id": typed(pd.Series(rng().integers(1, 61, 200))), "total": rng().random(200)})
    drawn = sdv_tabddpm.synthesize({2023: customers, "orders": orders}, scale=4, **QUICK)
    assert drawn["orders"]["customer_id"].isin(drawn[2023]["customer_id"]).sum() == 800


def test_uuids_periods_and_bins_reach_every_output():
    duckdb.sql("COPY (SELECT uuid() customer_id FROM range(60)) TO 'ids.parquet'")
    assert len(set(map(uuid.UUID, sdv_tabddpm.synthesize("ids.parquet", **QUICK)["customer_id"]))) == 60
    real = pd.DataFrame({"month": pd.period_range("2020-01", periods=60, freq="M")})
    real["size"] = pd.cut(rng().random(60), [0, 0.5, 1])
    for output in ("copy.parquet", "copy.sqlite"):
        sdv_tabddpm.synthesize(real, output, **QUICK)
        rows = read_table(output)
        assert set(rows["size"]) == {"(0.0, 0.5]", "(0.5, 1.0]"}
        assert rows["month"].astype(str).str.match(r"202\d-\d\d").all()


def test_a_counter_beside_a_made_up_id_is_learned(request):
    values = ", ".join(f"({order}, {line}, {order * line % 7})" for order in range(1, 101) for line in (1, 2, 3))
    script = "CREATE TABLE lines (order_id INT, line INT, size INT, PRIMARY KEY (order_id, line))"
    model = sdv_tabddpm.fit(
        Database("sqlite", request).run(f"{script}; INSERT INTO lines VALUES {values}").address, **QUICK
    )
    model.export_onnx("model.onnx")
    for rows in sample(model, 600), Sampler("model.onnx").sample(600, seed=0):
        assert rows["line"].value_counts().between(100, 300).tolist() == [True] * 3
        assert not rows.duplicated(["order_id", "line"]).any()


def test_imputed_cells_fit_the_keys_and_lengths(request):
    model = sdv_tabddpm.fit(staff(Database("sqlite", request)).address, **QUICK)
    model.export_onnx("model.onnx")
    whole = sample(model, 60)[["email", "shop", "day"]].set_axis(range(100, 160))
    gappy = whole.assign(**{name: whole[name].where(whole.index % 2 == 0) for name in ("email", "day")})
    for rows in model.impute(gappy), Sampler("model.onnx").impute(gappy, seed=0):
        assert_frame_equal(rows[::2], whole[::2])
        assert rows["email"].str.len().between(1, 16).all()
        assert rows["email"].is_unique
        assert not rows.duplicated(["shop", "day"]).any()


def test_constraints_may_be_their_json():
    real = pd.DataFrame({"low": rng().random(60), "high": 1 + rng(1).random(60)})
    above = {"class_name": "Inequality", "parameters": {"low_column_name": "low", "high_column_name": "high"}}
    [constraint] = sdv_tabddpm.fit(real, constraints=[above], **QUICK).get_constraints()
    assert isinstance(constraint, Inequality)


@pytest.mark.parametrize(
    "options", [{"drop_orphans": "no"}, {"scale": "2"}, {"type": "x=id"}, {"report": True}, {"format": "csv"}], ids=str
)
def test_a_keyword_that_cannot_be_meant_is_named(options):
    with pytest.raises((TypeError, ValueError), match=f"`{next(iter(options))}` (must be|is for)"):
        sdv_tabddpm.synthesize(linked(60, 0), **options)
