"""Take what too few people share out of the table, before anything learns it. Curves hide numbers and dates."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.column import NO_WORD, Column, cast_if_it_fits, object_array
from tabddpm_onnx.core.columns.layout import Flags, Positions
from tabddpm_onnx.core.drawing.pipeline import word_flag

from ..schema.entities import NOBODY, codes_of, combined
from .columns import Declared
from .crowd import FEW_PEOPLE, Crowd
from .stand_ins import stand_ins

LONG_TAIL = 10  # hidden labels in one column, from which they are made up
MOST_STAND_INS = 5_000  # in one column; further labels share them
GIANTS_SHARE = 0.1  # of all rows, that the hidden sizes of families must exceed the others by to be evened out


@dataclass(frozen=True)
class Ties:
    """The columns that constraints tie together."""

    groups: Sequence[Sequence[str]] = ()
    is_whole_row: bool = False  # a programmed constraint may read any


def _is_rare(codes: Positions, crowd: Crowd) -> Flags:
    """For each row. Null is no secret."""
    return np.append(~crowd.is_shared(codes), False)[codes]


def _donors(codes: Positions, is_rare: Flags, is_donor: Flags, matched: Sequence[Positions]) -> Positions:
    """For each rare row, one to take its label from. It is alike in the first of `matched` in which any is."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(is_donor))
    rare = np.flatnonzero(is_rare)
    _, firsts, labels = np.unique(codes[rare], return_index=True, return_inverse=True)
    chosen = order[np.arange(len(firsts)) % len(order)]
    for other in reversed(matched):
        ranked, wanted = order[np.argsort(other[order], kind="stable")], other[rare[firsts]]
        start, end = np.searchsorted(other[ranked], wanted), np.searchsorted(other[ranked], wanted, "right")
        chosen[end > start] = ranked[(start + np.arange(len(firsts)) % np.maximum(end - start, 1))[end > start]]
    return np.asarray(chosen[labels])


def roughened(plain: pd.Series) -> pd.Series:
    """Other numbers of about that size, or dates of about that year. 0 and 1 tell nothing.

    The luck follows from all the values, so whoever lacks one cannot undo it.
    """
    codes, distinct = pd.factorize(plain)
    random = np.random.default_rng(zlib.crc32(ascii(distinct.tolist()).encode()))
    moves = np.append(random.uniform(0.2, 1, len(distinct)) * random.choice([-1, 1], len(distinct)), 0)[codes]
    if plain.dtype.kind == "M":
        return plain - pd.to_timedelta(np.abs(365 * moves).round(), "D")
    rough = (plain * 1.5**moves).map(lambda number: float(f"{number:.2g}"))
    if (plain.dropna() % 1 == 0).all():
        rough = rough.round().mask(rough.round() == plain, plain + np.sign(plain))
    return plain.where(plain.isin([0, 1]), rough).astype(plain.dtype)


