"""How the tables of a schema hang together, and what each row is drawn from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..formats.records import Data, Record

KeyPath = list[str]  # foreign keys, followed one after another


@dataclass(frozen=True)
class Link:
    """A foreign key, with the rules that it never broke in the real rows. They name only earlier keys of its table."""

    foreign_key: str
    parent: str
    parent_key: str
    count: str  # the parent's column that says how many children it has
    is_unique: bool = False
    differs_from: list[str] = field(default_factory=list)
    pairs_once_with: list[str] = field(default_factory=list)
    meets: list[list[KeyPath]] = field(
        default_factory=list
    )  # a path from the child and one from the parent, to one row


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

    @property
    def links(self) -> list[Link]:
        return [self.main, *self.others] if self.main else self.others

    def link(self, foreign_key: str) -> Link:
        return next(link for link in self.links if link.foreign_key == foreign_key)


Plan = Mapping[str, TablePlan]  # parents come first

_LINK = Record(Link, "foreign_key parent parent_key count is_unique differs_from pairs_once_with meets")
_TABLE = Record(
    TablePlan, "name rows is_kept main others null_share inherited remembered averaged totals order start is_strict end"
)


def write_plan(plan: Plan) -> list[Data]:
    return [
        _TABLE.write(table)
        | {"main": table.main and _LINK.write(table.main), "others": list(map(_LINK.write, table.others))}
        for table in plan.values()
    ]


def read_plan(data: list[Data]) -> Plan:
    return {
        each["name"]: replace(
            _TABLE.read(each),
            main=each["main"] and _LINK.read(each["main"]),
            others=list(map(_LINK.read, each["others"])),
        )
        for each in data
    }


def root_of(plan: Plan, name: str) -> str:
    main = plan[name].main
    return root_of(plan, main.parent) if main else name
