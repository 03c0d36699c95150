"""The example plugin, installed and found through its entry points."""

import inspect
import os
import subprocess
import sys

import pandas as pd
import pytest
from sdv.utils import load_synthesizer

import sdv_tabddpm
import tabddpm_onnx
from helpers import ROOT, fit, people, run_python

FIT = """
import logging; logging.basicConfig(stream=sys.stdout); logging.getLogger("tabddpm_example").setLevel("INFO")
from helpers import *
from tabddpm_example.components import SquareRoot, SumAtMost
frame = people(300)[0][["group", "height", "weight"]].query("height + weight <= 235")
constraints = [SumAtMost(["height", "weight"], 235)]
synthesizer = fit(frame, transformers={"height": SquareRoot()}, constraints=constraints, denoiser="one-layer")
sample(synthesizer, 500).to_csv("synthesizer.csv")
synthesizer.export_onnx("model.onnx")
tickets = frame.assign(ticket=[f"Order {number} has not come yet." for number in frame.index])
fit(tickets, {"ticket": "sentence"}).export_onnx("tickets.onnx")
fit(frame, denoiser="one-layer").save("model.pkl")
sdv_tabddpm = sys.modules["sdv_tabddpm"]; sdv_tabddpm.plugin_manager().unregister(name="example")
try: fit(frame, constraints=[SumAtMost(["height", "weight"], 235)]).export_onnx("refused.onnx")
except ValueError as error: print(error)
"""
SAMPLE = """
from tabddpm_onnx import Sampler
Sampler("model.onnx").sample(500, seed=0).to_csv("export.csv")
assert (Sampler("model.onnx").sample(5, conditions={"height": 150.0})["height"] == 150).all()
tickets = Sampler("tickets.onnx").sample(50, seed=0)
assert (tickets["ticket"].str[:9] == "[" + tickets["group"] + "] Order").all()
assert "torch" not in sys.modules
"""


def test_the_example_plugin_end_to_end(tmp_path):
    install = ["install", "-q", "--no-deps", "--no-index", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, ROOT / "examples/plugin"], check=True)
    installed = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    said = run_python(FIT, **installed)
    assert "step 5: loss" in said
    assert "Cannot export the constraint SumAtMost" in said
    run_python(SAMPLE, **installed)
    for name in ("synthesizer.csv", "export.csv"):
        rows = pd.read_csv(tmp_path / name)
        assert len(rows) == 500
        assert (rows["height"] + rows["weight"] <= 235).all()
        assert rows["height"].median() == pytest.approx(153, abs=4)
        assert rows["height"].nunique() > 50

    with pytest.raises(ImportError, match=r"model\.onnx.*'tabddpm-example-plugin'"):
        tabddpm_onnx.Sampler(tmp_path / "model.onnx")
    with pytest.raises(ValueError, match="'one-layer'"):
        load_synthesizer(tmp_path / "model.pkl")


def test_an_unknown_denoiser_is_named():
    with pytest.raises(ValueError, match="'nothing'"):
        fit(people(50)[0], denoiser="nothing")


@pytest.mark.parametrize("package", [sdv_tabddpm, tabddpm_onnx])
def test_every_hook_is_documented_and_in_the_example(package):
    manual = (ROOT / "docs/plugins.md").read_text()
    example = "".join(path.read_text() for path in (ROOT / "examples/plugin").rglob("*.py"))
    for name, hook in inspect.getmembers(package.plugin_manager().hook, lambda member: hasattr(member, "spec")):
        assert f"{name}({', '.join(hook.spec.argnames)})" in manual
        assert f"def {name}(" in example
