"""Fit methods on tables at their defaults, and score their rows. Finished cells are kept and reused.

python benchmarks/quality.py RESULTS TABLE.parquet... [--methods tabddpm tvae copula ctgan]
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble, metrics
from tables import METHODS, Table, load

from sdv_tabddpm._sdv_versions import only_frame
from sdv_tabddpm.evaluation import fidelity


def utility(table: Table, rows: pd.DataFrame) -> float:
    """Macro-F1 or R2, on the test rows, of boosted trees trained on `rows`."""
    rows, test = (table.coded(side).dropna(subset=table.target) for side in (rows, table.test))
    answers, truth = rows.pop(table.target), test.pop(table.target)
    is_class = table.target in table.categorical
    trees = ensemble.HistGradientBoostingClassifier if is_class else ensemble.HistGradientBoostingRegressor
    categories = [name for name in rows if name in table.categorical and rows[name].nunique() < fidelity.TREE_LEVELS]
    model = trees(max_iter=300, early_stopping=True, categorical_features=categories or None, random_state=0)
    guesses = model.fit(rows, answers).predict(test)
    return float(metrics.f1_score(truth, guesses, average="macro") if is_class else metrics.r2_score(truth, guesses))


def closest_record(table: Table, rows: pd.DataFrame) -> float:
    """The paper's median distance to a training row, over that of the test rows: under 1 is nearer than real rows."""
    sides = [table.coded(side) for side in (table.train, table.test.head(3000), rows.head(3000))]
    every = pd.concat(sides, ignore_index=True)
    numbers, real = every.drop(columns=table.categorical), sides[0].drop(columns=table.categorical)
    scaled = ((numbers - real.min()) / (real.max() - real.min())).fillna(0)
    flags = [pd.get_dummies(every[name]) / np.sqrt(2) for name in table.categorical]
    train, test, fake = np.split(np.hstack([scaled, *flags]), np.cumsum([len(side) for side in sides[:2]]))
    ours, theirs = (np.median(metrics.pairwise_distances_argmin_min(side, train)[1]) for side in (fake, test))
    return float(ours / theirs)


def score(table: Table, rows: pd.DataFrame) -> dict[str, float]:
    pair = table.coded(table.train), table.coded(rows), table.categorical
    return {
        "shape": fidelity.shape_error(*pair),
        "trend": fidelity.trend_error(*pair),
        "detection": fidelity.detection(*pair),
        "utility": utility(table, rows),
        "real_utility": utility(table, table.train),
        "distance": closest_record(table, rows),
    }


def run_cell(table: Table, method: str, cell: Path) -> dict[str, float]:
    cell.parent.mkdir(parents=True, exist_ok=True)
    rows_file, figures_file = cell.with_suffix(".parquet"), cell.with_suffix(".json")
    if not figures_file.exists():
        synthesizer, seconds = table.fit(method)
        synthesizer.save(cell.with_suffix(".pkl"))
        only_frame(synthesizer.sample(len(table.train))).to_parquet(rows_file)
        figures_file.write_text(json.dumps({"fit_seconds": seconds}))
    figures: dict[str, float] = json.loads(figures_file.read_text())
    if "detection" not in figures:
        figures |= score(table, pd.read_parquet(rows_file))
        figures_file.write_text(json.dumps(figures))
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["tabddpm", "tvae", "copula"])
    arguments = parser.parse_args()
    for path in arguments.tables:
        for method in arguments.methods:
            figures = run_cell(load(path), method, arguments.results / path.stem / method)
            print(path.stem, method, *(f"{name} {value:.3f}" for name, value in figures.items()), flush=True)