class Hider:
    """Edits `rows`, which are a table's plain columns beside its word flags. None is dropped."""

    def __init__(
        self, rows: pd.DataFrame, columns: Mapping[str, Column], declared: Mapping[str, Declared], crowd: Crowd
    ) -> None:
        self.rows, self.columns, self.declared, self.crowd = rows.copy(deep=False), dict(columns), declared, crowd
        self.emptied: list[str] = []
        labels = [name for name in columns if columns[name].kind == "category" and declared[name].rare_labels != "kept"]
        self.codes = {name: codes_of(rows[name]) for name in labels}
        self.labels = sorted(labels, key=lambda name: -self.codes[name].max())  # a town before its country

    def _set(self, name: str, values: pd.Series) -> None:
        self.rows[name] = values
        if name in self.codes:
            self.codes[name] = codes_of(values)

    def _mark(self, name: str) -> None:
        self.columns[name] = replace(self.columns[name], min_count=self.crowd.min_count)

    def _copy(self, names: Sequence[str], is_rare: Flags, donors: Positions) -> Positions:
        sources = np.arange(len(self.rows))
        sources[is_rare] = donors
        for name in names:
            if name in self.codes:
                is_borrowed = (self.codes[name][sources] != self.codes[name]) | self.crowd.borrowed.get(name, False)
                self.crowd = replace(self.crowd, borrowed={**self.crowd.borrowed, name: is_borrowed})
            self._set(name, self.rows[name].take(sources).set_axis(self.rows.index))
        return sources

    def _empty(self, name: str) -> None:
        self._set(name, self.rows[name].mask(self.rows[name].notna()))
        self.emptied.append(name)

    def _hide_measure(self, name: str) -> None:
        """No curve can stand in for the values of so few people. A rare word is a null, as a typed note is."""
        values, crowd = self.rows[name], self.crowd
        is_lone = values.hasnans and 0 < crowd[values.notna()].count() < crowd.min_count
        if is_lone and (crowd.size >= FEW_PEOPLE or values.nunique() == 1):
            self._empty(name)
        elif self.declared[name].is_rough:
            self._set(name, values.where(self.columns[name].is_marker(values), roughened(values)))
        if (flag := word_flag(name)) in self.rows:
            self._set(flag, self.rows[flag].mask(_is_rare(codes_of(self.rows[flag]), crowd), NO_WORD))

    def _hide_tied(self, ties: Ties) -> None:
        """One edited cell could break a constraint, so a rare combination is replaced whole."""
        groups = [*ties.groups, *([name] for name in self.labels if ties.is_whole_row)]
        groups = [group for group in groups if any(name in self.codes for name in group)]
        if not groups:
            return
        combinations = [combined([self.codes[name] for name in group if name in self.codes]) for group in groups]
        combinations = [each for each in combinations if self.crowd.is_shared(each).any()]
        is_rare = np.zeros(len(self.rows), dtype=bool)
        # The loss of some rows can make another combination rare.
        while (
            more := np.any([_is_rare(np.where(is_rare, NOBODY, each), self.crowd) for each in combinations], 0)
        ).any():
            is_rare |= more
        if not is_rare.any() or is_rare.all():
            return
        tied = list(dict.fromkeys(name for group in groups for name in group if name in self.rows))
        for name in (name for name in tied if name in self.codes and _is_rare(self.codes[name], self.crowd).any()):
            self._mark(name)
        matched = [self.codes[name] for name in self.labels if name in tied]
        if ties.is_whole_row:
            made_up = [name for name, column in self.columns.items() if column.kind == "generated"]
            donors = _donors(np.arange(len(is_rare)), is_rare, ~is_rare, matched)
            sources = self._copy([name for name in map(str, self.rows) if name not in made_up], is_rare, donors)
            self.crowd = replace(self.crowd[sources], is_one_each=False)  # a copy is no further person
        else:
            self._copy(tied, is_rare, _donors(combined(combinations), is_rare, ~is_rare, matched))

    def _make_up(self, name: str, is_hidden: Flags) -> None:
        values = self.rows[name]
        codes, labels = pd.factorize(values.astype(object).where(is_hidden))
        codes[codes >= MOST_STAND_INS] %= MOST_STAND_INS
        made = (self.declared[name].stand_ins or stand_ins)(
            labels[:MOST_STAND_INS].tolist(), codes, self.crowd, values.dropna().unique().tolist()
        )
        cells = values.astype(object).mask(is_hidden, pd.Series(object_array(made)[codes], values.index))
        column, typed = self.columns[name], cells.infer_objects()
        if column.real_dtype.kind in "iu" and cast_if_it_fits(typed, column.real_dtype).dtype != column.real_dtype:
            self.columns[name] = replace(column, dtype={"name": str(typed.dtype)})  # the new numbers have outgrown it
        self._set(name, cells if values.dtype == object else typed)

    def _replace(self, name: str, is_rare: Flags, is_donor: Flags, tied: set[str]) -> None:
        """With the labels that follow from it, as a country does from its town. A grade takes the nearest one."""
        values, codes = self.rows[name], self.codes[name]
        if self.declared[name].sdtype == "ordinal" and values.dtype.kind in "iuf":
            grades = values[is_donor].drop_duplicates().sort_values()
            nearest = pd.Index(grades).get_indexer(pd.Index(values[is_rare]), method="nearest")
            self._copy([name], is_rare, grades.index.to_numpy()[nearest])
            return
        _, firsts, places = np.unique(codes[is_donor], return_index=True, return_inverse=True)
        coarser = (each for each in self.labels[self.labels.index(name) + 1 :] if each not in tied)
        following = [
            other
            for other in coarser
            if np.ptp(theirs := self.codes[other][is_donor]) and np.array_equal(theirs[firsts][places], theirs)
        ]
        donors = _donors(codes, is_rare, is_donor, [self.codes[other] for other in following])
        self._copy([name, *following], is_rare, donors)

    def _hide_labels(self, name: str, tied: set[str]) -> None:
        values, codes, way = self.rows[name], self.codes[name], self.declared[name].rare_labels
        is_rare = codes != NOBODY if way == "all made up" else _is_rare(codes, self.crowd)
        if not is_rare.any():
            return
        is_donor = ~is_rare & (codes != NOBODY)
        is_long = len(np.unique(codes[is_rare])) >= LONG_TAIL or values.is_unique
        is_open = way == "made up" and self.declared[name].sdtype != "ordinal"
        if not is_donor.any() and pd.api.types.infer_dtype(values) == "boolean":
            return  # true and false name nobody
        self._mark(name)
        if is_donor.any() and name not in tied and not (is_open and is_long):
            self._replace(name, is_rare, is_donor, tied)
        elif values.hasnans and not (is_long or name in tied or way == "all made up"):
            self._empty(name)
        else:
            self._make_up(name, is_rare)

    def hide(self, ties: Ties) -> None:
        for name, column in self.columns.items():
            if column.kind in ("number", "date"):
                self._hide_measure(name)
        self._hide_tied(ties)
        tied = set(self.labels) if ties.is_whole_row else {name for group in ties.groups for name in group}
        for name in self.labels:
            self._hide_labels(name, tied)


def evened_sizes(sizes: pd.Series, crowd: Crowd) -> pd.Series:
    """Giant families share their rows with the next largest, so that the total does not go with their hidden sizes."""
    largest = sizes[sizes >= (high := crowd.extremes(sizes.to_numpy())[1])]
    if (largest - high).sum() <= GIANTS_SHARE * sizes.sum():
        return sizes
    return sizes.mask(sizes >= high, round(largest.mean()))
