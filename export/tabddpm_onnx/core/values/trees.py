"""A key to its own table, as from staff to their bosses. Each row takes an earlier one, at the real rows' depths."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

REMEMBERED = 1_000  # parents at each depth, from one part to the next


@dataclass(frozen=True)
class Tree:
    column: str
    key: str  # the column that it points at
    may_be_null: bool  # or else a root points at itself
    levels: list[int]  # how many real rows lie at each depth
    inner: list[int]  # and how many of those have children
    within: list[str] = field(default_factory=list)  # what a row shares with its parent
    is_unique: bool = False


class Grower:
    """It grows one run of rows, a part at a time."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.open: dict[Hashable, dict[int, list[Any]]] = defaultdict(dict)  # by group and depth: keys of parents

    def _depths(self, rows: pd.DataFrame, groups: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Those that the rows ask for. Only in a loose forest do roots stand anywhere, as they were drawn."""
        tree, is_single = self.tree, self.tree.levels[0] == 1
        is_drawn = tree.may_be_null and not (is_single or tree.within)
        running = np.cumsum([0 if is_single or is_drawn else tree.levels[0], *tree.levels[1:]])
        depths = np.searchsorted(running, (np.arange(len(rows)) + 0.5) * running[-1] / max(1, len(rows)))
        depths = depths.clip(max=len(running) - 1)[random.permutation(len(rows))]
        if is_drawn:
            return np.where(rows[tree.column].isna(), 0, depths)
        depths[np.argsort(groups, kind="stable")] = depths[np.lexsort((depths, groups))]
        return depths

    def parents(self, rows: pd.DataFrame, random: np.random.Generator) -> pd.Series:
        tree, parents = self.tree, []
        groups = rows.groupby(tree.within, dropna=False, observed=True).ngroup() if tree.within else [0] * len(rows)
        depths, chances = (
            self._depths(rows, np.asarray(groups), random).tolist(),
            random.random((len(rows), 2)).tolist(),
        )
        for key, group, wanted, (pick, luck) in zip(rows[tree.key].tolist(), groups, depths, chances, strict=True):
            levels = self.open[group]
            above = [depth for depth in levels if depth < wanted] or list(levels if wanted else ())
            depth, parent = 0, None if tree.may_be_null else key
            if above:
                keys = levels[nearest := max(above)]
                depth, parent = nearest + 1, keys.pop() if tree.is_unique else keys[int(pick * len(keys))]
                if not keys:
                    del levels[nearest]
            level = min(depth, len(tree.levels) - 1)
            if tree.is_unique or depth not in levels or luck * tree.levels[level] < tree.inner[level]:
                levels.setdefault(depth, []).append(key)
            parents.append(parent)
        lasting = {} if tree.within else {depth: keys[-REMEMBERED:] for depth, keys in self.open[0].items()}
        self.open = defaultdict(dict, {0: lasting})
        return pd.Series(parents, rows.index, object)
