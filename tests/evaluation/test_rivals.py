"""Rivals that plug into the benchmark, and what the benchmark keeps."""

import json
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest
import torch

import sdv_tabddpm
from helpers import ROOT, linked
from sdv_tabddpm.cli import main

REAL = linked(200, 0)
SHUFFLING = ROOT / "examples/plugin/tabddpm_example/shuffling.py"
WITNESS = """
import subprocess, sys, types, torch

def fit(rows, columns, target, seconds, flavour):
    print("training")
    subprocess.run([sys.executable, "-c", "import time\\nwhile time.process_time() < 0.3: pass"], check=True)
    notes = {"prefix": sys.prefix, "denormal": (torch.tensor(1e-30) * 1e-10).item(), "rows": len(rows)}
    notes |= {"given": [columns[target]["sdtype"], seconds, flavour]}
    return types.SimpleNamespace(sample=rows.head, notes=notes)
"""


@pytest.fixture(autouse=True)
def offers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    REAL.to_csv("real.csv", index=False)
    offered = {"shuffler": {"file": SHUFFLING}}

    class Plugin:
        @sdv_tabddpm.hookimpl
        def tabddpm_rival(self, name):
            return offered.get(name)

    name = sdv_tabddpm.plugin_manager().register(Plugin())
    yield offered
    sdv_tabddpm.plugin_manager().unregister(name=name)


def benchmark(*flags):
    return main(["benchmark", "real.csv", "-o", "results", *flags])


def cell(method):
    return json.loads(Path(f"results/real/{method}.json").read_text())


def test_a_rival_runs_in_its_own_environment_without_denormals(offers, capsys):
    venv.create("theirs", symlinks=sys.platform != "win32")
    paths = sysconfig.get_paths(vars={"base": "theirs", "platbase": "theirs"})
    Path(paths["purelib"], "borrowed.pth").write_text("\n".join(sys.path))
    Path("witness.py").write_text(WITNESS)
    python = Path(paths["scripts"], "python")
    offers["witness"] = {"file": "witness.py", "python": python, "settings": {"flavour": ("mild",)}}
    flags = ["--target", "sign", "--rivals", "witness", "--rival-seconds"]
    assert benchmark(*flags, "7") == 0
    figures = cell("witness")
    assert Path(figures["notes"].pop("prefix")).samefile("theirs")
    assert figures["notes"] == {"denormal": 0, "rows": 160, "given": ["categorical", 7, ["mild"]]}
    assert figures["fit_cpu_seconds"] >= 0.25  # all spent by a child process
    assert figures["exact_matches"] == 100
    assert "training" in Path("results/real/witness.log").read_text()
    assert "training" not in capsys.readouterr().out

    assert benchmark(*flags, "7") == 0
    assert cell("witness")["fit_seconds"] == figures["fit_seconds"]
    assert benchmark(*flags, "8") == 1
    assert "other rows or options" in capsys.readouterr().err


def test_the_grid_holds_every_cell_in_the_folder_and_each_keeps_its_sample():
    assert benchmark("--methods", "smote") == 0
    assert benchmark("--rivals", "shuffler") == 0
    grid = pd.read_csv("results/results.csv", index_col="method")
    assert list(grid.index) == ["shuffler", "smote"]
    assert grid.loc["shuffler", "trend"] > grid.loc["smote", "trend"]
    assert grid[["fit_seconds", "fit_cpu_seconds", "sample_seconds", "sample_cpu_seconds"]].notna().all(axis=None)
    for method in grid.index:
        assert pd.read_parquet(f"results/real/{method}.parquet").shape == (160, REAL.shape[1])


def test_a_built_in_method_fits_without_denormals_and_leaves_them_as_they_were():
    def denormal():
        return (torch.tensor(1e-30) * 1e-10).item()

    seen = []

    class Watcher:
        @sdv_tabddpm.hookimpl
        def tabddpm_watch(self):
            seen.append(denormal())
            return True

    name = sdv_tabddpm.plugin_manager().register(Watcher())
    try:
        assert benchmark("--methods", "default") == 0
    finally:
        sdv_tabddpm.plugin_manager().unregister(name=name)
    assert seen == [0]
    assert denormal() > 0


def test_cells_of_the_first_release_are_kept_and_resumed():
    """They have no CPU seconds and no sample."""
    assert benchmark("--methods", "smote") == 0
    path, whole = Path("results/real/smote.json"), cell("smote")
    Path("results/real/smote.parquet").unlink()
    released = {key: value for key, value in whole.items() if "cpu" not in key and key != "sample_seconds"}
    path.write_text(json.dumps(released))
    assert benchmark("--methods", "smote") == 0
    assert cell("smote") == released
    path.write_text(json.dumps({key: whole[key] for key in ("job", "fit_seconds")}))
    assert benchmark("--methods", "smote") == 0
    assert (cell("smote")["fit_seconds"], cell("smote")["shape"]) == (whole["fit_seconds"], whole["shape"])


def test_a_rival_that_fails_costs_only_its_own_cell(offers, capsys):
    Path("broken.py").write_text("import its_library")
    offers["broken"] = {"file": "broken.py"}
    assert benchmark("--rivals", "broken", "--methods", "smote") == 1
    assert "broken on real: its process ended with status 1 (ModuleNotFoundError" in capsys.readouterr().err
    assert list(pd.read_csv("results/results.csv")["method"]) == ["smote"]
    assert [path.name for path in Path("results/real").glob("broken.*")] == ["broken.log"]


@pytest.mark.parametrize(
    ("flags", "offer", "complaint"),
    [
        ("--rivals nobody", None, "No plugin offers the rival 'nobody'"),
        ("--rivals real", None, "cannot name a rival"),
        ("--rivals ../up", None, "cannot name a rival"),
        ("--rivals mine", {"script": "real.csv"}, 'must return a dict of "file"'),
        ("--rivals mine", {"file": "lost.py"}, "needs the file lost.py"),
        ("--rivals mine", {"file": SHUFFLING, "python": "lost/python"}, "needs the Python at lost/python"),
        ("--rivals shuffler --rival-seconds 0", None, "above 0"),
        ("--rival-seconds 5", None, "--rivals to apply it to"),
    ],
)
def test_a_rival_that_cannot_run_is_refused_before_any_fit(offers, capsys, flags, offer, complaint):
    offers["mine"] = offer
    assert benchmark("--methods", "smote", *flags.split()) == 1
    assert complaint in capsys.readouterr().err
    assert not Path("results").exists()
