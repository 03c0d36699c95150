"""Score our CTAB-GAN or CTAB-GAN+ by the TabDDPM paper's protocol. Each result is kept in RESULTS/METHOD-TABLE.json.

python benchmarks/rivals/ctabgan_protocol.py RESULTS METHOD TABLE.parquet... --catboost FILE

FILE holds the paper's CatBoost settings for each table: {"tables": {NAME: {"catboost": {...}}}}.
"""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sdv_tabddpm import evaluation
from sdv_tabddpm.cli.benchmark_tables import read_benchmark_table
from sdv_tabddpm.evaluation.timing import timed
from tabddpm_onnx.core.io.files import write_json
from tabddpm_rivals import RIVALS, ctabgan

# From the paper's repository: the rows in a sample, and the columns that are scaled whole.
PUBLISHED = {
    "ctabgan": {"diabetes": (500, []), "wilt": (24_800, []), "churn2": (52_000, []), "buddy": (96_000, [])},
    "ctabgan-plus": {
        "diabetes": (2000, []),
        "wilt": (12_400, ["GLCM_pan", "Mean_NIR"]),
        "churn2": (26_000, ["Age", "EstimatedSalary"]),
        "abalone": (21_600, []),
        "insurance": (3600, []),
    },
}


def reproduce(path: Path, arguments: argparse.Namespace) -> dict[str, Any]:
    table = read_benchmark_table(path)
    train, columns = table.real[~table.is_validation], next(iter(table.metadata.tables.values())).columns
    rows, scaled_whole = PUBLISHED[arguments.method][path.stem]
    settings = RIVALS[arguments.method][2] | {"scaled_whole": scaled_whole} | arguments.settings
    model, spent = timed("fit", lambda: ctabgan.fit(train, columns, table.target, None, **settings))
    samples = [model.sample(rows) for _ in range(arguments.samples)]
    efficiency = evaluation.ml_efficiency(
        train,
        samples,
        table.metadata,
        test=table.test,
        target=table.target,
        validation=table.real[table.is_validation],
        settings=json.loads(arguments.catboost.read_text())["tables"][path.stem]["catboost"],
        seeds=arguments.seeds,
    )
    protocol = {"rows": rows, "samples": arguments.samples, "seeds": arguments.seeds}
    return asdict(efficiency) | spent | protocol | {"settings": asdict(model.settings)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("method", choices=PUBLISHED)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--catboost", type=Path, required=True)
    parser.add_argument("--samples", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--settings", type=json.loads, default={}, help='JSON, such as {"steps": 10000}')
    arguments = parser.parse_args()
    if unknown := {path.stem for path in arguments.tables} - PUBLISHED[arguments.method].keys():
        parser.error(f"the paper's settings for {', '.join(sorted(unknown))} are not in this script")
    arguments.results.mkdir(parents=True, exist_ok=True)
    for path in arguments.tables:
        result = reproduce(path, arguments)
        write_json(result, arguments.results / f"{arguments.method}-{path.stem}.json")
        print(path.stem, result, flush=True)
