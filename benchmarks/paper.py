"""Repeat the paper's experiment with its own settings or our defaults. Fitted models are kept in RESULTS and reused.

python benchmarks/paper.py RESULTS TABLE.parquet... --catboost FILE [--recipe default] [--real-only]

FILE holds the paper's CatBoost settings for each table: {"tables": {NAME: {"catboost": {...}}}}.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from sdv.utils import load_synthesizer

from sdv_tabddpm import evaluation
from sdv_tabddpm.cli.benchmark_tables import read_benchmark_table
from sdv_tabddpm.evaluation.benchmark import BenchmarkTable
from sdv_tabddpm.evaluation.methods import base_settings, drawn, fitted

NAMES = ("layers", "batch_size", "timesteps", "learning_rate")
# From the paper's repository: those settings, and for each table with the paper's split, the rows in a sample.
PUBLISHED = {
    "abalone": ([512, 128], 4096, 100, 3.44e-4),
    "wilt": ([1024, *[512] * 6, 128], 256, 100, 1.07e-4),
    "diabetes": ([128, 512], 4096, 1000, 1.15e-5),
}
SAMPLE_ROWS = {
    **{"abalone": 20_800, "adult": 216_000, "buddy": 48_000, "california": 52_800, "cardio": 360_000},
    **{"churn2": 26_000, "diabetes": 500, "gesture": 52_000, "house": 116_000, "king": 27_600, "wilt": 24_800},
}


def settings_of(recipe: str, table: BenchmarkTable) -> dict[str, Any]:
    if recipe == "default":
        return {}
    return base_settings(recipe, table.target) | dict(
        zip(NAMES, PUBLISHED[table.name], strict=True), train_steps=30_000
    )


def reproduce(path: Path, arguments: argparse.Namespace) -> dict[str, Any]:
    table = read_benchmark_table(path)
    train, metadata = table.real[~table.is_validation], table.metadata
    protocol = {
        "test": table.test,
        "target": table.target,
        "validation": table.real[table.is_validation],
        "settings": json.loads(arguments.catboost.read_text())["tables"][path.stem]["catboost"],
        "seeds": arguments.seeds,
    }
    if arguments.real_only:
        return {"real": evaluation.ml_efficiency(train, [], metadata, **protocol).real}
    recipe, rows = arguments.recipe, SAMPLE_ROWS[table.name]
    saved = arguments.results / table.name / ("published.pkl" if recipe == "paper" else "default-on-train.pkl")
    if not saved.exists():
        saved.parent.mkdir(parents=True, exist_ok=True)
        fitted(recipe, settings_of(recipe, table), train, metadata).save(saved)
    synthesizer = load_synthesizer(saved)
    samples = [drawn(synthesizer, rows) for _ in range(arguments.samples)]
    compared = {"distance": samples[0]}
    if recipe == "paper":
        compared["smote_distance"] = drawn(fitted("smote", base_settings("smote", table.target), train, metadata), rows)
    distances = {
        name: float(np.median(evaluation.closest_record_distances(train, sample, metadata)))
        for name, sample in compared.items()
    }
    return vars(evaluation.ml_efficiency(train, samples, metadata, **protocol)) | distances


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--catboost", type=Path, required=True)
    parser.add_argument("--recipe", choices=("paper", "default"), default="paper")
    parser.add_argument("--real-only", action="store_true", help="score only the real rows, on any table")
    parser.add_argument("--samples", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    for path in arguments.tables:
        print(path.stem, reproduce(path, arguments), flush=True)
