"""How near coded synthetic rows lie to the rows that they were learned from."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from tabddpm_onnx.core.columns.layout import Positions

from ..measures.neighbours import min_max_scaled, nearest
from ..table.crowd import COMMON
from .chance import auc_deviation, independent_rows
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


def copy_limits(real_rows: int, deviations: Mapping[str, float]) -> tuple[float, float]:
    """The most copying and clones that pass for chance. Both are noisier on a small table, and among few people."""
    copying, clones = (0.25, 6.0) if real_rows < SMALL_TABLE else (0.15, 2.0)
    return max(copying, 2 * deviations.get("copying", 0)), max(clones, 3 * deviations.get("clones", 0))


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
    """The three sets of rows with numbers as ranks, in which a long tail cannot hide a column.

    `groups` number the people of the real and of the held-out rows from 0, unless each row is one.
    """

    def __init__(
        self,
        real: pd.DataFrame,
        test: pd.DataFrame,
        fake: pd.DataFrame,
        categorical: Collection[str],
        groups: Sequence[Positions] = (),
    ) -> None:
        self.categorical = list(categorical)
        self.groups = dict(zip(("real", "test"), groups or (np.arange(len(real)), np.arange(len(test))), strict=True))
        self.has_twins = bool(self.groups["real"].max() + 1 < len(real))
        self._found: dict[tuple[str, str], list[np.ndarray]] = {}
        rows = pd.concat([real, test, fake], keys=["real", "test", "fake"])
        ranks = pd.concat(
            [rows.drop(columns=self.categorical).rank(pct=True).fillna(-0.5), rows[self.categorical]], axis=1
        )
        self.sides = {name: pd.DataFrame(ranks.loc[name]).reset_index(drop=True) for name in ("real", "test", "fake")}

    def _nearest(self, start: str, end: str) -> list[np.ndarray]:
        if (start, end) not in self._found:
            found = nearest(at_most(self.sides[start], QUERY_ROWS), self.sides[end], self.categorical, 0.5)
            self._found[start, end] = [each[:, 0] for each in found]
        return self._found[start, end]

    def distances(self, start: str, end: str) -> np.ndarray:
        return self._nearest(start, end)[0]

    def by_person(self, side: str, figures: np.ndarray) -> np.ndarray:
        """The means of a figure for each row of that side that is queried."""
        groups = self.groups[side][at_most(self.sides[side], QUERY_ROWS).index]
        return pd.Series(figures).groupby(groups, sort=False).mean().to_numpy()

    def copying_and_clones(self) -> tuple[float, float]:
        to_real, to_test = self.distances("fake", "real"), self.distances("fake", "test")
        chance = len(self.sides["real"]) / (len(self.sides["real"]) + len(self.sides["test"]))
        nearer = np.where(np.abs(to_real - to_test) <= TIE, chance, to_real < to_test).mean()
        return float((nearer - chance) / (1 - chance)), self._clones(to_real)

    def _to_batches(self, queries: pd.DataFrame, side: str, size: int) -> np.ndarray:
        """Each query's distance to each random batch of `size` rows, in which people stay together."""
        rows = self.sides[side].sample(frac=1, random_state=0)
        rows = rows.take(np.argsort(pd.factorize(self.groups[side][rows.index])[0], kind="stable"))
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
        members, others = (self.by_person(side, self.distances(side, "fake")) for side in ("real", "test"))
        distances = np.concatenate([members, others])
        return float(roc_auc_score(np.arange(len(distances)) < len(members), -distances))

    def deviations(self) -> dict[str, float]:
        """How each figure varies with which people were held out. Single rows have fixed limits instead."""
        if not self.has_twins:
            return {}
        (to_real, in_real), (to_test, in_test) = (self._nearest("fake", side) for side in ("real", "test"))
        real, test = self.groups["real"], self.groups["test"] + self.groups["real"].max() + 1
        sizes = np.bincount(np.concatenate([real, test])) / (len(real) + len(test))
        is_clear, is_held = np.abs(to_real - to_test) > TIE, np.arange(len(sizes)) > real.max()
        owners = np.where(to_real < to_test, real[in_real], test[in_test])[is_clear]
        surplus = np.bincount(owners, minlength=len(sizes)) / len(is_clear) - sizes * is_clear.mean()
        for side in (is_held, ~is_held):  # or copying itself would count as noise
            surplus[side] -= surplus[side].sum() * sizes[side] / sizes[side].sum()
        spread = np.linalg.norm(surplus) * is_held.std()
        # Near-clones cluster in people, though less than whole rows do.
        witnesses = len(to_real) * np.sqrt(independent_rows(real) / len(real))
        return {
            "copying": float(spread / sizes[is_held].sum()),
            "clones": clone_noise(len(real), len(test), max(1, round(witnesses))),
            "membership": auc_deviation((~is_held).sum(), is_held.sum()),
        }


def measure_privacy(
    real: pd.DataFrame,
    fake: pd.DataFrame,
    test: pd.DataFrame | None,
    categorical: Collection[str],
    ranked: Ranked | None = None,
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
        ranked = ranked or Ranked(real, test, fake, categorical)
        figures += [*ranked.copying_and_clones(), ranked.membership()]
    return Privacy(*figures), distances


def copied_values(real: pd.DataFrame, fake: pd.DataFrame, people: pd.Series) -> pd.Series:
    """For each column, the % of synthetic rows with a rare real value, less the % of real rows with another's."""

    def excess(name: str) -> float:
        counts = people.groupby(real[name]).nunique()
        holders, other_holders = fake[name].map(counts), real[name].map(counts) - 1
        return holders.between(1, COMMON - 1).mean() - other_holders.between(1, COMMON - 1).mean()

    return 100 * pd.Series({name: excess(name) for name in real.columns}).sort_values(ascending=False, kind="stable")
