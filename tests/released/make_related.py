"""Write one release's stored files of related tables and sequences, with the rows that it drew from them.

Run it in tests/, as `make.py`: python -m released.make_related released/v2/related
"""

import sys
from pathlib import Path

from sdv.utils import load_synthesizer

from sdv_tabddpm.adapter.access import sample_tables
from shops import TINY, fit_sequences, fit_tables, readings, sequences, shop
from tabddpm_onnx import Sampler

DRAWS = {
    "shop.pkl": lambda path: sample_tables(load_synthesizer(path), 0.1)["lines"],
    "shop.onnx": lambda path: Sampler(path).sample(15, seed=0)["lines"],
    "readings.pkl": lambda path: sequences(load_synthesizer(path), 5),
}


def main(folder):
    options = TINY | {"layers": [8]}
    synthesizer = fit_tables(*shop(), reference_tables=["regions"], **options)
    synthesizer.save(folder / "shop.pkl")
    synthesizer.export_onnx(folder / "shop.onnx")
    fit_sequences(*readings(), **options).save(folder / "readings.pkl")
    for name, draw in DRAWS.items():
        draw(folder / name).to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
