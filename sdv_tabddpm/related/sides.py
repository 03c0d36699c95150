"""Real and held-out rows as one database, with the person that each row belongs to.

Apart, the two would differ in more than membership: a product has fewer buyers among the held-out people.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Flags, Positions
from tabddpm_onnx.core.families.database import NO_PARENT, at
from tabddpm_onnx.core.families.keys import ForeignKey, Tables, key_index

from ..schema.entities import NOBODY
from .links import main_first, parents_first

SHARED = 0.5  # of a table's held-out rows are real ones too, if it is a list that both sides use


@dataclass(frozen=True)
class Ownership:
    """Of one table's rows. People are counted from 0 through both sides, the real ones first."""

    owners: Positions  # NOBODY for a row that several people share
    is_real: Flags

    @classmethod
    def of(cls, real: Positions, held_out: Positions) -> Ownership:
        """Each side counts its people from 0."""
        owners = np.concatenate([real, real.max() + 1 + held_out])
        return cls(owners, np.arange(len(owners)) < len(real))

    def take(self, rows: Positions) -> Ownership:
        return Ownership(self.owners[rows], self.is_real[rows])

    def above(self, parents: Positions, count: int) -> Ownership:
        """Of so many parents of these rows. One is a person's if all its children are."""
        owners = pd.Series(self.owners).groupby(parents)
        only = owners.min().where(owners.min() == owners.max()).reindex(range(count))
        return Ownership(only.fillna(NOBODY).to_numpy(np.int64), np.isin(np.arange(count), parents[self.is_real]))


@dataclass(frozen=True)
class Sides:
    tables: Tables
    parents: dict[ForeignKey, Positions]
    ownership: dict[str, Ownership]

    @classmethod
    def of_one_table(cls, tables: Tables, keys: Sequence[ForeignKey], name: str, owned: Ownership) -> Sides:
        """`tables` were split off one, of which `name` has every row."""
        parents = {key: key.parent_rows(tables[key.child], tables[key.parent]) for key in keys}
        ownership = {name: owned}
        for child in reversed(parents_first(tables, keys)):
            for key in (key for key in keys if key.child == child and key.parent not in ownership):
                ownership[key.parent] = ownership[child].above(parents[key], len(tables[key.parent]))
        return cls(tables, parents, ownership)


def _among(rows: pd.DataFrame, others: pd.DataFrame) -> Flags:
    columns = tuple(map(str, others))
    return np.asarray(key_index(rows, columns).isin(key_index(others, columns)))


class HeldOutFamilies:
    """The people are the rows of the topmost tables that have rows of their own in `test`. All below is theirs."""

    def __init__(self, real: Tables, test: Tables, keys: Sequence[ForeignKey], kept: Collection[str]) -> None:
        self.real, self.keys, self.kept, self.order = real, keys, kept, parents_first(real, keys)
        self.roots: list[str] = []
        self.test: dict[str, pd.DataFrame] = {}  # without the rows that the real tables have too
        personal = set[str]()
        for name in self.order:
            rows = test.get(name, real[name].iloc[:0])
            if missing := [column for column in real[name] if column not in rows]:
                raise ValueError(f"The held-out table {name!r} has no column {missing[0]!r}.")
            if any(key.child == name and key.parent in personal for key in keys):
                personal.add(name)
            elif len(rows):
                is_shared = _among(rows, real[name])
                if name not in kept and is_shared.mean() < SHARED:
                    self.roots.append(name)
                    personal.add(name)
                else:
                    rows = rows[~is_shared]
            self.test[name] = rows[list(real[name])]
        if not self.roots:
            raise ValueError("The held-out tables are not held out: none has mostly rows that the real ones lack.")

    @property
    def people(self) -> tuple[int, int]:
        """How many are real, and how many held out."""
        real, held_out = (sum(len(side[name]) for name in self.roots) for side in (self.real, self.test))
        return real, held_out

    def _parents(self, key: ForeignKey) -> Positions:
        """A held-out row looks on its own side first, since that may count its ids anew."""
        real, children = self.real[key.parent], self.test[key.child]
        own = key.parent_rows(children, self.test[key.parent])
        held_out = np.where(own == NO_PARENT, key.parent_rows(children, real), len(real) + own)
        if orphans := int((key.is_set(children) & (held_out == NO_PARENT)).sum()):
            raise ValueError(f"{orphans:,} held-out rows have no parent by {key}. Hold out whole families.")
        return np.concatenate([key.parent_rows(self.real[key.child], real), held_out])

    def sides(self) -> Sides:
        parents, tables, ownership = {key: self._parents(key) for key in self.keys}, {}, dict[str, Ownership]()
        firsts = np.array([0, self.people[0]])
        for name in self.order:
            real, test = self.real[name], self.test[name]
            tables[name] = pd.concat([real, test] if len(test) else [real], ignore_index=True)
            is_real, owners = np.arange(len(tables[name])) < len(real), np.full(len(tables[name]), NOBODY)
            if name in self.roots:
                owners = np.concatenate([firsts[0] + np.arange(len(real)), firsts[1] + np.arange(len(test))])
                firsts += len(real), len(test)
            is_apart = np.ones(len(owners), dtype=bool)
            for key in main_first([key for key in self.keys if key.child == name], tables, self.kept):
                theirs = at(ownership[key.parent].owners, parents[key], NOBODY)
                owners = np.where(owners == NOBODY, theirs, owners)
                # A row with a second person who is held out was not learned, whoever its first person is.
                is_apart &= (theirs == owners) | (theirs < self.people[0])
            owners = np.where(is_apart & ((owners < self.people[0]) == is_real), owners, NOBODY)
            ownership[name] = Ownership(owners, is_real)
        return Sides(tables, parents, ownership)
