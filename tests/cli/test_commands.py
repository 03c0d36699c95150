"""Both commands."""

import csv
import io
import json
import math
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from helpers import linked, metadata_for, people, run_python, shuffled
from sdv_tabddpm import evaluation
from sdv_tabddpm.cli import main as full
from sdv_tabddpm.evaluation import methods
from sdv_tabddpm.model.fitting import time_left
from sdv_tabddpm.table.columns import Declared
from sdv_tabddpm.table.preparation import prepare
from tabddpm_onnx._cli import main as light
from tabddpm_onnx.core.drawing.condition_text import read_conditions
from tabddpm_onnx.core.io import progress
from tabddpm_onnx.core.io.output import write_rows

QUICK = ["--train-steps", "5", "--layers", "16", "--seed", "0", "-q"]


@pytest.fixture
def real(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = people(120)[0].assign(zip=["01234", "00501"] * 60, note=["=1+1", "-", "fine"] * 40)
    frame.to_csv("real.csv", index=False, sep=";")
    return frame


def test_synthesize_prints_what_it_detected_and_escapes_formulas(real, capsys):
    assert full(["synthesize", "real.csv", "-o", "out.csv", "--save-metadata", "meta.json", *QUICK]) == 0
    said = capsys.readouterr().err
    assert all(word in said for word in ("height", "numerical", "primary key", "apostrophe"))
    rows = pd.read_csv("out.csv", dtype=str, sep=";")
    assert rows.shape == real.shape
    assert set(rows["note"]) == {"'=1+1", "-", "fine"}
    assert rows["born"].str.fullmatch(r"\d{4}-\d\d-\d\d").all()

    with open("meta.json") as file:
        metadata = json.load(file)
    metadata["tables"]["table"]["columns"]["zip"] = {"sdtype": "categorical"}
    with open("meta.json", "w") as file:
        json.dump(metadata, file)
    assert (
        full(["synthesize", "real.csv", "-o", "out.csv", "--metadata", "meta.json", "--raw", "--rows", "50", *QUICK])
        == 0
    )
    rows = pd.read_csv("out.csv", dtype=str, sep=";")
    assert (len(rows), set(rows["zip"]), set(rows["note"])) == (50, {"01234", "00501"}, {"=1+1", "-", "fine"})


def test_fit_sample_export_and_sample_again(real, capsys):
    real.to_parquet("real.parquet")
    assert full(["fit", "real.parquet", "-o", "model.pkl", *QUICK]) == 0
    for name, seed in [("a", "1"), ("b", "1"), ("c", "2")]:
        assert full(["sample", "model.pkl", "-n", "30", "-o", f"{name}.parquet", "--seed", seed]) == 0
    a, b, c = (pd.read_parquet(f"{name}.parquet") for name in "abc")
    assert a.dtypes.equals(real.dtypes)
    assert (a.equals(b), a.equals(c)) == (True, False)
    assert full(["export", "model.pkl", "-o", "model.onnx"]) == 0
    assert light(["sample", "model.onnx", "-n", "30", "-o", "d.parquet"]) == 0
    assert pd.read_parquet("d.parquet").dtypes.equals(real.dtypes)
    capsys.readouterr()
    assert light(["info", "model.onnx"]) == 0
    assert list(json.loads(capsys.readouterr().out)["columns"]) == list(real)


def test_the_light_command_writes_the_samplers_rows(trained, tmp_path, capfd):
    conditions = {"employed": True, "children": 2}
    arguments = [
        "sample",
        str(trained.path),
        "--seed",
        "3",
        "--condition",
        "employed=True",
        "--condition",
        "children=2",
    ]
    assert light([*arguments, "-n", "17000", "-o", str(tmp_path / "rows.parquet")]) == 0  # two chunks
    expected = trained.sampler.sample(17000, seed=3, conditions=conditions)
    assert_frame_equal(pd.read_parquet(tmp_path / "rows.parquet"), expected)
    assert light([*arguments, "-n", "5", "--start", "10", "-o", "-"]) == 0
    written = pd.read_csv(io.StringIO(capfd.readouterr().out), parse_dates=["born"])
    assert_frame_equal(written, expected[10:15].reset_index(drop=True))


@pytest.mark.parametrize(
    ("command", "arguments", "cause"),
    [
        (full, "synthesize missing.csv -o out.csv", "missing.csv: No such file"),
        (full, "synthesize real.csv -o real.csv", "also uses that file"),
        (full, "synthesize real.csv -o out.ods", "--format"),
        (full, "synthesize real.csv -o nowhere/out.csv", "folder is missing"),
        (full, "fit real.csv -o model.pkl --metadata real.csv", "real.csv is not valid JSON"),
        (full, "sample real.csv -n 1 -o out.csv", "Cannot load real.csv"),
        (light, "sample real.csv -n 1 -o out.csv", "real.csv: it is not a TabDDPM export"),
        (light, "info missing.onnx", "missing.onnx: No such file"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(real, tmp_path, capsys, command, arguments, cause):
    assert command(arguments.split()) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["real.csv"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_file(trained, tmp_path, stop):
    code = "from signal import *; signal(2, default_int_handler); from tabddpm_onnx._cli import main; exit(main())"
    arguments = ["sample", trained.path, "-n", "10000000", "-o", tmp_path / "rows.csv"]
    with subprocess.Popen([sys.executable, "-c", code, *arguments], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(path.stat().st_size for path in tmp_path.iterdir()):
            time.sleep(0.05)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + stop
    assert not list(tmp_path.iterdir())


def written(frame, path, **options):
    write_rows([frame], str(path), "csv", **{"raw": False} | options)
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_only_formulas_are_escaped(dtype, tmp_path):
    formulas = ["=A1", "+SUM(1)", "-1+2", "@cmd", "\t=1", " -x", "-A$1", "-$5+A1", "-5|calc!A0", "-SUM (1)"]
    plain = ["-", "--", "+", "-5", "+1.5", "-3%", "a=b", "", "-$5.00", "-1.234,50\xa0€", "-R$ 5,00", "-5.00 EUR"]
    frame = pd.DataFrame({"=name": pd.Series(formulas + plain, dtype=dtype), "'=name": -1})
    header, *rows = written(frame, tmp_path / "out.csv")
    assert header == ["'=name", "'=name"]
    assert rows == [[cell, "-1"] for cell in ["'" + cell for cell in formulas] + plain]


AWKWARD = st.text(st.sampled_from('a1 ,;"\t\r\n\ufeff\x0b\x85\u2028é名=\\'), max_size=4)


@settings(max_examples=60)
@given(names=st.lists(AWKWARD.filter(bool), min_size=1, max_size=2, unique=True), cells=st.lists(AWKWARD, min_size=1))
def test_csv_reads_back_cell_for_cell(tmp_path_factory, names, cells):
    path, frame = tmp_path_factory.getbasetemp() / "cells.csv", pd.DataFrame(dict.fromkeys(names, cells))
    assert written(frame, path, raw=True) == [names, *frame.to_numpy().tolist()]
    assert_frame_equal(pd.read_csv(path, dtype=str, na_filter=False), frame)


def test_csv_keeps_lone_nulls_and_tells_one_from_true(tmp_path):
    rows = written(pd.DataFrame({"a": [None, 1, True, 1.5]}), tmp_path / "out.csv")
    assert rows == [["a"], [""], ["1"], ["True"], ["1.5"]]


def test_names_survive_a_cp1252_pipe(real, monkeypatch):
    real[["height"]].rename(columns={"height": "身長😀"}).to_csv("real.csv", index=False)
    pipes = [io.TextIOWrapper(io.BytesIO(), "cp1252", errors) for errors in ("strict", "backslashreplace")]
    monkeypatch.setattr(sys, "stdout", pipes[0])
    monkeypatch.setattr(sys, "stderr", pipes[1])
    assert full(["fit", "real.csv", "-o", "model.pkl", *QUICK]) == 0
    assert full(["export", "model.pkl", "-o", "model.onnx", "-q"]) == 0
    assert light(["info", "model.onnx"]) == 0
    pipes[0].seek(0)
    assert list(json.load(pipes[0])["columns"]) == ["身長😀"]


def test_help_and_bad_arguments_load_no_large_library():
    code = (
        "import contextlib, sys; from sdv_tabddpm.cli import main; from tabddpm_onnx._cli import main as light\n"
        "for command, arguments in (main, 'synthesize --help'), (main, 'fit -n x'), (light, 'sample --help'):\n"
        "    with contextlib.suppress(SystemExit): command(arguments.split())\n"
        "assert not {'pandas', 'numpy', 'onnxruntime'} & set(sys.modules)\n"
        "for arguments in 'synthesize missing.csv -o a.csv', 'fit a -o b --epochs 0', 'sample missing.pkl -n 1 -o -':\n"
        "    assert main(arguments.split()) == 1\n"
        "assert not {'sdv', 'torch'} & set(sys.modules)"
    )
    run_python(code)


@pytest.mark.contract
def test_constraints_conditions_and_types(real, capsys):
    real.assign(top=real["height"] + 1).to_csv("real.csv", index=False)
    parameters = {"low_column_name": "height", "high_column_name": "top", "table_name": "elsewhere"}
    Path("rules.json").write_text(json.dumps([{"class_name": "Inequality", "parameters": parameters}]))
    flags = ["--constraints", "rules.json", "--type", "group=unknown", "--condition", "note==1+1", "--raw"]
    assert full(["synthesize", "real.csv", "-o", "out.csv", *flags, "--condition", "children=2", *QUICK]) == 0
    rows = pd.read_csv("out.csv")
    assert (rows["height"] <= rows["top"]).all()
    assert (set(rows["note"]), set(rows["children"])) == ({"=1+1"}, {2})
    assert not rows["group"].isin(real["group"]).any()
    Path("rules.json").write_text(json.dumps([{"class_name": "os.system", "parameters": {}}]))
    assert full(["fit", "real.csv", "-o", "model.pkl", "--constraints", "rules.json", *QUICK]) == 1
    assert "rules.json has the constraint 'os.system'" in capsys.readouterr().err


def test_conditions_are_values_ranges_or_choices():
    rows = {"age": [1.5, 70], "job": ["a|b", "1..2"], "kids": [0, 2], "day": ["31.01.2024", None], "age=x": [1, 2]}
    kinds = {"age": "number", "job": "category", "kids": "category", "day": "date", "age=x": "number"}
    declared = {name: Declared(kind) for name, kind in kinds.items()}
    columns = prepare(pd.DataFrame(rows), declared).columns

    def read(*texts):
        [value] = read_conditions(texts, columns).values()
        return value

    assert read("age=30..40") == pd.Interval(30, 40, "both")
    assert read("age=-1.5..") == pd.Interval(-1.5, math.inf, "both")
    assert read("kids=..1") == pd.Interval(-math.inf, 1, "both")
    assert read("day=01.02.2024..2024-03-01") == pd.Interval(*pd.to_datetime(["2024-02-01", "2024-03-01"]), "both")
    assert pd.Timestamp("2200-01-01") in read("day=2024-03-01..")
    assert (read("job=a|b"), read("job=1..2"), read("day="), read("age=x=2")) == ("a|b", "1..2", None, 2)
    assert read("job=a|b", "job=1..2") == {"a|b", "1..2"}
    assert read("kids=0|2") == {0, 2}
    for texts in [("age=40..30",), ("age=..",), ("age=1...2",), ("age=x",), ("age=1..2", "age=5"), ("day=soon",)]:
        with pytest.raises(ValueError, match=r"Column '(age|day)'"):
            read(*texts)


def test_a_report_holds_rows_out_and_a_poor_verdict_can_fail(real, capsys):
    real[["height", "weight"]].to_csv("real.csv", index=False)
    command = ["synthesize", "real.csv", "-o", "out.csv", "--report", "page.html", "--no-find-rules", *QUICK]
    assert full([*command, "--fail-on-poor"]) == 3
    said = capsys.readouterr().err
    assert "Check 'weight' and 'height'" in said
    assert "Holding out 24 of 120 rows" in said
    assert "cannot be known" not in said
    assert len(pd.read_csv("out.csv")) == 120


def test_a_refusal_leaves_metadata_to_edit_and_names_the_flag(real, capsys):
    pd.DataFrame({"day": ["01/02/2022", "03/04/2022"] * 10}).to_csv("real.csv", index=False)
    command = ["synthesize", "real.csv", "-o", "out.csv", "--save-metadata", "meta.json", *QUICK]
    assert full(command) == 1
    assert "--day-first or --month-first" in capsys.readouterr().err
    assert "%m/%d/%Y" in Path("meta.json").read_text()
    assert full([*command, "--day-first"]) == 0
    assert "%d/%m/%Y" in Path("meta.json").read_text()


def test_tune_says_each_warning_once(monkeypatch):
    def fitted(method, settings, rows, metadata):
        with warnings.catch_warnings():  # as libraries do, which makes Python forget what it has shown
            warnings.warn("SDV's advice", stacklevel=1)
        return shuffled(rows)

    monkeypatch.setattr(methods, "fitted", fitted)
    monkeypatch.setattr(methods, "drawn", lambda rows, _: rows)
    real, quick = linked(60, 0), {"samples": 1, "catboost_settings": {"iterations": 2}}
    with pytest.warns(UserWarning, match="advice") as said:
        evaluation.tune(real, metadata_for(real), target="sign", trials=3, **quick)
    assert sum("advice" in str(each.message) for each in said) == 1


def test_slow_work_is_named_in_a_log_and_quick_work_is_not(monkeypatch, capsys):
    with progress.stage("Quick", shown=True):
        pass
    monkeypatch.setattr(progress, "TICK_SECONDS", 0.01)
    with progress.stage("Slow", shown=True):
        time.sleep(0.3)
    assert capsys.readouterr().err == "Slow...\n"


def test_spelled_values_come_back_in_their_spelling(real, capsys):
    steps = range(60)
    columns = {
        "amount": ["#DIV/0!" if step == 7 else f"{'-' * (step % 2)}${37.5 * step + 1:,.2f}" for step in steps],
        "stock": [f"{1 + step}.{100 + 7 * step}" for step in steps],
        "day": ["TBD" if step == 5 else "N/A" if step % 9 == 0 else f"{13 + step % 15}.01.24" for step in steps],
    }
    pd.DataFrame(columns)[["stock", "day"]].to_csv("unclear.csv", index=False, sep=";")
    assert full(["synthesize", "unclear.csv", "-o", "out.csv", *QUICK]) == 1
    assert "--decimal" in capsys.readouterr().err
    pd.DataFrame(columns).to_csv("real.csv", index=False, sep=";")
    assert full(["fit", "real.csv", "-o", "model.pkl", "--decimal", ",", *QUICK]) == 0
    assert full(["sample", "model.pkl", "-n", "50", "-o", "out.csv", "--condition", "stock=2100"]) == 0
    rows = pd.read_csv("out.csv", dtype=str, sep=";")
    assert rows["amount"].dropna().str.fullmatch(r"-?\$[\d,]+\.\d\d").all()
    assert rows["day"].dropna().str.fullmatch(r"\d\d\.01\.24|TBD").all()
    assert set(rows["stock"]) == {"2.100"}


def test_the_time_left_counts_what_follows_training_and_promises_no_ceiling():
    assert time_left(1, 0.5, 0.1, may_stop_early=False) == "estimating the time"
    assert time_left(150, 0.25, 0, may_stop_early=True) == "about 07:30 left, or less"
    assert time_left(600, 1.0, 0.125, may_stop_early=False) == "about 01:15 left"


def test_a_report_may_be_the_first_to_load_sdv():
    code = "import sdv_tabddpm.evaluation.coding\n"
    run_python(code + "from sdv.single_table import TabDDPMSynthesizer")
