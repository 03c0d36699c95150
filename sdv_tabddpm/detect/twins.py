"""What rows with the same key have in common, beyond what any two rows have."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Floats, Positions
from tabddpm_onnx.core.rules.floats import to_floats

from ..schema.dataset import LEARNED, ColumnEntry
from ..schema.entities import NOBODY, codes_of
from ..table.columns import Declared, find_forms, to_plain

PAIRS, PAIRS_OF_ONE = 4_000, 8  # in all, and of one key: a giant must not speak for the others
EXCEPTIONS = 0.12  # of the pairs, which about half as many rows make
BEYOND_CHANCE = 5  # times fewer pairs differ than would by chance
EVIDENCE = 8  # pairs that would differ by chance


class Cells:
    """A table's columns as codes, and where it is asked as numbers. Each is read once."""

    def __init__(self, frame: pd.DataFrame, entries: Mapping[str, ColumnEntry], decimal: str | None) -> None:
        self.frame, self.entries, self.decimal = frame.reset_index(drop=True), entries, decimal
        self.codes = {name: codes_of(self.frame[name]) for name in entries}
        self.floats = cache(self._floats)

    def sdtype(self, name: str) -> str:
        return str(self.entries[name]["sdtype"])

    def is_made_up(self, name: str) -> bool:
        return self.sdtype(name) not in LEARNED

    def of_sdtype(self, *sdtypes: str) -> list[str]:
        return [name for name in self.entries if self.sdtype(name) in sdtypes]

    def _floats(self, name: str, *, in_utc: bool = False) -> Floats | None:
        """None for labels, and for what cannot be read: the fit will say why."""
        sdtype, format = self.sdtype(name), self.entries[name].get("datetime_format")
        if sdtype in ("numerical", "datetime"):
            declared = Declared("date" if sdtype == "datetime" else "number", sdtype, False, format, self.decimal)
            with suppress(ValueError):
                [column] = find_forms(self.frame[[name]], [name], {name: declared}).values()
                dates = column.dates and column.dates | ({"zone": None} if in_utc else {})
                return to_floats(replace(column, dates=dates), to_plain(self.frame[[name]], {name: column})[name])
        return None


def collision(codes: Positions) -> float:
    """The chance that two different rows are equal."""
    counts = np.bincount(codes - NOBODY).astype(float)
    return float(counts @ (counts - 1) / max(1, len(codes) * (len(codes) - 1)))


def rank_correlation(first: Floats, second: Floats) -> float:
    pairs = pd.DataFrame({0: first, 1: second}).dropna()
    return float(pairs.rank().corr().iloc[0, 1]) if (pairs.nunique() > 1).all() else 0.0  # type: ignore[arg-type]


class Twins:
    """Random pairs of rows that have the same one of `groups`."""

    def __init__(self, groups: Positions) -> None:
        self.groups, self.sizes = groups, np.bincount(groups[groups > NOBODY])
        self.count = int(np.count_nonzero(self.sizes))
        self.share = self.sizes[self.sizes > 1].sum() / max(1, self.sizes.sum())  # of the rows that have a key

    @cached_property
    def pairs(self) -> tuple[Positions, Positions]:
        random = np.random.default_rng(0)
        is_chosen = np.append((self.sizes > 1) & (random.random(len(self.sizes)) * (self.sizes > 1).sum() < PAIRS), 0)
        rows = random.permutation(np.flatnonzero(is_chosen[self.groups]))
        rows = rows[np.argsort(self.groups[rows], kind="stable")]
        places = np.arange(len(rows)) - np.searchsorted(self.groups[rows], self.groups[rows])
        later = random.permutation(np.flatnonzero((places > 0) & (places <= PAIRS_OF_ONE)))[:PAIRS]
        return rows[later - 1], rows[later]

    def differences(self, codes: Positions) -> tuple[float, float]:
        """The share of pairs that differ, and the share that would by chance."""
        first, second = (codes[rows] for rows in self.pairs)
        return (float((first != second).mean()), 1 - collision(first)) if len(first) > 1 else (0.0, 0.0)

    def agree_on(self, codes: Positions) -> bool:
        found, by_chance = self.differences(codes)
        return found <= min(EXCEPTIONS, by_chance / BEYOND_CHANCE) and by_chance * len(self.pairs[0]) >= EVIDENCE

    def likeness(self, codes: Positions, floats: Floats | None) -> float:
        """From 0, for chance, to 1."""
        found, by_chance = self.differences(codes)
        if by_chance * len(self.pairs[0]) < EVIDENCE:
            return 0.0
        nearness = 0.0 if floats is None else rank_correlation(*(floats[rows] for rows in self.pairs))
        return max(1 - found / by_chance, nearness)

    def bits(self, codes: Positions) -> float:
        """How surprising it is that a pair agrees."""
        return float(-np.log2(max(1 - self.differences(codes)[1], 1 / max(1, self.count))))

    @cached_property
    def firsts(self) -> Positions:
        """A row of each group."""
        groups, rows = np.unique(self.groups, return_index=True)
        return rows[groups > NOBODY]
