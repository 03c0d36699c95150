"""What is written reads back, and takes nothing else with it."""

import datetime
import os
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from helpers import read_table
from sdv_tabddpm.io.writing import Writing
from sdv_tabddpm.schema.dataset import Schema

ROWS = pd.DataFrame({"kind": ["a", "b"], "n": [1, 2]})


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(output, rows=ROWS, **options):
    Writing(output, **options).write(Schema.of({"table": rows}, "synthetic"), [{"table": rows}])


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("sheets", [["Budget"], ["synthetic", "Budget"]])
@pytest.mark.parametrize(
    ("output", "options"),
    [("synthetic.xlsx", {}), ("synthetic.xlsx", {"format": "csv"}), ("./", {"format": "xlsx", "replace": True})],
)
def test_other_sheets_are_never_lost(sheets, output, options):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name in sheets:
        book.create_sheet(name).append(["kept"])
    book.save("synthetic.xlsx")
    before, writing = contents(), Writing(output, **options)
    for attempt in lambda: writing.check(Schema.of({"table": ROWS}, "synthetic"), 2), lambda: write(output, **options):
        with pytest.raises(ValueError, match=r"'Budget' would be lost\. Name another file"):
            attempt()
    assert contents() == before


def test_a_workbook_of_the_one_sheet_is_replaced():
    write("out.xlsx")
    write("out.xlsx", ROWS.assign(n=[3, 4]))
    assert read_table("out.xlsx")["n"].tolist() == [3, 4]


def test_escaped_text_reads_back_as_it_was():
    rows = pd.DataFrame({"@at": ["=1+1", "'-5", "'tis", "+49 (30) x", "-"], "+/-": list("abcde")})
    write("out.csv", rows)
    assert Path("out.csv").read_text().splitlines()[:4] == ["'@at,'+/-", "'=1+1,a", "'-5,b", "'tis,c"]
    for is_strict in False, True:
        assert read_table("out.csv", is_strict=is_strict).to_dict("list") == rows.to_dict("list")


def test_times_durations_and_decimals_keep_their_values():
    worked = pd.to_timedelta(["26:03:00", "00:00:10.5", "-01:30:00"])
    exact = [Decimal("12.50"), Decimal("0.1234567890123456789"), Decimal(10**18 + 1)]
    rows = pd.DataFrame({"worked": worked, "at": datetime.time(9, 30), "exact": exact})
    write("out.csv", rows)
    assert Path("out.csv").read_text().split()[1:] == [
        "26:03:00,09:30:00,12.50",
        "00:00:10.5,09:30:00,0.1234567890123456789",
        "-01:30:00,09:30:00,1000000000000000001",
    ]
    write("out.xlsx", rows)
    assert list(openpyxl.load_workbook("out.xlsx").active.iter_cols(min_row=2, values_only=True)) == [
        (*worked[:2], "-01:30:00"),
        (datetime.time(9, 30),) * 3,
        (12.5, *map(str, exact[1:])),
    ]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
@pytest.mark.parametrize("is_new", [True, False])
def test_a_folder_is_replaced_whole_or_not_at_all(monkeypatch, failure, is_new):
    tables, rename = {"a": ROWS, "b": ROWS}, os.replace
    if not is_new:
        Writing("out/").write(Schema.of({"a": ROWS[:1], "c": ROWS}), [{"a": ROWS[:1], "c": ROWS}])
        os.chmod("out/a.csv", 0o600)
    before = contents()
    for failing in range(20):
        calls = iter(range(100))

        def rename_or_fail(source, target, calls=calls, failing=failing):
            if next(calls) == failing:
                raise failure
            rename(source, target)

        monkeypatch.setattr(os, "replace", rename_or_fail)
        monkeypatch.setattr(Path, "replace", lambda source, target: os.replace(source, target))
        try:
            Writing("out/", replace=True).write(Schema.of(tables), [tables])
            break
        except type(failure):
            assert contents() == before
    assert failing >= 3
    assert set(os.listdir("out")) - {"c.csv"} == {"a.csv", "b.csv", "metadata.json"}
    assert is_new or os.name != "posix" or os.stat("out/a.csv").st_mode & 0o777 == 0o600


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_terminated_program_leaves_no_file():
    program = """
import signal
from tabddpm_onnx.core.io.files import making_folder, replacing_all
with making_folder("out"), replacing_all(["out/a.csv", "b.csv"]):
    signal.raise_signal(signal.SIGTERM)
"""
    assert (subprocess.run([sys.executable, "-c", program]).returncode, os.listdir()) == (-signal.SIGTERM, [])


def test_parquet_takes_later_rows_that_the_first_did_not_foresee():
    first = pd.DataFrame({"price": [Decimal("1.5")] * 2, "late": None, "mixed": [1, "many"]})
    later = pd.DataFrame({"price": [Decimal("1000.5")], "late": [7], "mixed": [2]})
    Writing("out.parquet").write(Schema.of({"table": first}, "synthetic"), [{"table": first}, {"table": later}])
    assert pd.read_parquet("out.parquet").iloc[-1].tolist() == [Decimal("1000.5"), "7", "2"]
