"""Nearest rows, tile by tile, so that memory depends on neither the rows nor the number of categories."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

QUERIES, REFERENCES = 256, 2048  # in a tile


def nearest(
    queries: pd.DataFrame, references: pd.DataFrame, categorical: Collection[str], mismatch: float, count: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The Euclidean distances to each query's `count` nearest references, and their positions, nearest first.

    Numbers come scaled and without nulls. Each category that differs adds `mismatch` to the squared distance.
    """
    names = list(categorical)
    numbers = [np.ascontiguousarray(side.drop(columns=names), float) for side in (queries, references)]
    codes = [np.ascontiguousarray(side[names].fillna(-1), float) for side in (queries, references)]
    distances, positions = np.full((len(queries), count), np.inf), np.zeros((len(queries), count), int)
    for top in range(0, len(queries), QUERIES):
        rows = slice(top, top + QUERIES)
        for left in range(0, len(references), REFERENCES):
            columns = slice(left, left + REFERENCES)
            tile = cdist(numbers[0][rows], numbers[1][columns], "sqeuclidean")
            if names:
                tile += mismatch * len(names) * cdist(codes[0][rows], codes[1][columns], "hamming")
            kept = min(count, tile.shape[1])
            best = tile.argmin(1)[:, None] if kept == 1 else tile.argpartition(kept - 1)[:, :kept]
            found = np.hstack([distances[rows], np.take_along_axis(tile, best, 1)])
            order = found.argsort(1, kind="stable")[:, :count]
            distances[rows] = np.take_along_axis(found, order, 1)
            positions[rows] = np.take_along_axis(np.hstack([positions[rows], best + left]), order, 1)
    return np.sqrt(distances), positions


def min_max_scaled(rows: pd.DataFrame, real: pd.DataFrame, categorical: Collection[str]) -> pd.DataFrame:
    """Numbers on the real rows' range, with a null half a range below it."""
    numbers = real.drop(columns=list(categorical))
    scaled = (rows[numbers.columns] - numbers.min()) / (numbers.max() - numbers.min()).replace(0, 1)
    return scaled.fillna(-0.5).join(rows[list(categorical)])
