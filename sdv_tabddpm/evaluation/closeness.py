"""How near coded synthetic rows lie to the rows that they were learned from."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from ..measures.neighbours import min_max_scaled, nearest
from ..table.crowd import COMMON
from .coding import at_most, row_hashes

QUERY_ROWS = 3_000  # the rows that they are compared with are never sampled: that would hide copies
SMALL_TABLE = 2_000
TIE = 1e-6
CLONE_SHARE = 0.01  # of synthetic rows, which chance alone puts as near to a training row as a clone is


@dataclass(frozen=True)
class Privacy:
    """A figure is None where it cannot be known without held-out rows."""

    closest_record: float  # the median distance from a synthetic row to a real one
    exact_matches: float  # % of synthetic rows
    held_out_closest_record: float | None = None
    held_out_exact_matches: float | None = None
    copying: float | None = None  # 0: no nearer to training rows than to held-out ones. 1: a copy
    clones: float | None = None  # % of rows very near a training row, beyond those as near to as many held-out rows
    membership: float | None = None  # the AUC of guessing, from the nearest synthetic row, who was trained on


def copy_limits(real_rows: int) -> tuple[float, float]:
    """The most copying and clones that pass for chance. Both are noisier on a small table."""
    return (0.25, 6.0) if real_rows < SMALL_TABLE else (0.15, 2.0)


def clone_noise(real_rows: int, held_out_rows: int, fake_rows: int) -> float:
    """The standard deviation of `clones` by chance, which rests on a count of few synthetic rows."""
    batches, queries = max(1, real_rows / held_out_rows), min(fake_rows, QUERY_ROWS)
    return float(100 * batches * np.sqrt(1 + queries * CLONE_SHARE / batches) / queries)


def closest_records(real: pd.DataFrame, rows: pd.DataFrame, categorical: Collection[str]) -> np.ndarray:
    """As in the paper: numbers scaled to the real range, and one-hot codes over the root of 2."""
    queries, references = (min_max_scaled(side, real, categorical) for side in (rows, real))
    return nearest(queries, references, categorical, mismatch=1.0)[0][:, 0]


def _exact_matches(real: pd.DataFrame, rows: pd.DataFrame) -> float:
    return 100 * float(row_hashes(rows).isin(row_hashes(real)).mean())


class Ranked:
    """The three sets of rows with numbers as ranks, in which a long tail cannot hide a column."""

    def __init__(self, real: pd.DataFrame, test: pd.DataFrame, fake: pd.DataFrame, categorical: Collection[str]):
        self.categorical = list(categorical)
        rows = pd.concat([real, test, fake], keys=["real", "test", "fake"])
        ranks = pd.concat(
            [rows.drop(columns=self.categorical).rank(pct=True).fillna(-0.5), rows[self.categorical]], axis=1
        )
        self.sides = {name: pd.DataFrame(ranks.loc[name]) for name in ("real", "test", "fake")}

    def distances(self, start: str, end: str) -> np.ndarray:
        return nearest(at_most(self.sides[start], QUERY_ROWS), self.sides[end], self.categorical, 0.5)[0][:, 0]

    def copying_and_clones(self) -> tuple[float, float]:
        to_real, to_test = self.distances("fake", "real"), self.distances("fake", "test")
        chance = len(self.sides["real"]) / (len(self.sides["real"]) + len(self.sides["test"]))
        nearer = np.where(np.abs(to_real - to_test) <= TIE, chance, to_real < to_test).mean()
        return float((nearer - chance) / (1 - chance)), self._clones(to_real)

    def _to_batches(self, queries: pd.DataFrame, side: str, size: int) -> np.ndarray:
        """Each query's distance to each random batch of `size` rows."""
        rows = self.sides[side].sample(frac=1, random_state=0)
        batches = (rows.iloc[end - size : end] for end in range(size, len(rows) + 1, size))
        return np.hstack([nearest(queries, batch, self.categorical, 0.5)[0] for batch in batches])

    def _clones(self, to_real: np.ndarray) -> float:
        """Unless rows are memorised, a batch of training rows has as many close synthetic ones as a held-out batch.

        Both distances start from synthetic rows. Real rows may keep apart from each other, as the hours of a log do.
        """
        queries, size = at_most(self.sides["fake"], QUERY_ROWS), min(len(self.sides["real"]), len(self.sides["test"]))
        batches, innocent = len(self.sides["real"]) / size, self._to_batches(queries, "test", size)
        close = np.quantile(innocent, CLONE_SHARE / batches) + TIE
        suspects = self._to_batches(queries[to_real <= close], "real", size)
        return 100 * batches * float((suspects <= close).mean(axis=1).sum() / len(queries) - (innocent <= close).mean())

    def membership(self) -> float:
        members, others = self.distances("real", "fake"), self.distances("test", "fake")
        distances = np.concatenate([members, others])
        return float(roc_auc_score(np.arange(len(distances)) < len(members), -distances))


def measure_privacy(
    real: pd.DataFrame, fake: pd.DataFrame, test: pd.DataFrame | None, categorical: Collection[str]
) -> tuple[Privacy, list[np.ndarray]]:
    """The figures, and the distances to the closest record of synthetic rows, then of any held-out ones."""
    sides = [fake] if test is None else [fake, test]
    distances = [closest_records(real, at_most(side, QUERY_ROWS), categorical) for side in sides]
    figures = [
        figure
        for side, each in zip(sides, distances, strict=True)
        for figure in (float(np.median(each)), _exact_matches(real, side))
    ]
    if test is not None:
        ranked = Ranked(real, test, fake, categorical)
        figures += [*ranked.copying_and_clones(), ranked.membership()]
    return Privacy(*figures), distances


def copied_values(real: pd.DataFrame, fake: pd.DataFrame) -> pd.Series:
    """For each column, the % of synthetic rows with a rare real value, less the % of real rows with another's."""

    def excess(name: str) -> float:
        counts = real[name].value_counts()
        holders, other_holders = fake[name].map(counts), real[name].map(counts) - 1
        return holders.between(1, COMMON - 1).mean() - other_holders.between(1, COMMON - 1).mean()

    return 100 * pd.Series({name: excess(name) for name in real.columns}).sort_values(ascending=False, kind="stable")


def check_held_out(real: pd.DataFrame, test: pd.DataFrame) -> None:
    """Against the training rows themselves, even a copy would look innocent."""
    repeated = 100 * float(row_hashes(real).duplicated(keep=False).mean())
    if (shared := _exact_matches(real, test)) > repeated + 25:
        raise ValueError(f"The held-out rows are not held out: {shared:.0f}% of them are among the real rows.")
