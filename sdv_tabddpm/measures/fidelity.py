"""How far one set of coded rows is from another."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr
from scipy.stats import ks_2samp
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, StratifiedKFold, cross_validate

DETECTION_ROWS = 30_000
BLAME_ROWS = 2_000
BLAME_COLUMNS, BLAME_GROUPS = 60, 16  # more columns are first shuffled in groups, so that the time stays linear
TREE_LEVELS = 250  # scikit-learn's trees take no more as categories

Clues = Callable[[pd.DataFrame], Mapping[tuple[str, ...], np.ndarray]]


def _codes(values: np.ndarray) -> np.ndarray:
    return pd.factorize(values, use_na_sentinel=False)[0]


def _total_variation(left: np.ndarray, right: np.ndarray) -> float:
    codes = _codes(np.concatenate([left, right]))
    shares = [np.bincount(side, minlength=codes.max() + 1) / len(side) for side in np.split(codes, [len(left)])]
    return float(np.abs(shares[0] - shares[1]).sum() / 2)


def column_errors(real: pd.DataFrame, fake: pd.DataFrame, categorical: Collection[str]) -> pd.Series:
    """Each column's Kolmogorov-Smirnov or total variation distance, in percent."""

    def error(name: str) -> float:
        if name in categorical or real[name].isna().all() or fake[name].isna().all():
            return _total_variation(real[name].to_numpy(), fake[name].to_numpy())
        with np.errstate(all="ignore"):  # of the p-value, which is not used
            return ks_2samp(real[name].dropna(), fake[name].dropna(), method="asymp").statistic

    return 100 * pd.Series({name: error(name) for name in real.columns})


def shape_error(real: pd.DataFrame, fake: pd.DataFrame, categorical: Collection[str]) -> float:
    return float(column_errors(real, fake, categorical).mean())


