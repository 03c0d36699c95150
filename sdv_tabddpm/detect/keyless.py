"""Entities whose id was removed: columns of many values that repeat together, and that no formula ties."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from tabddpm_onnx.core.columns.layout import Positions

from ..schema.entities import NOBODY, combined
from . import headers
from .headers import Header
from .twins import Cells, Twins, collision

FEWEST = 10  # entities
REPEATED = 0.5  # of the rows have a twin
MANY_VALUED = 1 / 8  # the chance that two rows are equal
SEEDS = (24, 12, 8)  # the columns that are tried alone, in pairs and in threes
BITS = 5  # that a key must tell of other columns
BEYOND_CHANCE = 5  # times as often as its columns would meet
SMOOTH = 0.5  # the likeness of neighbouring keys' values, above which those follow from the key's own
DERIVED = 0.8  # the same, above which the key is itself worked out from a number, as a balance is from a loan
MANY_MOMENTS = 100  # so many scattered dates that each repeat are births or events, whatever else they tell
EXACT = 0.01  # of the pairs differ
OWN = 0.9  # of the entities have a label to themselves, if it is their name
DENSE = 0.5  # of the places between its first and last value, that a calendar fills
NOT_OF_PEOPLE = ("unknown", "word", "sentence", *headers.PLACES.values())  # among the sdtypes that are made up


def is_name(codes: Positions, twins: Twins, share: float = OWN) -> bool:
    """Whether nearly each entity has its own value."""
    return len(np.unique(codes[twins.firsts])) >= share * twins.count


class Search:
    """Among the `rows` of some columns. `known` has each row's entity, for those that it may lie within."""

    def __init__(self, cells: Cells, rows: Positions, names: Sequence[str], known: Mapping[str, Positions]) -> None:
        self.cells, self.rows, self.known = cells, rows, known
        self.codes = {name: cells.codes[name][rows] for name in names} | dict(known)

    def _floats(self, name: str) -> np.ndarray | None:
        floats = None if name in self.known else self.cells.floats(name)
        return None if floats is None else floats[self.rows]

    def _is_date(self, name: str) -> bool:
        return name not in self.known and self.cells.sdtype(name) == "datetime"

    def _candidates(self) -> Iterator[tuple[tuple[str, ...], Twins, list[str]]]:
        """Each key that repeats, with the columns that it decides and that no part of it does."""
        chances = {name: collision(codes[codes > NOBODY]) for name, codes in self.codes.items()}
        seeds = [
            name
            for name in sorted(self.codes, key=chances.__getitem__)
            if 0 < chances[name] < MANY_VALUED and (self.codes[name] > NOBODY).mean() > 0.5
        ]
        seeds = [name for name in seeds if Twins(self.codes[name]).share >= REPEATED]
        decided: dict[tuple[str, ...], set[str]] = {(): set()}
        for size, tried in enumerate(SEEDS, 1):
            for key in itertools.combinations(seeds[:tried], size):
                parts = [decided.get(part) for part in itertools.combinations(key, size - 1)]
                if None in parts or not (before := set().union(*filter(None, parts))).isdisjoint(key):
                    continue
                twins = Twins(combined([self.codes[name] for name in key]))
                is_by_chance = size > 1 and collision(twins.groups) < BEYOND_CHANCE * math.prod(map(chances.get, key))  # type: ignore[arg-type]
                if twins.share >= REPEATED and twins.count >= FEWEST:
                    decided[key] = {name for name in self.codes.keys() - key if twins.agree_on(self.codes[name])}
                    if not is_by_chance and not self.known.keys() >= set(key):
                        yield key, twins, [name for name in self.codes if name in decided[key] - before]

    def _neighbours(self, key: Sequence[str], twins: Twins) -> Twins:
        """Pairs of different entities whose keys are near."""
        rows = twins.firsts[:: max(1, twins.count // 2_000)]
        places = [
            self.codes[name][rows] * 1e3 if floats is None else pd.Series(floats[rows]).rank(pct=True).fillna(2)
            for name in key
            for floats in [self._floats(name)]
        ]
        points, neighbours = np.column_stack(places), Twins(twins.groups)
        distances, nearest = KDTree(points).query(points, [2])
        is_near = distances[:, 0] < 1
        neighbours.pairs = rows[is_near], rows[nearest[is_near, 0]]
        return neighbours

    def _is_calendar(self, name: str) -> bool:
        """Days with their weather, and years with their prices, are no people."""
        floats = self._floats(name)
        if floats is None or not (self._is_date(name) or Header(name).has(headers.CALENDAR)):
            return False
        steps = np.diff(np.unique(floats[np.isfinite(floats)]))
        return bool(len(steps) * steps.min(initial=np.inf) >= DENSE * steps.sum())

    def _is_somebody(self, names: Sequence[str], twins: Twins) -> bool:
        """A label, such as a product's or a town's, may have a number of its own and still be a thing's."""
        cells, own = self.cells, [name for name in names if name not in self.known]
        many = [name for name in own if len(np.unique(self.codes[name][twins.firsts])) >= min(20, twins.count / 2)]
        measures = [each for each in many if self._floats(each) is not None]
        measures = [each for each in measures if not Header(each).has(headers.COORDINATE)]
        labels = [name for name in own if self._floats(name) is None and is_name(self.codes[name], twins)]
        if any(cells.is_made_up(name) and cells.sdtype(name) not in NOT_OF_PEOPLE for name in many):
            return True
        kinds = [name for name in own if self._floats(name) is None and is_name(self.codes[name], twins, OWN / 3)]
        if any(Header(name).has(headers.THING) for name in kinds) or any(
            Header(name).has(headers.PLACE) for name in labels
        ):
            return False
        is_telling = any(self._is_date(name) or Header(name).has(headers.PERSONAL) for name in measures)
        return is_telling or len(measures) > bool(labels)

    def _is_worked_out(self, twins: Twins, decided: Sequence[str]) -> bool:
        """Whether the key follows exactly from columns that meet by chance, as a total does from price and count."""
        parts = [name for name in decided if Twins(self.codes[name]).differences(twins.groups)[0] > EXACT]
        parts = sorted(parts, key=lambda name: collision(self.codes[name]))[: SEEDS[-1]]
        for names in (*itertools.combinations(parts, 2), *itertools.combinations(parts, 3)):
            together = Twins(combined([self.codes[name] for name in names]))
            by_chance = math.prod(collision(self.codes[name]) for name in names)
            if (
                collision(together.groups) < BEYOND_CHANCE / 2 * by_chance
                and together.differences(twins.groups)[0] <= EXACT
            ):
                return True
        return False

    def _sharpened(self, key: tuple[str, ...], twins: Twins, decided: Sequence[str]) -> tuple[str, ...]:
        """Two people who share a key differ in most of their columns, and one who moved house differs in one."""
        first, second = twins.pairs
        differences = np.sum([self.codes[name][first] != self.codes[name][second] for name in decided], axis=0)
        is_shared = (differences > 1).sum() > (differences == 1).sum()
        return (*key, max(decided, key=lambda name: twins.bits(self.codes[name]))) if is_shared else key

    def best(self) -> tuple[str, ...] | None:
        """The key that tells most. Within a known entity, only an event counts, which has a date of its own."""
        options = []
        for key, twins, decided in self._candidates():
            is_within = not self.known.keys().isdisjoint([*key, *decided])
            if not decided or (is_within and not any(map(self._is_date, [*key, *decided]))):
                continue
            is_moment = len(key) == 1 and self._is_date(key[0]) and twins.count >= MANY_MOMENTS
            needed = 0.1 if is_moment else 1 if is_within else BITS
            if sum(twins.bits(self.codes[name]) for name in decided) < needed:
                continue
            near = self._neighbours(key, twins)
            likeness = {name: near.likeness(self.codes[name], self._floats(name)) for name in decided}
            numbers = [name for name in decided if self._floats(name) is not None and not self._is_date(name)]
            is_derived = not any(map(self._is_date, key)) and any(likeness[name] > DERIVED for name in numbers)
            bits = sum(twins.bits(self.codes[name]) for name in decided if likeness[name] < SMOOTH)
            if is_derived or bits < needed or self._is_worked_out(twins, decided):
                continue
            is_timed = any(self._is_calendar(name) and is_name(self.codes[name], twins) for name in [*key, *decided])
            if not is_timed and self._is_somebody([*key, *decided], twins):
                agreeing = [codes for codes in self.codes.values() if twins.agree_on(codes)]
                slips = sum(twins.differences(codes)[0] for codes in agreeing)
                options.append((len(agreeing), -round(slips, 2), -len(key), bits, self._sharpened(key, twins, decided)))
        return max(options)[-1] if options else None
