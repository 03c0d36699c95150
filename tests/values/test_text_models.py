"""A plugin's own text model."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sdv.utils import load_synthesizer

import sdv_tabddpm
import tabddpm_onnx
from helpers import ROOT, Fitted, fit, rng, run_python, sample

SDTYPES = {"note": "sentence"}


def notes(rows=200):
    kinds = rng().choice(["late", "lost"], rows)
    texts = [f"My parcel {number} was {kind} again this week." for number, kind in enumerate(kinds)]
    return pd.DataFrame({"kind": kinds, "stars": np.arange(rows) % 5, "note": texts}).assign(
        note=lambda frame: frame["note"].where(frame.index % 4 > 0)
    )


class Echo:
    def __init__(self):
        self.shown, self.cells = [], 0

    @sdv_tabddpm.hookimpl
    def tabddpm_text_model(self, column, texts, rows):
        self.shown.append((column, texts, rows))
        return {"plugin": "echo"}

    @tabddpm_onnx.hookimpl
    def tabddpm_decoder(self, description):
        return self if description["plugin"] == "echo" else None

    def write(self, cells):
        self.cells += len(cells)
        return [f"{cell.row['kind']}|{cell.row['stars']}|{cell.seed}|{cell.draft()}" for cell in cells]


def unplug(plugin):
    for package in (sdv_tabddpm, tabddpm_onnx):
        if package.plugin_manager().is_registered(plugin):
            package.plugin_manager().unregister(plugin)


@pytest.fixture
def echo():
    plugin = Echo()
    for package in (sdv_tabddpm, tabddpm_onnx):
        package.plugin_manager().register(plugin)
    yield plugin
    unplug(plugin)


def test_it_sees_the_real_texts_and_writes_each_cell_for_its_row(echo, tmp_path):
    fitted = Fitted(real := notes(), fit(real, SDTYPES), tmp_path)
    [(column, texts, rows)] = echo.shown
    assert (column, texts.tolist()) == ("note", real["note"].dropna().tolist())
    assert rows.to_dict("list") == real.dropna()[["kind", "stars"]].to_dict("list")
    for side in ("synthesizer", "export"):
        fitted.sample(side, 1)
        echo.cells = 0
        rows = fitted.sample(side, 100).dropna()
        told = rows["note"].str.split("|", expand=True)
        assert told[0].equals(rows["kind"])
        assert (told[1].astype(float) == rows["stars"]).all()
        assert told[2].is_unique
        assert told[3].str.startswith("My parcel").all()
        assert 50 < echo.cells == len(rows) < 100  # a null is not written
        assert rows.equals(fitted.sample(side, 100).dropna())


def test_whatever_samples_names_the_plugin_that_it_lacks(echo, tmp_path):
    (synthesizer := fit(notes(), SDTYPES)).save(tmp_path / "model.pkl")
    synthesizer.export_onnx(tmp_path / "model.onnx")
    assert sample(load_synthesizer(tmp_path / "model.pkl"), 20)["note"].dropna().str.contains(r"\|").all()
    unplug(echo)
    with pytest.raises(ImportError, match="'echo'"):
        tabddpm_onnx.Sampler(tmp_path / "model.onnx")
    with pytest.raises(ImportError, match="'echo'"):
        sample(load_synthesizer(tmp_path / "model.pkl"), 20)


@pytest.mark.parametrize("write", [lambda cells: ["one"], lambda cells: [None] * len(cells)])
def test_a_model_that_skips_a_cell_is_refused(echo, write, tmp_path):
    sampler = Fitted(None, fit(notes(), SDTYPES), tmp_path).sampler
    echo.write = write
    with pytest.raises(ValueError, match="'note' must write one text for each"):
        sampler.sample(20)


def test_a_private_fit_shows_it_nothing(echo):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit(notes(), SDTYPES, epsilon=5, public={"kind": ["late", "lost"], "stars": [0, 4]})
    assert not echo.shown


@pytest.mark.slow
def test_the_example_runs_a_pretrained_model(tmp_path):
    pytest.importorskip("transformers")
    random, ends = rng(), ["and nobody told us why", "so we want our money back", "for the second time this year"]
    texts = [f"Parcel {number} was late {' '.join(random.choice(ends, 2))}." for number in range(100)]
    pd.DataFrame({"stars": random.integers(1, 6, 100), "note": texts}).to_csv(tmp_path / "real.csv", index=False)
    code = f"""import runpy
example = runpy.run_path({str(ROOT / "examples/text_model.py")!r}, run_name="__main__")
print(example["writer_of"].cache_info().currsize)"""
    assert run_python(code, "real.csv", "copy.csv", cwd=tmp_path).split()[-1] == "1"
    made = pd.read_csv(tmp_path / "copy.csv")["note"]
    assert len(made) == 100
    assert made.str.fullmatch(r"Parcel \d+ was late [a-z ]+\.").mean() > 0.8
