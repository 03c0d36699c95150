"""Workbooks and databases, in and out."""

import datetime
import os
import sqlite3
from contextlib import closing
from decimal import Decimal
from itertools import chain
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from helpers import read_table as read
from sdv_tabddpm.cli import main
from sdv_tabddpm.io.writing import Writing
from sdv_tabddpm.schema.dataset import Schema
from servers import PASSWORD, mariadb, on_one_worker, postgres  # noqa: F401
from shop_databases import ENGINES, Database

QUICK = ["--train-steps", "5", "--layers", "16", "--seed", "0", "-q"]
HOSTILE = 'x"; DROP TABLE kept; -- %s :a {0}'
ROWS = pd.DataFrame(
    {
        "count": pd.array([1, None, 3, 2**40], "Int64"),
        "price": [1.5, 0.25, None, -2.0],
        HOSTILE: ["=1+1", "007", "it's", "<r>é</r>"],
        "late": [None, None, "a", "b"],
    }
)
SHEETS = Path(__file__).parent / "workbooks"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=ENGINES)
def database(request):
    return Database(request.param, request).address


def write(address, frames, name=None, **options):
    frames = iter(frames)
    first, writing = next(frames), Writing(address, output_table=name, **options)
    schema = Schema.of({"table": first}, "synthetic")
    writing.check(schema, 1)
    writing.write(schema, ({"table": each} for each in chain([first], frames)))


def failing():
    yield ROWS[:1]
    raise OSError("The rows ran out.")


def test_a_table_comes_back_and_is_replaced_only_when_asked_and_whole(database):
    write(database, [ROWS[:2], ROWS[2:]], "kept")
    assert_frame_equal(read(database), ROWS)
    write(database, [ROWS], HOSTILE)
    for name, cause in ("kept", "Pass `replace=True`"), ("KEPT", "its 'kept' is in the way"):
        with pytest.raises(ValueError, match=cause):
            write(database, [ROWS[:1]], name)
    for name in ("kept", "new"):
        with pytest.raises(OSError, match="ran out"):
            write(database, failing(), name, replace=True)
    assert_frame_equal(read(database, table="kept"), ROWS)
    with pytest.raises(ValueError, match="no table 'new'"):
        read(database, table="new")
    write(database, [ROWS[:1]], HOSTILE, replace=True)
    assert len(read(database, table=HOSTILE)) == 1


@pytest.mark.parametrize("name", ["new.sqlite", "new.duckdb", "new.xlsx"])
def test_a_failed_write_leaves_no_file(name):
    with pytest.raises(OSError, match="ran out"):
        write(name, failing())
    assert not os.listdir()


def test_a_database_gets_a_synthetic_table_beside_the_real_one(database, capsys):
    days = pd.date_range("2021-01-13", periods=40)
    real = pd.DataFrame({"day": days.date, "at": days + pd.Timedelta("9h"), "paid": [True, False] * 20})
    write(database, [real.assign(price=[Decimal(cents) / 4 for cents in range(40)])], "orders")
    before = read(database)
    for flags in [], ["--replace"], ["--output-table", "ORDERS", "--replace"]:
        assert main(["synthesize", database, "-o", database, *flags, *QUICK]) == 1
    assert main(["synthesize", database, "-o", database, "--output-table", "copy", *QUICK]) == 0
    assert_frame_equal(read(database, table="orders"), before)
    copy = read(database, table="copy")
    assert copy.shape == before.shape
    assert copy.iloc[0].map(type).equals(before.iloc[0].map(type))
    assert PASSWORD not in capsys.readouterr().err


@on_one_worker
def test_a_password_reaches_no_message(postgres, capsys):  # noqa: F811
    ROWS.to_csv("real.csv", index=False)
    server = postgres.split("@")[1]
    for arguments in [
        f"synthesize {postgres} --table none -o out.csv",
        f"synthesize real.csv -o {postgres.replace('ann', 'bob')}",
        f"synthesize postgresql+psycopg://ann@{server}?password={PASSWORD}x -o out.csv",
        f"synthesize postgresql+psycopg://ann:at@{PASSWORD}@{server} -o out.csv",
        f"synthesize nodriver://ann:{PASSWORD}@{server} -o out.csv",
        f"fit real.csv -o {postgres}",
        f"sample {postgres} -n 1 -o out.csv",
    ]:
        assert main(arguments.split()) == 1
    with pytest.raises(SystemExit):
        main(["fit", "real.csv", postgres, "-o", "model.pkl"])
    said = capsys.readouterr().err
    assert "ann:***@" in said
    assert PASSWORD not in said


def test_sqlite_is_known_by_its_content_and_never_made_by_reading():
    with closing(sqlite3.connect("shop.data")) as connection, connection:
        connection.executescript("CREATE TABLE t (day DATE); INSERT INTO t VALUES ('31.01.2024')")
    assert read("shop.data").equals(read("sqlite:///shop.data"))
    with pytest.raises(FileNotFoundError):
        read("sqlite:///missing.db")
    assert os.listdir() == ["shop.data"]


def test_a_workbook_keeps_text_as_text():
    rows = ROWS.assign(day=pd.to_datetime(["2024-01-31", None, "2024-02-01 09:30", "2024-02-02"], format="ISO8601"))
    write("out.xlsx", [rows[:2], rows[2:]], "a/b")
    assert_frame_equal(read("out.xlsx"), rows.astype({"day": "datetime64[us]"}))
    cells = [row[2] for row in openpyxl.load_workbook("out.xlsx")["a b"].iter_rows()]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in [HOSTILE, *ROWS[HOSTILE]]]


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_sheet_is_found_below_its_title_and_above_its_total(suffix):
    with pytest.raises(ValueError, match=r"2 sheets\. Pass `sheet` with one of 'Orders', 'Notes'"):
        read(SHEETS / f"orders.{suffix}")
    expected = {
        "zip": ["01234", "99999", "00501"],
        "count": [1, 2, 3],
        "price": [1.5, None, 0.25],
        "day": pd.Series([datetime.date(2024, 1, day) for day in (29, 30, 31)], dtype="datetime64[us]"),
    }
    assert_frame_equal(read(SHEETS / f"orders.{suffix}", sheet="orders"), pd.DataFrame(expected))


def test_a_damaged_workbook_is_called_one():
    Path("cut.xlsx").write_bytes((SHEETS / "orders.xlsx").read_bytes()[:500])
    with pytest.raises(ValueError, match=r"cut\.xlsx: it is a damaged or encrypted workbook"):
        read("cut.xlsx")
