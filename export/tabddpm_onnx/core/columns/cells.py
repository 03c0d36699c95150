"""What is asked of each row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .layout import Positions

# Known values by column. A series is indexed by row position, and holds only the rows where it is known.
Cells = dict[str, pd.Series]


@dataclass
class Request:
    rows: int
    cells: Cells = field(default_factory=dict)
    not_null: dict[str, Positions] = field(default_factory=dict)
    predicates: Cells = field(default_factory=dict)  # each cell a `Predicate`
    is_strict: bool = False  # the cells are conditions, and not facts that outrank a found rule

    @classmethod
    def joined(cls, parts: Sequence[Request]) -> Request:
        """One after another."""
        whole = cls(0, is_strict=all(part.is_strict for part in parts))
        for part in parts:
            cells, predicates = (
                {name: each.set_axis(each.index + whole.rows) for name, each in asked.items()}
                for asked in (part.cells, part.predicates)
            )
            whole.cells, whole.predicates = merged(whole.cells, cells), merged(whole.predicates, predicates)
            whole.rows += part.rows
        return whole

    def left_open(self, cells: Cells) -> Cells:
        """Those of them about which nothing is asked."""
        asked = {name: [each[name].index for each in (self.cells, self.predicates) if name in each] for name in cells}
        return {name: cells[name].drop(np.concatenate([[], *asked[name]]), errors="ignore") for name in cells}

    def take(self, rows: Positions) -> Request:
        """For candidates drawn for those rows."""
        not_null = {name: np.flatnonzero(np.isin(rows, needed)) for name, needed in self.not_null.items()}
        return Request(len(rows), _take(self.cells, rows), not_null, _take(self.predicates, rows), self.is_strict)


def _take(cells: Cells, rows: Positions) -> Cells:
    result = {}
    for name, values in cells.items():
        sources = values.index.get_indexer(pd.Index(rows))
        result[name] = values.iloc[sources[sources >= 0]].set_axis(np.flatnonzero(sources >= 0))
    return result


def overwrite(frame: pd.DataFrame, cells: Cells) -> None:
    for name, values in cells.items():
        if name not in frame or not len(values):
            continue
        drawn = frame[name]
        if values.dtype != drawn.dtype and object in (values.dtype, drawn.dtype):
            values, drawn = values.astype(object), drawn.astype(object)
        if not values.index.equals(frame.index):
            is_known = frame.index.isin(values.index)
            parts = [values.reindex(frame.index[is_known]), drawn[~is_known]]
            values = pd.concat([part for part in parts if len(part)] or parts[:1])
        frame[name] = values


def merged(first: Cells, second: Cells) -> Cells:
    """They share no cell."""
    both = {name: pd.concat([first[name], second[name]]) for name in first.keys() & second.keys()}
    return first | second | both
