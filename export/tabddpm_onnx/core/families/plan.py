"""How the tables of a schema hang together, and what each row is drawn from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from ..formats.records import Data, Record
from .keys import ForeignKey

KeyPath = list[str]  # foreign keys, followed one after another


@dataclass(frozen=True)
class Link(ForeignKey):
    """A key of one column, with the rules that no real row broke. They name only earlier keys of its table."""

    count: str  # the parent's column that says how many children it has
    is_unique: bool = False
    differs_from: list[str] = field(default_factory=list)
    pairs_once_with: list[str] = field(default_factory=list)
    meets: list[list[KeyPath]] = field(
        default_factory=list
    )  # a path from the child and one from the parent, to one row

    @property
    def column(self) -> str:
        return self.columns[0]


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
    # A parent's column, as context, that is the sum of a child's column, or counts one of its categories.
    totals: list[tuple[str, str, float | None]] = field(default_factory=list)
    order: str | None = None  # the column by which siblings ascend
    start: str | None = None  # the main parent's column that has its first child's value of it
    is_strict: bool = False  # no two siblings tie in it
    end: float = 0.0  # its upper bound
    moment: str | None = None  # of a series: the column that is given, and that is context to all others
    copied: dict[str, KeyPath] = field(default_factory=dict)  # columns that are given an ancestor's cell of their name

    @property
    def links(self) -> list[Link]:
        return [self.main, *self.others] if self.main else self.others

    def link(self, column: str) -> Link:
        return next(link for link in self.links if link.column == column)


Plan = Mapping[str, TablePlan]  # parents come first

_LINK = Record(Link, "parent count is_unique differs_from pairs_once_with meets")
_TABLE = Record(
    TablePlan,
    "name rows is_kept main others null_share inherited remembered averaged totals order start is_strict end",
    "moment copied",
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
