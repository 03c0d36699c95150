"""Both commands."""

import io
import json
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from helpers import people
from sdv_tabddpm.cli import main as full
from tabddpm_onnx._cli import main as light
from tabddpm_onnx.core.output import escape_formulas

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
    rows = pd.read_csv("out.csv", dtype=str)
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
    rows = pd.read_csv("out.csv", dtype=str)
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
        (full, "synthesize real.csv -o out.xlsx", "--format"),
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


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_only_formulas_are_escaped(dtype):
    formulas = ["=A1", "+SUM(1)", "-1+2", "@cmd", "\t=1", " -x"]
    plain = ["-", "--", "+", "-5", "+1.5", "-3%", "a=b", ""]
    escaped, count = escape_formulas(pd.DataFrame({"=name": pd.Series(formulas + plain, dtype=dtype), "n": -1}))
    assert escaped["'=name"].tolist() == ["'" + cell for cell in formulas] + plain
    assert count == 7