def trend_error(
    real: pd.DataFrame, fake: pd.DataFrame, categorical: Collection[str], max_pairs: int | None = None
) -> float:
    """The mean over pairs of half the gap in correlation, or of the joint table's total variation, in percent.

    SDMetrics leaves out weak pairs, and bins each side by its own range, so that one stray value moves every bin.
    """

    def cells(name: str) -> list[np.ndarray]:
        values = np.concatenate([real[name], fake[name]])
        if name not in categorical:
            edges = np.linspace(real[name].min(), real[name].max(), 11)[1:-1]
            values = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values, "right"))
        return np.split(_codes(values), [len(real)])

    def error(first: str, second: str) -> float:
        if first in categorical or second in categorical:
            sides = zip(binned[first], binned[second], strict=True)
            return _total_variation(*((left << 32) + right for left, right in sides))
        return gaps[first][second]  # NaN, and so left out, for a constant column

    numbers = [name for name in real.columns if name not in categorical]
    gaps = ((real[numbers].corr() - fake[numbers].corr()).abs() / 2).to_dict()
    binned = {name: cells(name) for name in real.columns}
    pairs = list(itertools.combinations(real.columns, 2))
    chosen = pairs[:: 1 + len(pairs) // max_pairs] if max_pairs else pairs
    errors = pd.Series([error(*pair) for pair in chosen], dtype=float).dropna()
    return 100 * float(errors.mean()) if len(errors) else 0.0


def _correlation_ratio(codes: np.ndarray, values: np.ndarray) -> float:
    codes, values = codes[~np.isnan(values)], values[~np.isnan(values)]
    if not len(values) or values.min() == values.max():
        return 0.0
    values = values - values.mean()
    between = np.bincount(codes, values) ** 2 / np.bincount(codes).clip(min=1)
    return float(np.sqrt(between.sum() / np.square(values).sum()))


def _entropy(codes: np.ndarray) -> float:
    return float(entr(np.bincount(codes) / len(codes)).sum())


def association_matrix(rows: pd.DataFrame, categorical: Collection[str]) -> pd.DataFrame:
    """Pearson between numbers, the correlation ratio for mixed pairs, and Theil's U of the row given the column."""
    numbers = [name for name in rows.columns if name not in categorical]
    matrix = rows[numbers].corr().reindex(index=rows.columns, columns=rows.columns).to_numpy(float, copy=True)
    cells = dict(enumerate(values.to_numpy() for _, values in rows.items()))
    codes = {place: _codes(cells.pop(place)) for place in map(list(rows.columns).index, categorical)}
    entropies = {place: _entropy(each) for place, each in codes.items()}
    for first, second in itertools.product(codes, cells):
        matrix[first, second] = matrix[second, first] = _correlation_ratio(codes[first], cells[second])
    for first, second in itertools.combinations_with_replacement(codes, 2):
        joint = _entropy(_codes((codes[first] << 32) + codes[second]))
        for told, given in ((first, second), (second, first)):
            if entropies[told]:
                matrix[told, given] = (entropies[first] + entropies[second] - joint) / entropies[told]
    return pd.DataFrame(matrix, rows.columns, rows.columns).fillna(0.0)


@dataclass(frozen=True)
class Detection:
    auc: float  # 0.5 is chance; copies drag it below
    giveaways: dict[str, float]  # the AUC that the detector loses when a column is shuffled, largest first


def _giveaways(model: Any, cells: np.ndarray, is_fake: np.ndarray, sources: list[tuple[str, ...]]) -> dict[str, float]:
    """A column is shuffled together with all that comes from it. Of a wide table, only the likeliest are listed."""

    def auc(names: Collection[str], seed: int = 0) -> float:
        moved, shuffled = np.flatnonzero([not set(each).isdisjoint(names) for each in sources]), cells.copy()
        shuffled[:, moved] = np.random.default_rng(seed).permutation(cells[:, moved])
        return float(roc_auc_score(is_fake, model.decision_function(shuffled)))

    whole, names = auc([]), list(dict.fromkeys(itertools.chain(*sources)))
    while len(names) > BLAME_COLUMNS:
        groups = sorted((names[first::BLAME_GROUPS] for first in range(BLAME_GROUPS)), key=auc)
        names = list(itertools.chain(*groups[: BLAME_GROUPS // 2]))
    drops = {name: whole - (auc([name], 0) + auc([name], 1)) / 2 for name in names}
    return dict(sorted(drops.items(), key=lambda each: -each[1]))


def detect(
    real: pd.DataFrame,
    fake: pd.DataFrame,
    categorical: Collection[str],
    *,
    trees: int = 300,
    blame: bool = False,
    clues: Clues = lambda rows: {},
    families: Sequence[np.ndarray] = (),
) -> Detection:
    """Cross-validate boosted trees that tell the two apart.

    `clues` derives further columns for them, each under its name and those of the columns that it comes from.
    `families` numbers the rows of each side. Those of one number share a fold.
    """
    count = min(len(real), len(fake), DETECTION_ROWS)
    rows = pd.concat([real.sample(count, random_state=0), fake.sample(count, random_state=0)], ignore_index=True)
    is_fake = np.arange(2 * count) >= count
    folds = list(StratifiedKFold(3, shuffle=True, random_state=1).split(rows, is_fake))
    if families:
        drawn = (pd.Series(each).sample(count, random_state=0) for each in families)  # as the rows were
        folds = list(PredefinedSplit(np.concatenate([pd.factorize(each)[0] % 3 for each in drawn])).split())
    columns = {("", str(name)): values.to_numpy() for name, values in rows.items()} | dict(clues(rows))
    # The trees refuse a column that holds only nulls.
    columns = {key: each for key, each in columns.items() if not any(np.isnan(each[seen]).all() for seen, _ in folds)}
    is_category = [
        not clue and name in categorical and rows[name].nunique() < TREE_LEVELS for clue, name, *_ in columns
    ]
    model = HistGradientBoostingClassifier(
        max_iter=trees, early_stopping=False, categorical_features=is_category, random_state=0
    )
    cells = np.column_stack(list(columns.values()))
    result = cross_validate(model, cells, is_fake, cv=folds, scoring="roc_auc", return_estimator=True)
    unseen, sources = folds[0][1][:: 1 + len(folds[0][1]) // BLAME_ROWS], [key[1:] for key in columns]
    giveaways = _giveaways(result["estimator"][0], cells[unseen], is_fake[unseen], sources) if blame else {}
    return Detection(float(result["test_score"].mean()), giveaways)
