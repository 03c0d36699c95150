"""Where each column of a flat table is drawn, and in which order its rows stand."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..columns.layout import Floats, Positions
from ..families.plan import KeyPath
from ..formats.records import Record
from ..rules.expressions import month_start

PREFIX_AND_NUMBER = r"(?s)^(.*?)(\d+\D*)$"  # of an id
LISTED = "is in the catalogue"  # a thing's hidden column


def prefix_of(name: str) -> str:
    """An entity's hidden column: what its id starts with. It is null where the id is."""
    return f"prefix of {name}"


@dataclass(frozen=True)
class Clock:
    """The moments of a series, on its own zone's clock: the same `offsets` in every `period`."""

    column: str
    start: float  # in seconds, or in months since 1970
    period: float
    offsets: list[float]
    length: int  # the rows after which it starts over
    is_monthly: bool = False  # then one offset counts seconds from each month's start, and may be negative
    is_absolute: bool = False  # it goes by UTC, since its steps are shorter than a day and ignore summer time

    def moments(self, rows: Positions) -> Floats:
        periods, places = np.divmod(rows % self.length, len(self.offsets))
        starts = self.start + periods * self.period
        return np.asarray((month_start(starts) if self.is_monthly else starts) + np.array(self.offsets)[places])


@dataclass(frozen=True)
class RowOrder:
    by: str | None = None  # a column in which the whole file ascends
    together: str | None = None  # or else an entity whose rows stand side by side; with neither they are shuffled
    is_reversed: bool = False  # the newest come first


@dataclass(frozen=True)
class FlatPlan:
    rows: str  # the table that has a row for each of the user's
    headers: list[Hashable]
    homes: dict[str, str]  # the table of each column
    paths: dict[str, KeyPath]  # from `rows` to each entity's table
    ids: dict[str, str]  # of the entities that have one
    dtypes: dict[str, dict[str, Any]]  # of the ids that have a prefix
    things: list[str]  # tables that all rows share, and that keep their real size
    catalogues: dict[str, dict[str, list[Any]]]  # cells of the real things that enough people have
    names: dict[str, list[str]]  # columns that tell an entity as well as its id does
    order: RowOrder = field(default_factory=RowOrder)
    clock: Clock | None = None


FLAT_PLAN = Record(
    FlatPlan,
    "rows headers homes paths ids dtypes things catalogues names order clock",
    order=Record(RowOrder, "by together is_reversed"),
    clock=Record(Clock, "column start period offsets length is_monthly is_absolute"),
)
