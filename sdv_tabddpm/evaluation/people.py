"""The rows that are compared, each with whose it is. One person's rows are twins, and count as one witness."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.columns.layout import Flags, Positions
from tabddpm_onnx.core.families.keys import key_text

from ..adapter.errors import as_invalid_data
from ..detect.entities import Person, find_entities
from ..detect.series import WEEK
from ..schema.entities import Entities
from .chance import independent_rows
from .closeness import Ranked
from .coding import MIN_ROWS, Coding, as_frame, only_table, row_hashes

FEWEST_PEOPLE = 5  # with fewer on a side, its rows cannot be dealt into folds by person


def entities_in(real: Any, metadata: Any, person: Person) -> Entities:
    frame = as_frame(real)
    with as_invalid_data():
        return find_entities(frame, only_table(metadata).columns, person)


def comparable_text(cells: pd.Series) -> pd.Series:
    return key_text(cells.dropna().astype(str)).str.strip().str.casefold()


@dataclass(frozen=True, eq=False)
class Side:
    """The real, the synthetic or the held-out rows."""

    coding: Coding
    given: pd.DataFrame
    coded: pd.DataFrame
    together: Positions | None = None  # a number for each person, family or block of time, unless rows stand alone

    @cached_property
    def groups(self) -> Positions:
        return np.arange(len(self.coded)) if self.together is None else pd.factorize(self.together)[0]

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def has_twins(self) -> bool:
        return self.count < len(self.groups)

    @property
    def independent_rows(self) -> float:
        return independent_rows(self.groups)

    @cached_property
    def values(self) -> pd.DataFrame:
        """Every column in a form that is equal across sides, whatever their spelling. One that is missing is null."""

        def values(name: str) -> pd.Series:
            if name in self.coded and name not in self.coding.categorical:
                return self.coded[name].round(6) + 0.0
            return comparable_text(self.given.get(name, pd.Series()))

        names = [name for name in (*self.coding.entries, *self.coding.left_out) if name not in self.coding.words]
        return pd.DataFrame({name: values(name) for name in names}, self.coded.index)

    def where(self, is_kept: Flags) -> Side:
        given, coded = (rows[is_kept].reset_index(drop=True) for rows in (self.given, self.coded))
        return Side(self.coding, given, coded, None if self.together is None else self.together[is_kept])


def check_held_out(real: pd.DataFrame, test: pd.DataFrame) -> None:
    """Against the training rows themselves, even a copy would look innocent."""
    hashes = row_hashes(real)
    if (shared := row_hashes(test).isin(hashes).mean()) > hashes.duplicated(keep=False).mean() + 0.25:
        raise ValueError(f"The held-out rows are not held out: {shared:.0%} of them are among the real rows.")


class Population:
    """The real rows, and as their control those of the `test` rows that are other people's."""

    def __init__(self, real: Any, metadata: Any, test: Any, entities: Entities) -> None:
        self.entities, frame, self.caveats = entities, as_frame(real), list[str]()
        self.coding = Coding(frame, metadata, entities.people(frame), entities.entries)
        self.real = self._side(frame, self.coding.real)
        self.test = self.control = None if test is None else self.side(test, "held-out")
        if self.test:
            check_held_out(self.real.coded, self.test.coded)
            self.control = self._others(self.test) if entities.person else self.test
            self._check_blocks(self.test)

    def side(self, rows: Any, role: str = "synthetic") -> Side:
        return self._side(as_frame(rows), self.coding(rows, role))

    def _side(self, given: pd.DataFrame, coded: pd.DataFrame) -> Side:
        entities = self.entities
        if not (entities.person or entities.clock):
            return Side(self.coding, given, coded)
        together = entities.held_out_together(given.reindex(columns=[*self.coding.entries, *self.coding.left_out]))
        if entities.clock:  # blocks as long as the real ones
            together = together // max(1, round(len(self.coding.real) / len(given)))
        return Side(self.coding, given, coded, together)

    def _others(self, test: Side) -> Side | None:
        """A person is known by key and own columns together, since another file may count its ids anew."""
        person = self.entities[self.entities.person or ""]
        if missing := [name for name in person.key if name not in test.given]:
            self.caveats.append(
                f"The held-out rows have no column {missing[0]!r}, so each is taken for another person's. "
                "If they are the real rows' people, a leak may pass unseen."
            )
            return test
        names = list(dict.fromkeys([*person.key, *(name for name in person.columns if name in test.given)]))
        real, held = (pd.util.hash_pandas_object(side.values[names], index=False) for side in (self.real, test))
        is_known = held.isin(real) & test.values[list(person.key)].notna().any(axis=1)
        if not (is_shared := np.isin(test.groups, test.groups[is_known])).any():
            return test
        is_enough = (~is_shared).sum() >= MIN_ROWS and len(set(test.groups[~is_shared])) >= FEWEST_PEOPLE
        outcome = "so they were left out"
        if not is_enough:
            outcome = "so they cannot show copying, and they flatter a model that was trained on the real rows"
        self.caveats.append(
            f"{is_shared.sum():,} of the {len(is_shared):,} held-out rows are of people who are in the real rows too, "
            f"by {person.name!r}, {outcome}. Hold out whole people; or if those are none, pass "
            f"{option('person', False)}."
        )
        return test.where(~is_shared) if is_enough else None

    def _check_blocks(self, test: Side) -> None:
        if clock := self.entities.clock:
            moments = np.concatenate([side.coded[clock.column] for side in (self.real, test)])
            is_held = np.argsort(moments, kind="stable") >= len(self.real.coded)
            if np.count_nonzero(np.diff(is_held)) > len(test.coded):
                self.caveats.append(
                    "The held-out rows lie singly between real ones in time, and so are nearly their twins. "
                    "A leak may pass unseen: hold out blocks of time."
                )

    def warn(self) -> None:
        for caveat in self.caveats:
            warnings.warn(caveat, stacklevel=3)

    def needed_control(self) -> Side:
        if not self.control:
            raise ValueError(" ".join(self.caveats) or "Attacks need held-out rows as their control. Give those too.")
        return self.control


def ranked(real: Side, test: Side, fake: pd.DataFrame, entities: Entities) -> Ranked:
    made = real.coding.with_new_labels_apart(fake)
    seen, unseen, made = (timeless(each, entities) for each in (real.coded, test.coded, made))
    return Ranked(seen, unseen, made, real.coding.categorical, (real.groups, test.groups))


def folds_of(*sides: Side) -> list[Positions]:
    """For the detector. Trees that met a row's twins would know it by them, and tell even real people apart."""
    is_needed = any(side.has_twins for side in sides) and min(side.count for side in sides) >= FEWEST_PEOPLE
    return [side.groups for side in sides] if is_needed else []


def timeless(coded: pd.DataFrame, entities: Entities) -> pd.DataFrame:
    """With a series' moments as times in the week. Any copy has the real moments, which are no sign of anything."""
    return coded.assign(**{entities.clock.column: coded[entities.clock.column] % WEEK}) if entities.clock else coded
