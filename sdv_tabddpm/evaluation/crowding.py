"""The attack with many rows: where does a model put more of them than one that never saw the suspects?"""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from tabddpm_onnx.core.columns.layout import Floats

from ..measures.neighbours import nearest
from .closeness import TIE, Ranked

MOST_ROWS, FOR_EACH_REAL_ROW = 40_000, 50  # from each model
NEIGHBOURS = (1, 4, 24)  # near ones show a copy, and far ones a bulge
ROWS_OF_A_TREE, LEAVES = 160, 48


def many(real_rows: int, affordable: float = math.inf) -> int:
    """How many rows to draw from each model."""
    return int(max(NEIGHBOURS[-1], min(MOST_ROWS, FOR_EACH_REAL_ROW * real_rows, max(real_rows, affordable))))


def log_distances(suspects: pd.DataFrame, rows: pd.DataFrame, categorical: Collection[str], count: int) -> Floats:
    """To so many nearest `rows`. Numbers are ranks."""
    return np.asarray(np.log(nearest(suspects, rows, categorical, 0.5, min(count, len(rows)))[0] + 1e3 * TIE))


def crowding(suspects: pd.DataFrame, own: pd.DataFrame, usual: pd.DataFrame, categorical: Collection[str]) -> Floats:
    """For each suspect, measures of how much thicker the `own` rows lie around it than the `usual` ones."""
    ranks = Ranked(usual, suspects, own, categorical).sides
    asked, sides = ranks["test"], [ranks["real"], ranks["fake"]]
    far, near = (log_distances(asked, side, categorical, NEIGHBOURS[-1]) for side in sides)
    gains = [far[:, :count].mean(axis=1) - near[:, :count].mean(axis=1) for count in NEIGHBOURS]
    # Distances blur among many columns, of which trees pick the few that matter.
    trees = HistGradientBoostingClassifier(
        max_iter=math.ceil(len(own) / ROWS_OF_A_TREE), max_leaf_nodes=LEAVES, early_stopping=False, random_state=0
    )
    trees.fit(pd.concat(sides).fillna(-1).to_numpy(), np.arange(len(usual) + len(own)) >= len(usual))
    return np.column_stack([*gains, trees.decision_function(asked.fillna(-1).to_numpy())])
