"""A null in a Parquet file changes no other cell."""

from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import sdv_tabddpm
from helpers import read_table
from sdv_tabddpm.cli import main

QUICK = {"train_steps": 2, "layers": [8], "seed": 0, "quiet": True, "find_rules": False}
LONG = 1234567890123456789


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), path)


def cells(rows):
    return {name: [None if pd.isna(cell) else cell for cell in each.tolist()] for name, each in rows.items()}


@pytest.mark.parametrize("is_strict", [False, True])
def test_parts_are_read_exactly_with_all_their_columns(is_strict):
    save("t/zip=01234/year=2023/0.parquet", id=[LONG], big=pa.array([2**64 - 1], pa.uint64()), paid=[None])
    save("t/zip=99999/year=2024/0.parquet", id=[None], big=[None], paid=[True], late=["x"])
    assert cells(read_table("t", is_strict=is_strict)) == {
        "id": [LONG, None],
        "big": [2**64 - 1, None],
        "paid": [None, True],
        "late": [None, "x"],
        "zip": ["01234", 99999 if is_strict else "99999"],
        "year": [2023, 2024],
    }


@pytest.mark.parametrize("is_strict", [False, True])
@pytest.mark.parametrize("index", [pd.RangeIndex(1, 3), pd.Index([LONG, None], dtype="Int64"), pd.Index(["a", "b"])])
def test_a_named_index_is_a_column(index, is_strict):
    rows = pd.DataFrame({"x": [1.5, 2.5]}, index)
    rows.to_parquet("unnamed.parquet")
    assert list(read_table("unnamed.parquet", is_strict=is_strict)) == ["x"]
    rows.rename_axis("id").to_parquet("named.parquet")
    assert cells(read_table("named.parquet", is_strict=is_strict)) == cells(rows.rename_axis("id").reset_index())


def test_what_pandas_partitioned_comes_back():
    rows = pd.DataFrame({"x": [1.5, 2.5], "year": pd.array([2023, 2024], "Int64"), "land": ["a", "b"]})
    rows.to_parquet("t", partition_cols=["year", "land"])
    assert cells(read_table("t")) == cells(rows)


def test_a_far_timestamp_fails_no_other_row():
    save("in.parquet", at=pa.array([2**60, 0], pa.timestamp("us")))
    assert read_table("in.parquet", is_strict=True)["at"][1] == pd.Timestamp(0)


def test_long_keys_with_a_null_still_join():
    ids = [LONG + 3 * n for n in range(40)]
    save("in/customers.parquet", customer_id=ids, age=[20 + n for n in range(40)])
    save("in/orders.parquet", customer_id=[*ids * 3, *[None] * 20], price=[n / 4 for n in range(140)])
    sdv_tabddpm.synthesize("in", "out/", **QUICK)
    parents, children = (parquet.read_table(f"out/{name}.parquet")["customer_id"] for name in ("customers", "orders"))
    assert parents.type == children.type == pa.int64()
    assert {None} < set(children.to_pylist()) <= {*parents.to_pylist(), None}


@pytest.mark.parametrize("private", [{}, {"epsilon": 10}])
def test_long_codes_are_written_exactly(private):
    codes = {"shop": [LONG, LONG + 1, None], "big": [2**64 - 1, 2**64 - 2, None], "exact": [LONG + 2, LONG + 3, None]}
    save(
        "in.parquet",
        shop=codes["shop"] * 200,
        big=pa.array(codes["big"] * 200, pa.uint64()),
        exact=[code and Decimal(code) for code in codes["exact"]] * 200,
    )
    sdv_tabddpm.fit("in.parquet", "model.pkl", type=dict.fromkeys(codes, "categorical"), **QUICK, **private)
    for output in "out.csv", "out.xlsx", "out.parquet":
        assert main(["sample", "model.pkl", "-n", "200", "-o", output, "-q"]) == 0
        written = cells(read_table(output, is_strict=True))
        assert {name: {code and int(code) for code in each} for name, each in written.items()} == {
            name: set(each) for name, each in codes.items()
        }
