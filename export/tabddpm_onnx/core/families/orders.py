"""What is asked of each table."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..columns.cells import Request
from ..columns.column import Column
from ..drawing.pipeline import is_unseen
from .database import Parents
from .keys import ForeignKey
from .plan import Plan, TablePlan

BATCH_ROWS = 50_000  # bounds the working memory
FAR, FEW_ROWS = 0.2, 2  # a table may miss its size by that share, or by so many rows


@dataclass(frozen=True)
class Order:
    """A child table that is asked nothing has as many rows as its parents drew."""

    rows: int  # of a root table; of any other, about as many as are expected
    is_exact: bool = False  # as far as the real sizes of families and their rules allow
    at_most: int | None = None
    given: Request | None = None  # for each row of a root table, or of one with given `parents`
    parents: Parents | None = None  # of each row, among those that were ordered of the parent's table
    family_size: int | None = None
    batch_rows: int = BATCH_ROWS
    is_firm: bool = False  # and beyond those, rather than end far from `rows`
    condition: Request | None = None  # of one row, for all rows
    names: tuple[str, ...] = ()  # made-up columns that tell its rows apart


def is_far(rows: float, wanted: float) -> bool:
    return abs(rows - wanted) > max(FEW_ROWS, FAR * wanted) or bool(wanted and not rows)


def _room(plan: Plan, table: TablePlan, sizes: Mapping[str, int]) -> float:
    """The most rows that its unique keys allow. A real table that has more has null keys."""
    groups = [[link.parent] for link in table.links if link.is_unique]
    groups += [[link.parent, table.link(key).parent] for link in table.others for key in link.pairs_once_with]
    rooms = (
        math.prod(sizes[name] for name in names) * max(1, table.rows / math.prod(plan[name].rows for name in names))
        for names in groups
    )
    return min(rooms, default=math.inf)


def sizes_at(plan: Plan, scale: float, least: Mapping[str, int] | None = None) -> dict[str, int]:
    """No table is empty, and one that is kept has its size."""
    sizes: dict[str, int] = {}
    for name, table in plan.items():
        wanted = max(round(scale * table.rows), (least or {}).get(name, 1))
        sizes[name] = table.rows if table.is_kept else int(min(wanted, _room(plan, table, sizes)))
    return sizes


def with_conditions(plan: Plan, orders: Mapping[str, Order], conditions: Mapping[str, Request]) -> dict[str, Order]:
    """Below a condition, families have the sizes that suit it."""
    result, below = dict(orders), set[str]()
    for name, order in ((name, orders[name]) for name in plan if name in orders):
        if (main := plan[name].main) and (
            main.parent in below or main.parent in conditions or orders[main.parent].given
        ):
            below.add(name)
            order = replace(order, is_exact=False, is_firm=False)
        result[name] = replace(order, condition=conditions.get(name))
    return result


class Addresses:
    """The columns that a condition may name: as TABLE.COLUMN, or alone where only one table has the name."""

    def __init__(self, tables: Mapping[str, Iterable[Column]], keys: Iterable[ForeignKey]) -> None:
        self._found: dict[str, tuple[str, Column]] = {}
        pointing = {(key.child, name) for key in keys for name in key.columns}
        pairs = [
            (name, column)
            for name, columns in tables.items()
            for column in columns
            if not is_unseen(column.name) and (name, column.name) not in pointing
        ]
        names = [column.name for _, column in pairs]
        for name, column in pairs:
            self._found[f"{name}.{column.name}"] = name, column
            self._found |= {column.name: (name, column)} if names.count(column.name) == 1 else {}

    @property
    def columns(self) -> dict[str, Column]:
        return {address: replace(column, header=address) for address, (_, column) in self._found.items()}

    def by_table(self, conditions: Mapping[Hashable, Any]) -> dict[str, dict[Hashable, Any]]:
        result: dict[str, dict[Hashable, Any]] = {}
        for address, asked in conditions.items():
            if str(address) not in self._found:
                raise ValueError(f"A condition takes TABLE.COLUMN of a table that is drawn, not {address!r}.")
            name, column = self._found[str(address)]
            if column.is_key:
                raise ValueError(f"Column {address!r} is a key, so it cannot be the same in all rows.")
            result.setdefault(name, {})[column.name] = asked
        return result
