"""One release's stored files of a flat table and of a series, with the rows that they gave."""

import pandas as pd
from sdv.utils import load_synthesizer

import sdv_tabddpm
from flat_files import readings, sales
from helpers import sample
from released.make_datasets import OPTIONS, ROWS
from tabddpm_onnx import Sampler

DRAWS = {
    ".pkl": lambda path: sample(load_synthesizer(path), ROWS),
    ".onnx": lambda path: Sampler(path).sample(ROWS, seed=0),
}


def main(folder):
    folder.mkdir()
    fitted = {
        "sales": sdv_tabddpm.fit(sales(), type={"product_id": "id"}, **OPTIONS),
        "series": sdv_tabddpm.fit(readings(pd.date_range("2024-01-01", periods=ROWS, freq="B")), **OPTIONS),
    }
    for name, synthesizer in fitted.items():
        synthesizer.save(folder / f"{name}.pkl")
        synthesizer.export_onnx(folder / f"{name}.onnx")
        for suffix, draw in DRAWS.items():
            draw(folder / f"{name}{suffix}").to_csv(folder / f"{name}{suffix}.csv", index=False)
