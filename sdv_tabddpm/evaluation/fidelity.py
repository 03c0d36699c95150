"""How far one set of rows is from another. Frames hold floats: categories as codes, nulls as NaN."""

from __future__ import annotations

import itertools
from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

DETECTION_ROWS = 30_000
MAX_PAIRS = 2_000
TREE_LEVELS = 250  # scikit-learn's trees take no more as categories


def _total_variation(left: np.ndarray, right: np.ndarray) -> float:
    codes, distinct = pd.factorize(np.concatenate([left, right]), use_na_sentinel=False)
    shares = [np.bincount(side, minlength=len(distinct)) / len(side) for side in np.split(codes, [len(left)])]
    return float(np.abs(shares[0] - shares[1]).sum() / 2)


def shape_error(real: pd.DataFrame, fake: pd.DataFrame, categorical: Collection[str]) -> float:
    """The mean over columns of the Kolmogorov-Smirnov or total variation distance, in percent."""
    errors = [
        _total_variation(real[name].to_numpy(), fake[name].to_numpy())
        if name in categorical or real[name].isna().all() or fake[name].isna().all()
        else ks_2samp(real[name].dropna(), fake[name].dropna(), method="asymp").statistic
        for name in real.columns
    ]
    return 100 * float(np.mean(errors))


def trend_error(real: pd.DataFrame, fake: pd.DataFrame, categorical: Collection[str]) -> float:
    """The mean over pairs of half the gap in correlation, or of the joint table's total variation, in percent."""

    def cells(name: str) -> list[np.ndarray]:
        values = np.concatenate([real[name], fake[name]])
        if name not in categorical:
            edges = np.linspace(real[name].min(), real[name].max(), 11)[1:-1]
            values = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values, "right"))
        return np.split(pd.factorize(values, use_na_sentinel=False)[0], [len(real)])

    def error(first: str, second: str) -> float:
        if first in categorical or second in categorical:
            sides = zip(binned[first], binned[second], strict=True)
            return _total_variation(*((left << 32) + right for left, right in sides))
        with np.errstate(all="ignore"):  # a constant column has no correlation, and its pairs are left out
            return abs(real[first].corr(real[second]) - fake[first].corr(fake[second])) / 2

    binned = {name: cells(name) for name in real.columns}
    pairs = list(itertools.combinations(real.columns, 2))
    errors = pd.Series([error(*pair) for pair in pairs[:: 1 + len(pairs) // MAX_PAIRS]], dtype=float).dropna()
    return 100 * float(errors.mean()) if len(errors) else 0.0


def detection(real: pd.DataFrame, fake: pd.DataFrame, categorical: Collection[str], trees: int = 300) -> float:
    """The cross-validated AUC of boosted trees that tell the two apart: 0.5 is chance."""
    count = min(len(real), len(fake), DETECTION_ROWS)
    rows = pd.concat([real.sample(count, random_state=0), fake.sample(count, random_state=0)]).dropna(axis=1, how="all")
    is_category = [name in categorical and rows[name].nunique() < TREE_LEVELS for name in rows.columns]
    model = HistGradientBoostingClassifier(max_iter=trees, early_stopping=False, categorical_features=is_category)
    folds = StratifiedKFold(3, shuffle=True, random_state=1)
    scores = cross_val_score(model, rows.to_numpy(), np.arange(2 * count) >= count, cv=folds, scoring="roc_auc")
    return float(scores.mean())
