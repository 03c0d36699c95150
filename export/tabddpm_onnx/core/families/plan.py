"""How the tables of a schema hang together, and what each row is drawn from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..columns.layout import Flags, Positions
from ..formats.records import Data, Record
from ..rules.expressions import Expression
from .keys import ForeignKey

KeyPath = list[str]  # foreign keys, followed one after another


@dataclass(frozen=True)
class Link(ForeignKey):
    """A key of one column, with the rules that no real row broke. They name only earlier keys of its table."""

    count: str  # the parent's column that says how many children it has
    is_unique: bool = False
    differs_from: list[str] = field(default_factory=list)
    pairs_once_with: list[str] = field(default_factory=list)
    meets: list[list[KeyPath]] = field(default_factory=list)  # paths from the child and from the parent, to one row
    nulls: list[list[Any]] = field(default_factory=list)  # which earlier keys are null, and if this one then is
    follows: str | None = None  # a key whose children mostly have one such parent, as an album's tracks one genre
    follow_share: float = 0.0  # of its parents
    keeps_to: KeyPath = field(default_factory=list)  # to an ancestor that a parent's children share, such as a region

    @property
    def column(self) -> str:
        return self.columns[0]

    def nulls_beside(self, parents: Mapping[str, Positions], rows: int) -> tuple[Flags, Flags]:
        """The rows in which it must be null, and those in which it must be set."""
        must_be_set, must_be_null = result = np.zeros((2, rows), dtype=bool)
        for pattern, is_null in self.nulls:
            result[int(is_null)] |= np.all([(parents[key] < 0) == each for key, each in pattern.items()], axis=0)
        return must_be_null, must_be_set


@dataclass(frozen=True)
class TablePlan:
    name: str
    rows: int  # in the real table
    is_kept: bool = False  # a reference table, whose real rows are given out
    main: Link | None = None  # the parent whose children are drawn together
    others: list[Link] = field(default_factory=list)  # the parents that each row then chooses
    null_share: float = 0.0  # of the main key
    inherited: dict[str, tuple[KeyPath, str]] = field(default_factory=dict)  # context that is an ancestor's column
    remembered: list[str] = field(default_factory=list)  # what the next sibling is told of the last
    averaged: list[str] = field(default_factory=list)  # and of all earlier ones
    # A parent's column, as context, that is the sum of a child's column or formula, or counts one of its categories.
    totals: list[tuple[str, Expression, float | None]] = field(default_factory=list)
    order: str | None = None  # the column by which siblings ascend
    start: str | None = None  # the main parent's column that has its first child's value of it
    is_strict: bool = False  # no two siblings tie in it
    end: float = 0.0  # its upper bound
    moment: str | None = None  # of a series: the column that is given, and that is context to all others
    copied: dict[str, KeyPath] = field(default_factory=dict)  # columns that are given an ancestor's cell of their name
    total_digits: dict[str, int] = field(default_factory=dict)  # to which each of the totals is rounded
    has_open_totals: bool = False  # they hold beyond their column's real range too
    deadline: str | None = None  # context that no sibling's place in the order passes
    least_step: float = 0.0  # of the order's grid
    margin: float = 0.0  # that siblings leave before their deadline
    is_lumpy: bool = False  # so few families hold most of its rows that chance would miss its size

    @property
    def links(self) -> list[Link]:
        return [self.main, *self.others] if self.main else self.others

    def link(self, column: str) -> Link:
        return next(link for link in self.links if link.column == column)


Plan = Mapping[str, TablePlan]  # parents come first

_LINK = Record(Link, "parent count is_unique differs_from pairs_once_with meets", "nulls follows follow_share keeps_to")
_TABLE = Record(
    TablePlan,
    "name rows is_kept main others null_share inherited remembered averaged totals order start is_strict end",
    "moment copied total_digits has_open_totals deadline least_step margin is_lumpy",
)


def _write_link(link: Link) -> Data:
    return _LINK.write(link) | {"foreign_key": link.column, "parent_key": link.parent_columns[0]}


def _read_link(child: str, data: Data) -> Link:
    return _LINK.read(data, child=child, columns=(data["foreign_key"],), parent_columns=(data["parent_key"],))


def write_plan(plan: Plan) -> list[Data]:
    return [
        _TABLE.write(each) | {"main": each.main and _write_link(each.main), "others": [*map(_write_link, each.others)]}
        for each in plan.values()
    ]


def _read_table(data: Data) -> TablePlan:
    link = partial(_read_link, data["name"])
    return _TABLE.read(data, main=data["main"] and link(data["main"]), others=list(map(link, data["others"])))


def read_plan(data: list[Data]) -> Plan:
    return {each["name"]: _read_table(each) for each in data}


def root_of(plan: Plan, name: str) -> str:
    main = plan[name].main
    return root_of(plan, main.parent) if main else name
