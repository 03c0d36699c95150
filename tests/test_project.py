"""The code in the README and the manual, and what the wheels carry."""

import re
import shlex
import sqlite3
import zipfile

import pandas as pd
import pytest
from hatchling.builders.wheel import WheelBuilder

from helpers import ROOT, run_python

WALK_THROUGHS = ROOT / "docs/walkthroughs.md"
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if page != WALK_THROUGHS]
SHORTEN_FITS = """
import sdv_tabddpm
class Stop:
    @sdv_tabddpm.hookimpl
    def tabddpm_watch(self): return True
sdv_tabddpm.plugin_manager().register(Stop())
sdv_tabddpm.TabDDPMSynthesizer.__init__.__kwdefaults__["layers"] = [16]
"""


def blocks_of(page, languages):
    return re.findall(rf"```({languages})\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def test_the_code_in_the_readme_and_the_manual_runs(tmp_path):
    """As one program, so a page may use the README's variables."""
    run_python(SHORTEN_FITS + "\n".join(code for page in PAGES for _, code in blocks_of(page, "python")), cwd=tmp_path)
    assert (tmp_path / "model.onnx").exists()


def as_python(command):
    program, *arguments = shlex.split(command)
    if program == "python":
        return f"import runpy; runpy.run_path({str(ROOT / arguments[0])!r})"
    return f"from sdv_tabddpm.cli import main; assert not main({arguments!r})"


@pytest.mark.parametrize("start", [SHORTEN_FITS, pytest.param("", marks=pytest.mark.slow)], ids=["short", "whole"])
def test_the_walk_throughs(start, tmp_path):
    steps = [
        code if language == "python" else "\n".join(map(as_python, code.splitlines()))
        for language, code in blocks_of(WALK_THROUGHS, "python|sh")
    ]
    run_python("\n".join([start, *steps]), cwd=tmp_path)
    real, copy = (pd.read_csv(tmp_path / name) for name in ("invoices.csv", "copy.csv"))
    price, total = (copy[name].str.replace("[$,]", "", regex=True).astype(float) for name in ("Price", "Total"))
    assert copy.shape == real.shape
    assert ((price * copy["Quantity"] - total).abs() < 0.01).mean() > 0.97
    early = "SELECT avg(ordered < joined) FROM orders JOIN customers ON customers.id = customer_id"
    assert sqlite3.connect(tmp_path / "fake.db").execute(early).fetchone()[0] < 0.03
    count = "SELECT count(*) FROM customers"
    [(real,), (staged,)] = (
        sqlite3.connect(tmp_path / name).execute(count).fetchone() for name in ("shop.db", "staging.db")
    )
    assert staged == real // 2


@pytest.mark.slow
def test_the_quickstart(tmp_path):
    said = run_python(f"import runpy; runpy.run_path({str(ROOT / 'examples/quickstart.py')!r})", cwd=tmp_path)
    assert "lifeExp" in said


@pytest.mark.parametrize(
    ("project", "packages"), [(".", ["sdv_tabddpm", "export/tabddpm_onnx"]), ("export", ["export/tabddpm_onnx"])]
)
def test_a_wheel_carries_its_packages_whole_and_nothing_else(project, packages, tmp_path):
    (wheel,) = WheelBuilder(str(ROOT / project)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        carried = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert carried == {
        file.relative_to(folder.parent).as_posix()
        for folder in map(ROOT.joinpath, packages)
        for file in [*folder.rglob("*.py"), *folder.rglob("*.html"), folder / "py.typed"]
    }
