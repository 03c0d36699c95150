"""Rows of related tables in hand, real or drawn. They point at their parents by position; keys come last."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..columns.column import Column
from ..columns.layout import Positions
from ..drawing.pipeline import of_family
from ..rules.expressions import Values
from ..rules.floats import bounds_of, to_floats
from .plan import KeyPath, Plan

Parents = dict[str, Positions]  # by foreign key; NO_PARENT where it is null
NO_PARENT = -1
ROW = of_family("row")  # a reference table's position, as a category


def at(values: NDArray[Any], positions: Positions, absent: float = np.nan) -> NDArray[Any]:
    """`absent` stands in for NO_PARENT."""
    if not len(values):
        return np.full(len(positions), absent)
    return np.where(positions == NO_PARENT, absent, values[positions])


def floats_of(plain: pd.DataFrame, columns: Mapping[str, Column]) -> Values:
    """As rules see them. Generated columns say nothing of a row."""
    learned = {name: column for name, column in columns.items() if column.kind != "generated" and name in plain}
    return {name: to_floats(column, plain[name]) for name, column in learned.items()}


def drawn_range(column: Column) -> tuple[float, float]:
    """As floats. Whatever is worked out from other rows must stay within it."""
    return bounds_of(column, is_drawn=True)


@dataclass
class LinkedRows:
    plain: pd.DataFrame
    floats: Values
    parents: Parents

    def __len__(self) -> int:
        return len(self.plain)


class Database:
    def __init__(self, plan: Plan, tables: Mapping[str, LinkedRows]) -> None:
        self.plan, self.tables = plan, dict(tables)

    def follow(self, name: str, parents: Parents, path: KeyPath) -> tuple[str, Positions]:
        """Where a path leads from rows of the table `name` that have those `parents`."""
        name, positions = self.plan[name].link(path[0]).parent, parents[path[0]]
        for key in path[1:]:
            name, positions = self.plan[name].link(key).parent, at(self.tables[name].parents[key], positions, NO_PARENT)
        return name, positions

    def inherit(self, name: str, parents: Parents) -> Values:
        """The ancestors' columns that those `parents` lead to."""
        context = {}
        for alias, (path, column) in self.plan[name].inherited.items():
            if path[0] in parents:
                ancestor, positions = self.follow(name, parents, path)
                context[alias] = at(self.tables[ancestor].floats[column], positions)
        return context
