"""One release's stored files from `sdv_tabddpm.fit`, which hold a schema and its keys, with the rows that they gave."""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sdv.utils import load_synthesizer

import sdv_tabddpm
from helpers import sample
from shop_databases import Database, staff
from shops import sample_tables
from tabddpm_onnx import Sampler

OPTIONS = {"train_steps": 5, "layers": [8], "timesteps": 4, "seed": 0, "quiet": True}
ROWS = 60

DRAWS = {
    "shop.pkl": lambda path: sample_tables(load_synthesizer(path), 0.3)["lines"],
    "shop.onnx": lambda path: Sampler(path).sample(15, seed=0)["lines"],
    "staff.pkl": lambda path: sample(load_synthesizer(path), ROWS).drop(columns="email"),
    "staff.onnx": lambda path: Sampler(path).sample(ROWS, seed=0),
    "spellings.pkl": lambda path: sample(load_synthesizer(path), ROWS),
    "notes.pkl": lambda path: sample(load_synthesizer(path), ROWS),
    "notes.onnx": lambda path: Sampler(path).sample(ROWS, seed=0),
    "spellings.onnx": lambda path: Sampler(path).sample(ROWS, seed=0),
}


def spellings():
    """Words among values, a unit, durations, and dates as serials."""
    random = np.random.RandomState(0)
    sizes, minutes = random.randint(10, 100, 200), random.randint(0, 3_000, 200)
    words = random.choice(["unlimited", "on request", "", ""], 200)
    return pd.DataFrame(
        {
            "quota": [word or f"{size} GB" for word, size in zip(words, sizes, strict=True)],
            "worked": [f"{each // 60}:{each % 60:02}:00" for each in minutes],
            "start_date": random.randint(44_000, 45_000, 200),
        }
    )


def notes():
    """Text that leans to a column, JSON, and an id with its row's year."""
    random = np.random.RandomState(0)
    kinds, years = random.choice(["bag", "seat"], 200), random.randint(2020, 2024, 200)
    ends = random.choice(["late again", "lost", "wet and torn", "fine", "too small"], (200, 3))
    return pd.DataFrame(
        {
            "case_id": [f"K-{year}-{1000 + 7 * row}" for row, year in enumerate(years)],
            "filed": [f"{year}-03-14" for year in years],
            "kind": kinds,
            "note": [f"My {kind} was {', then '.join(end)}." for kind, end in zip(kinds, ends, strict=True)],
            "extra": [f'{{"weight": {row}, "tags": ["{kind}"]}}' for row, kind in enumerate(kinds)],
        }
    )


def main(folder):
    folder.mkdir()
    with TemporaryDirectory() as scratch:
        shop = Database("sqlite", None, f"{scratch}/shop").with_shop().address
        fitted = {"shop": sdv_tabddpm.fit(shop, reference_table="countries", **OPTIONS)}
        fitted["staff"] = sdv_tabddpm.fit(staff(Database("sqlite", None, f"{scratch}/staff")).address, **OPTIONS)
    fitted["spellings"] = sdv_tabddpm.fit(spellings(), **OPTIONS)
    fitted["notes"] = sdv_tabddpm.fit(notes(), **OPTIONS)
    for name, synthesizer in fitted.items():
        synthesizer.save(folder / f"{name}.pkl")
        synthesizer.export_onnx(folder / f"{name}.onnx")
    for name, draw in DRAWS.items():
        draw(folder / name).to_csv(folder / f"{name}.csv", index=False)
