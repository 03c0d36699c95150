"""The sampler in an environment of its own, which has the newest pandas and nothing heavy."""

import os
import subprocess

import pandas as pd
import pytest
from faker.providers.person.en_US import Provider
from sdv import cag

from helpers import fit, people
from tabddpm_onnx import Sampler

PYTHON = os.environ.get("TABDDPM_LIGHT_PYTHON")
PROGRAM = """
import sys
from tabddpm_onnx import Sampler
for path in sys.argv[1:]:
    sampler = Sampler(path)
    rows = sampler.sample(600, seed=0)
    known = sampler.sample_remaining_columns(rows[["group", "day", "salary"]].head(50), seed=0)
    filled = sampler.impute(rows.head(50).assign(group=None), seed=0)
    for frame in (rows, known, filled):
        print([str(dtype) for dtype in frame.dtypes], frame.to_csv(lineterminator="\\n"))
"""

pytestmark = pytest.mark.skipif(not PYTHON, reason="set TABDDPM_LIGHT_PYTHON to a venv with only tabddpm-onnx[cpu]")


def run(*arguments, cwd):
    result = subprocess.run([PYTHON, "-W", "error", *map(str, arguments)], capture_output=True, text=True, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_it_holds_nothing_heavy(tmp_path):
    code = "from importlib.metadata import distributions; print(*(each.name.lower() for each in distributions()))"
    installed = set(run("-c", code, cwd=tmp_path).split())
    assert "tabddpm-onnx" in installed
    assert not installed & {"torch", "sdv", "rdt", "scipy", "scikit-learn", "sdv-tabddpm", "faker"}


def test_it_draws_the_same_rows_with_the_same_dtypes(tmp_path, capsys, monkeypatch):
    frame = people(300)[0]
    frame = frame.assign(
        id=frame["id"].astype(str),
        day=frame["born"].dt.strftime("%d.%m.%Y"),
        zoned=frame["born"].dt.tz_localize("Asia/Tokyo").dt.as_unit("s"),
        kind=pd.Categorical(frame["group"].str.upper()),
        text=frame["group"].where(frame["employed"]).astype("string[python]"),
        children=frame["children"].where(frame["employed"]).astype("Int16"),
        name=list(map(" ".join, zip(Provider.first_names, list(Provider.last_names)[:300], strict=False))),
        street=[f"{number} Main Street" for number in range(300)],
        note=[f"Order {number} has not come yet." for number in range(300)],
    )
    frame["email"] = frame["name"].str.lower().str.replace(" ", ".") + "@example.com"
    sdtypes = {"id": "id", "day": {"sdtype": "datetime", "datetime_format": "%d.%m.%Y"}}
    sdtypes |= {"name": "name", "email": "email", "street": "street_address", "note": "sentence"}
    paths = [tmp_path / "free.onnx", tmp_path / "bound.onnx"]
    fit(frame, sdtypes, key="id").export_onnx(paths[0], optimize="speed")
    constraints = [cag.Inequality("weight", "height"), cag.FixedCombinations(["group", "kind"])]
    fit(frame, sdtypes, key="id", constraints=constraints).export_onnx(paths[1])
    assert Sampler(paths[1]).sample(600, seed=0).dtypes.equals(frame.dtypes)

    monkeypatch.setattr("sys.argv", ["", *map(str, paths)])
    exec(PROGRAM, {})
    assert run("-c", PROGRAM, *paths, cwd=tmp_path).splitlines() == capsys.readouterr().out.splitlines()
