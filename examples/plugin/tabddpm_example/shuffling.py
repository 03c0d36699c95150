"""A rival for the benchmark: each column is drawn by itself."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd


class Shuffler:
    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows, self.random = rows, np.random.default_rng(0)

    def sample(self, count: int) -> pd.DataFrame:
        return pd.DataFrame({name: self.random.choice(values, count) for name, values in self.rows.items()})


def fit(rows: pd.DataFrame, columns: dict[str, Any], target: str | None, seconds: float | None) -> Shuffler:
    return Shuffler(rows)
