"""How far a perfect synthesizer's figures stray, with so many rows and so few people."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Positions

HALVINGS = 5

Error = Callable[[pd.DataFrame, pd.DataFrame], float]


def error_by_chance(error: Error, real: pd.DataFrame, groups: Positions | None, fake_rows: int) -> float:
    """That between two halves of the real rows, scaled to the sizes in hand.

    The halves are of whole `groups`. Those vary more than single rows do, so this is what several seldom pass.
    """
    scale = math.sqrt((1 + len(real) / max(1, fake_rows)) / 4)
    if groups is None:
        shuffled = real.sample(frac=1, random_state=0)
        return scale * error(shuffled.iloc[::2], shuffled.iloc[1::2])
    codes, distinct = pd.factorize(groups)
    sides = (np.random.default_rng(seed).permutation(len(distinct))[codes] % 2 == 0 for seed in range(HALVINGS))
    errors = [error(real[side], real[~side]) for side in sides] if len(distinct) > 1 else [0.0]
    return scale * float(np.mean(errors) + np.std(errors))


def independent_rows(groups: Positions) -> float:
    """Kish's effective size: so many single rows tell as much, if a group's rows are all alike."""
    return float(len(groups) ** 2 / np.square(np.bincount(groups), dtype=float).sum())


def auc_deviation(first: float, second: float) -> float:
    """Between so many independent cases of two kinds that do not differ (Mann and Whitney)."""
    return math.sqrt((1 / first + 1 / second) / 12)
