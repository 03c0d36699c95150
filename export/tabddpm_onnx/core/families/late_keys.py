"""Keys that are filled once all tables are drawn: one of each cycle, and those of a catalogue to drawn rows."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .keys import ForeignKey, key_index


@dataclass(frozen=True)
class LateKey:
    key: ForeignKey
    share: float  # that have a parent, of the rows to which no earlier key has given one
    is_unique: bool
    within: list[list[str]] = field(default_factory=list)  # a child's column, and the parent's that it equals

    @property
    def own(self) -> list[str]:
        return [name for name in self.key.columns if all(name != shared for shared, _ in self.within)]

    def parent_rows(self, children: pd.DataFrame, parents: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
        """Evenly, among the parents of each row's own group. One that has none takes any, if it must have a parent."""
        rows, free = np.full(len(children), -1), np.ones(len(parents), dtype=bool)
        is_wanted = children[self.own[0]].isna().to_numpy() & (random.random(len(children)) < self.share)
        if self.within:
            ours, theirs = (
                key_index(*each) for each in zip((children, parents), zip(*self.within, strict=True), strict=True)
            )
            groups = theirs.unique()
            asking, offered = (
                pd.Series(np.arange(len(side))).groupby(groups.get_indexer(side)).indices for side in (ours, theirs)
            )
            for group in sorted(asking.keys() & offered.keys()):  # type: ignore[type-var]
                wanting = np.asarray(asking[group])[is_wanted[asking[group]]]
                rows[wanting] = np.resize(random.permutation(offered[group]), len(wanting))
            free[rows[rows >= 0]] = not self.is_unique
            is_wanted &= (rows < 0) & (self.share == 1)
        wanting = random.permutation(np.flatnonzero(is_wanted))
        if self.is_unique and self.share < 1:
            wanting = wanting[: free.sum()]
        if len(parents):
            options = np.flatnonzero(free) if free.any() else np.arange(len(parents))
            rows[wanting] = np.resize(random.permutation(options), len(wanting))
        return rows
