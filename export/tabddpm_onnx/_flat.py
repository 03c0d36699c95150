"""A seed's flat table, in blocks of whole families. They share the things, and each has keys that no other has."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

from ._networks import BLOCK, GIVEN, SHARED, Networks
from .core.drawing.completion import ATTEMPTS
from .core.drawing.pipeline import empty, join, readable
from .core.drawing.requests import as_conditions
from .core.families.drawing import Drawing
from .core.flat import given
from .core.flat.drawing import Start, draw_rows, draw_things
from .core.flat.joining import columns_of
from .core.flat.neighbours import Pilot
from .core.flat.plan import FLAT_PLAN
from .core.formats.records import REQUIREMENTS

BLOCK_ROWS = (512, 16_384)  # as many as the real table had, within these
ROWS_OF_ONE = 64
SPARE_KEYS = 2  # times the entities that a block is expected to have

Conditions = Mapping[Hashable, Any]


class FlatRows(Networks):
    def __init__(self, session: onnxruntime.InferenceSession, description: Mapping[str, Any], device: str) -> None:
        super().__init__(session, description, device)
        self.flat = flat = FLAT_PLAN.read(description["flat"])
        self.columns = columns_of(flat, {name: each.columns for name, each in self.pipelines.items()})
        self.requirements = REQUIREMENTS.read(needs) if (needs := description["requirements"]) else None
        self.enforce_bounds = self.pipelines[flat.rows].enforce_bounds
        real = self.plan[flat.rows].rows
        self.size = min(real, BLOCK_ROWS[1]) if flat.clock else int(np.clip(real, *BLOCK_ROWS))
        # The keys that are set aside for each row.
        self.rates = {name: min(1, SPARE_KEYS * table.rows / real + 8 / self.size) for name, table in self.plan.items()}
        self.stocks = {
            each.column: int(each.stock / self.rates[name])
            for name, pipeline in self.pipelines.items()
            for each in pipeline.generators
            if each.unique and each.stock and flat.homes.get(each.column) == name and name not in flat.things
        }
        self.things, self.pilot = lru_cache(maxsize=2)(self._draw_things), lru_cache(maxsize=2)(self._draw_pilot)
        self.last_block: tuple[object, pd.DataFrame] = None, pd.DataFrame()  # the next call may want more of it

    def info(self) -> dict[str, Any]:
        flat, pipelines = self.flat, self.pipelines.values()
        return {
            "steps": self.networks[flat.rows, "rows"][0].steps,
            "columns": {column.header: column.dtype["name"] for column in self.columns.values()},
            "entities": {name: [each for each in flat.homes if flat.homes[each] == name] for name in flat.paths},
            "constraints": [each.name for pipeline in pipelines for each in pipeline.constraints + pipeline.checks],
            "rules": [readable(str(each["rule"])) for pipeline in pipelines for each in pipeline.rulebook.describe()],
        }

    def _start(self, seed: int, key: tuple[int, ...], first: int, shared: Callable[[], Drawing] | None) -> Start:
        """Its drawings take their keys in turn, from those of the row `first` on."""
        spent, turns = Counter[tuple[str, str]](), itertools.count()

        def claim(name: str, column: str, count: int) -> int:
            spent[name, column] += count
            skipped = 0 if not shared else self.plan[name].rows if name in self.flat.things else 0
            return skipped + math.ceil(first * self.rates[name]) + spent[name, column] - count

        def start() -> Drawing:
            drawing = self.drawing(seed, (*key, next(turns)), claim)
            return drawing.beside(shared()) if shared else drawing

        return start

    def _draw_things(self, seed: int) -> Drawing:
        return draw_things(self.flat, self._start(seed, (SHARED,), 0, None)())

    def _draw_pilot(self, seed: int) -> Pilot:
        return Pilot.drawn(self.flat, self._start(seed, (SHARED, 1), 0, lambda: self.things(seed))())

    def check_stocks(self, rows: int, names: set[str]) -> None:
        for column, most in self.stocks.items():
            if rows > most and column not in names:
                raise ValueError(
                    f"Column {column!r} has unique values for only {most:,} rows, too few for row {rows:,}. "
                    "Give it a wider dtype or regex_format, and fit again."
                )

    def check(self, known: pd.DataFrame) -> None:
        given.asked_of(self.flat, self.pipelines, known, enforce_bounds=self.enforce_bounds)

    def completed(self, seed: int, first: int, known: pd.DataFrame) -> pd.DataFrame:
        drawing = self._start(seed, (GIVEN, first), first, lambda: self.things(seed))()
        return _whole(given.completed(self.flat, drawing, self.pilot(seed), known, first), len(known))

    def imputed(self, seed: int, first: int, frame: pd.DataFrame) -> pd.DataFrame:
        drawing = self._start(seed, (GIVEN, first), first, lambda: self.things(seed))()
        return given.imputed(self.flat, drawing, lambda: self.pilot(seed), frame, self.requirements)

    def _size(self, conditions: Conditions) -> int:
        """The rows of one named entity are drawn one after another."""
        is_one = any(str(header) in self.flat.ids.values() for header in conditions)
        return min(self.size, ROWS_OF_ONE) if is_one else self.size

    def _block(self, seed: int, first: int, conditions: Conditions) -> pd.DataFrame:
        """The last one is as long as the keys allow."""
        named, (key, rows) = set(map(str, conditions)), self.last_block
        if key == (wanted := (seed, first, repr(conditions))):
            return rows
        size = min(
            [self._size(conditions), *(most - first for column, most in self.stocks.items() if column not in named)]
        )
        if conditions:
            rows = self.completed(seed, first, as_conditions(conditions, size))
        else:
            start = self._start(seed, (BLOCK, first), first, lambda: self.things(seed))
            rows = _whole(join(self.columns.values(), draw_rows(self.flat, start, size, first)[0]), size)
            rows = rows.iloc[:: -1 if self.flat.order.is_reversed and not self.flat.clock else 1]
        self.last_block = wanted, rows
        return rows

    def rows(self, seed: int, wanted: range, conditions: Conditions) -> pd.DataFrame:
        size = self._size(conditions)
        firsts = range(wanted.start // size * size, wanted.stop, size) if wanted else ()
        parts = [
            self._block(seed, each, conditions).iloc[max(0, wanted.start - each) : wanted.stop - each]
            for each in firsts
        ]
        return join(self.columns.values(), parts).reset_index(drop=True) if parts else empty(self.columns.values())


def _whole(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    if len(rows) < count:
        raise ValueError(f"{count - len(rows):,} rows still failed a constraint after {ATTEMPTS} attempts.")
    return rows
