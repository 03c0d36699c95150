"""Conditioning and imputation on each table's test rows, with the models that `sdv-tabddpm benchmark` saved in RESULTS.

python benchmarks/imputation.py RESULTS TABLE.parquet...
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sdv.utils import load_synthesizer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from sdv_tabddpm.cli.benchmark_tables import read_benchmark_table
from sdv_tabddpm.evaluation.benchmark import BenchmarkTable

ROWS = 2_000
DRAWS = 15
HIDDEN = 0.2


def seconds(call: Callable[[], Any]) -> float:
    times = []
    for _ in range(3):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return min(times)


def best_guess(table: BenchmarkTable, synthesizer: Any, holed: pd.DataFrame) -> pd.DataFrame:
    """Coded: the mean of several imputations for numbers, and their vote for categories."""
    draws = table.coding(synthesizer.impute(pd.concat([holed] * DRAWS))).groupby(lambda row: row % len(holed))
    return draws.mean().assign(
        **{name: draws[name].agg(lambda votes: votes.mode()[0]) for name in table.coding.categorical}
    )


def iterative(table: BenchmarkTable, holed: pd.DataFrame) -> pd.DataFrame:
    """scikit-learn's imputer at its defaults, on one-hot categories, fitted on the training rows."""
    coded = pd.concat([table.coding.real.copy(), table.coding(holed)], ignore_index=True)
    parts = {
        name: pd.get_dummies(values, dtype=float).mask(values.isna())
        if name in table.coding.categorical
        else values.to_frame()
        for name, values in coded.items()
    }
    wide = pd.concat(parts, axis=1)
    scaled = ((wide - wide.mean()) / wide.std()).to_numpy()
    # It must meet gaps while fitting, or it would learn to read a category's flag off its other flags.
    seen = np.vstack([scaled[: 3 * ROWS], scaled[len(table.real) :]])
    filled = pd.DataFrame(IterativeImputer().fit_transform(seen)[-len(holed) :], columns=wide.columns)
    filled = filled * wide.std() + wide.mean()
    return pd.DataFrame(
        {
            name: filled[name].idxmax(axis=1) if name in table.coding.categorical else filled[name].iloc[:, 0]
            for name in holed
        }
    )


def errors(table: BenchmarkTable, guess: pd.DataFrame, truth: pd.DataFrame, is_hidden: pd.DataFrame) -> str:
    gaps = (guess - table.coding(truth, "held-out")).where(is_hidden)
    numbers = gaps.drop(columns=table.coding.categorical)
    rmse = (numbers.pow(2).mean().pow(0.5) / table.real[numbers.columns].std()).mean()
    accuracy = gaps[table.coding.categorical].eq(0).sum().sum() / max(
        1, is_hidden[table.coding.categorical].sum().sum()
    )
    return f"RMSE {rmse:.3f} standard deviations, accuracy {accuracy:.3f}"


def measure(table: BenchmarkTable, synthesizer: Any) -> None:
    known = table.real.head(ROWS).iloc[:, ::2]
    ratio = seconds(lambda: synthesizer.sample_remaining_columns(known)) / seconds(lambda: synthesizer.sample(ROWS))
    print(f"  completing {ROWS} rows takes {ratio:.2f} times as long as sampling them")
    test = table.test.sample(min(ROWS, len(table.test)), random_state=0, ignore_index=True)
    if table.target in table.coding.categorical:
        train, coded = table.coding.real.copy(), table.coding(test, "held-out")
        answers, truth = train.pop(table.target), coded.pop(table.target)
        trees = HistGradientBoostingClassifier(
            categorical_features=[name in table.coding.categorical for name in train]
        )
        trees.fit(train, answers)
        vote = best_guess(table, synthesizer, test.assign(**{table.target: None}))[table.target]
        print(f"  {table.target}: vote {(vote == truth).mean():.3f}, trees {trees.score(coded, truth):.3f}")
    is_hidden = pd.DataFrame(np.random.default_rng(0).random(test.shape) < HIDDEN, columns=test.columns)
    holed = test.astype(dict.fromkeys(table.coding.categorical, object)).mask(is_hidden)
    print("  impute:", errors(table, best_guess(table, synthesizer, holed), test, is_hidden))
    print("  IterativeImputer:", errors(table, iterative(table, holed), test, is_hidden), flush=True)


if __name__ == "__main__":
    for path in map(Path, sys.argv[2:]):
        print(path.stem)
        measure(read_benchmark_table(path), load_synthesizer(Path(sys.argv[1], path.stem, "default.pkl")))
