"""The people, events and things that repeat in the rows of one table, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.columns.layout import Positions
from tabddpm_onnx.core.families.keys import Key
from tabddpm_onnx.core.flat.plan import Clock, RowOrder

NOBODY = -1  # the entity of a row whose key is null
BLOCKS_OF_TIME = 40  # of a series: each is held out whole


def codes_of(values: pd.Series) -> Positions:
    """Equal cells have one number, and null has `NOBODY`."""
    try:
        return pd.factorize(values)[0].astype(np.int64)
    except (TypeError, NotImplementedError):  # lists in cells, or a type of Arrow's that has no hash
        return pd.factorize(values.astype(object).map(repr, na_action="ignore"))[0].astype(np.int64)


def combined(parts: list[Positions]) -> Positions:
    """One number for each combination, in order of first appearance. `NOBODY` where every part is."""
    groups = np.zeros(len(parts[0]), dtype=np.int64)
    for part in parts:
        groups = pd.factorize(groups * (part.max(initial=0) + 2) + part + 1)[0]
    is_somebody = np.max(parts, axis=0) > NOBODY
    groups[is_somebody], groups[~is_somebody] = pd.factorize(groups[is_somebody])[0], NOBODY
    return groups.astype(np.int64)


@dataclass(frozen=True)
class Entity:
    name: str
    key: Key  # the columns that tell one from another
    columns: list[str]  # those that all its rows agree on, and that no outer entity has
    parents: list[str] = field(default_factory=list)  # the entities that it lies directly within
    is_thing: bool = False  # such as a product, which many people share
    is_personal: bool = False  # its header or its columns show a person
    is_optional: bool = False  # most rows have none
    id: str | None = None  # the column that is its key, if that is made up
    prefixes: list[str] = field(default_factory=list)  # of that id, if they mean something
    names: list[str] = field(default_factory=list)  # labels that each has to itself
    usual: list[str] = field(default_factory=list)  # columns in which its rows are alike, as a product's prices are


@dataclass(frozen=True)
class Entities:
    found: list[Entity] = field(default_factory=list)  # parents first
    person: str | None = None  # without one, each row is a person
    entries: dict[str, dict[str, Any]] = field(default_factory=dict)  # of the ids and names, which are made up
    order: RowOrder = field(default_factory=RowOrder)
    clock: Clock | None = None  # if the rows are one series in time

    def __bool__(self) -> bool:
        return bool(self.found or self.clock)

    def __getitem__(self, name: str) -> Entity:
        return next(entity for entity in self.found if entity.name == name)

    def outer(self, name: str) -> list[str]:
        """All that it lies within, the nearest first."""
        parents = self[name].parents
        return list(dict.fromkeys([*parents, *(each for parent in parents for each in self.outer(parent))]))

    def numbers(self, frame: pd.DataFrame, name: str) -> Positions:
        """Each row's entity. Where a key that most rows have is null, the row or its inner entity has a new one."""
        entity, named = self[name], frame.rename(columns=str)
        numbers = combined([codes_of(named[each]) for each in entity.key])
        if entity.is_optional or not (is_null := numbers == NOBODY).any():
            return numbers
        inner = [each for each in self.found if name in each.parents and not each.is_optional]
        others = self.numbers(frame, inner[0].name) if inner else np.arange(len(frame))
        return combined([numbers, np.where(is_null, others, NOBODY)])

    def people(self, frame: pd.DataFrame) -> Positions:
        """Each row's person, counted from 0."""
        return self.numbers(frame, self.person) if self.person else np.arange(len(frame))

    def held_out_together(self, frame: pd.DataFrame) -> Positions:
        """People; or blocks of time, since a row of a series is nearly its neighbour's twin."""
        if not self.clock:
            return self.people(frame)
        times = frame.rename(columns=str)[self.clock.column].to_numpy()
        ranks = np.argsort(np.argsort(times)) if times.dtype.kind == "M" else np.arange(len(frame))
        return ranks * BLOCKS_OF_TIME // len(frame)

    def summary(self, frame: pd.DataFrame) -> str:
        lines = [f"one series in time, by {self.clock.column}"] if self.clock else []
        for each in self.found:
            kind = "people" if each.name == self.person else "things" if each.is_thing else "entities"
            within = f" within {' and '.join(each.parents)}" * bool(each.parents)
            own = [name for name in each.columns if name != each.id]
            count = self.numbers(frame, each.name).max() + 1
            lines.append(f"{each.name}: {count:,} {kind}{within}" + f", with their own {', '.join(own)}" * bool(own))
        remedy = f"{option('person')} names the people's column, and {option('person', False)} learns single rows"
        return "\n  ".join([f"Found what repeats, which is drawn whole. {remedy}.", *lines])
