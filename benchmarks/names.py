"""Time an export's names, emails, phones and addresses, beside Faker's: `python benchmarks/names.py [LOCALE]`."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from faker import Faker
from speed import timed

import sdv_tabddpm
from tabddpm_onnx import Sampler

REAL_ROWS, ROWS = 2_000, 200_000
MADE_UP = ["first_name", "last_name", "email", "phone_number", "street_address", "city"]


def details(faker: Faker, rows: int) -> pd.DataFrame:
    people = pd.DataFrame({name: [getattr(faker, name)() for _ in range(rows)] for name in MADE_UP})
    return people.assign(email=(people["first_name"] + "." + people["last_name"]).str.lower() + "@example.com")


def main(locale: str = "en_US") -> None:
    (faker := Faker(locale)).seed_instance(0)
    random = np.random.default_rng(0)
    real = details(faker, REAL_ROWS).assign(
        age=random.integers(18, 90, REAL_ROWS), plan=random.choice(["free", "paid"], REAL_ROWS)
    )
    model = sdv_tabddpm.fit(real, type={name: name for name in MADE_UP}, locale=locale, person=False, quiet=True)
    print(f"Faker alone: {REAL_ROWS / timed(lambda rows: details(faker, rows), REAL_ROWS):,.0f} rows a second")
    with tempfile.TemporaryDirectory() as folder:
        for optimize in ("fidelity", "speed"):
            model.export_onnx(path := Path(folder) / "model.onnx", optimize=optimize)
            sampler = Sampler(path, threads=1)
            print(f"Export for {optimize}: {ROWS / timed(sampler.sample, ROWS):,.0f} rows a second")
    print(sampler.sample(5).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
