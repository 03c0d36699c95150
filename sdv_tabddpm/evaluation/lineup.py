"""Who is suspected of having been in the table, and how the clues of their rows make one score for each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from tabddpm_onnx.core.columns.layout import Flags, Floats, Positions

from ..related.sides import Ownership
from .coding import MIN_ROWS
from .people import FEWEST_PEOPLE, Population

SUSPECTS = 1_500  # the most on each side
ROWS_OF_A_SUSPECT = 20  # the most that are looked at, in each table
MEMBER_SHARE = 0.25  # the most of the real people who are suspects; the attacker knows all others


@dataclass(frozen=True)
class Picked:
    """Positions among the rows of one table."""

    suspected: Positions
    suspects: Positions  # whose each of those is, by their place in the lineup
    known: Positions

    @property
    def is_telling(self) -> bool:
        return bool(len(self.suspected)) and len(self.known) >= MIN_ROWS

    def split(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The suspects' rows, and the known ones."""
        return rows.iloc[self.suspected].reset_index(drop=True), rows.iloc[self.known].reset_index(drop=True)

    def clues(self, values: Floats) -> pd.DataFrame:
        """`values` are of the suspected rows."""
        return pd.DataFrame(values, self.suspects)


@dataclass(frozen=True)
class Lineup:
    """People are counted as `Ownership` counts them."""

    suspects: Positions
    fitted: int  # people
    unit: str

    @classmethod
    def of(cls, fitted: int, held_out: int, unit: str = "people") -> Lineup:
        random, count = np.random.default_rng(0), min(SUSPECTS, int(MEMBER_SHARE * fitted))
        if count < MIN_ROWS:
            raise ValueError(f"An audit needs at least {MIN_ROWS / MEMBER_SHARE:.0f} real {unit}, not {fitted}.")
        if held_out < FEWEST_PEOPLE:
            raise ValueError(f"An audit needs at least {FEWEST_PEOPLE} held-out {unit}, not {held_out}.")
        members, others = random.permutation(fitted)[:count], random.permutation(held_out)[:SUSPECTS]
        return cls(np.concatenate([members, fitted + others]), fitted, unit)

    @classmethod
    def among(cls, people: Population) -> Lineup:
        unit = "blocks of time" if people.entities.clock else "people" if people.entities.person else "rows"
        return cls.of(people.real.count, people.needed_control().count, unit)

    @property
    def is_member(self) -> Flags:
        return self.suspects < self.fitted

    @property
    def figures(self) -> dict[str, int | str]:
        members = int(self.is_member.sum())
        return {"members": members, "others": len(self.suspects) - members, "fitted": self.fitted, "unit": self.unit}

    def pick(self, ownership: Ownership) -> Picked:
        places = pd.Series(pd.Index(self.suspects).get_indexer(pd.Index(ownership.owners)))
        shuffled = places[places >= 0].sample(frac=1, random_state=0)
        chosen = shuffled.groupby(shuffled).head(ROWS_OF_A_SUSPECT).sort_values(kind="stable")
        return Picked(chosen.index.to_numpy(), chosen.to_numpy(), np.flatnonzero(ownership.is_real & (places < 0)))

    def _for_everyone(self, pooled: Sequence[pd.DataFrame]) -> Floats:
        """A table says nothing of a suspect who has no row in it."""
        return np.hstack([each.reindex(range(len(self.suspects)), fill_value=0).to_numpy(float) for each in pooled])

    def counted(self, clues: Sequence[pd.DataFrame]) -> Floats:
        """The sum, over the tables, of the mean of each suspect's rows."""
        return np.asarray(self._for_everyone([each.groupby(level=0).mean() for each in clues]).sum(axis=1))

    def weighed(self, clues: Sequence[pd.DataFrame]) -> Floats:
        """With weights that were learned from other suspects."""
        # Over the root of their number, the sum of many rows strays by chance as far as one row does.
        people = [(each - each.mean()).groupby(level=0) for each in clues]
        pooled = self._for_everyone([rows.sum().div(np.sqrt(rows.size()), axis=0) for rows in people])
        pooled = (pooled - pooled.mean(0)) / (pooled.std(0) + 1e-12)
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        attacker = LogisticRegression(fit_intercept=False, class_weight="balanced")
        return np.asarray(cross_val_predict(attacker, pooled, self.is_member, cv=folds, method="decision_function"))
