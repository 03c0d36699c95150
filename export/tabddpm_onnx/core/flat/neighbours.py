"""Entities are drawn before their rows, and so cannot be told those. A free row that is like a given one stands in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..columns.cells import Cells, Request
from ..columns.column import Column, as_series
from ..columns.layout import Flags, Floats, Positions
from ..drawing.predicates import by_predicate
from ..families.database import NO_PARENT
from ..families.drawing import Drawing
from ..families.keys import key_text, values_at
from ..rules.floats import to_floats
from .drawing import free_orders
from .joining import entity_rows
from .plan import FlatPlan

PILOT_ROWS = 4_096
COMPARISONS = 20_000_000  # of a given row with a free one, in all
FEWEST_CANDIDATES, STEP = 128, 1_024
NOISE = 0.02  # in ranks, so that one free row does not stand in for all that are alike


@dataclass(frozen=True)
class Pilot:
    """Free rows. Only the things have their made-up values."""

    tables: dict[str, pd.DataFrame]  # plain
    positions: dict[str, Positions]  # in each table, for each row
    columns: dict[str, dict[str, Column]]

    @classmethod
    def drawn(cls, flat: FlatPlan, drawing: Drawing) -> Pilot:
        drawing.draw_plain(free_orders(flat, drawing, 1 if flat.clock else PILOT_ROWS))
        columns = {name: drawer.pipeline.plain_columns for name, drawer in drawing.drawers.items()}
        tables = {name: rows.plain.reset_index(drop=True) for name, rows in drawing.database.tables.items()}
        for name in flat.things:
            made_up = [each for each in flat.homes if flat.homes[each] == name and each not in tables[name]]
            finished = drawing.finished[name]
            tables[name] = tables[name].assign(
                **{each: columns[name][each].to_plain(finished[each]) for each in made_up}
            )
        return cls(tables, entity_rows(flat, drawing.database), columns)

    def __len__(self) -> int:
        return len(next(iter(self.positions.values())))

    def cells(self, name: str, rows: Positions) -> Cells:
        """Of the table `name`, for those free rows."""
        table, positions = self.tables[name], self.positions[name][rows]
        return {str(each): values.iloc[positions].reset_index(drop=True) for each, values in table.items()}

    def _scores(self, name: str, column: str, given: pd.Series) -> tuple[Floats, Floats]:
        """Of the free rows and the given ones: ranks from 0 to 1, or whole numbers for labels."""
        described, free = self.columns[name][column], self.tables[name][column]
        if described.kind in ("number", "date"):
            floats = [to_floats(described, each) for each in (free, given)]
            ordered = np.sort(floats[0])
            scores = [np.where(np.isnan(each), -1, ordered.searchsorted(each) / len(ordered)) for each in floats]
        else:
            cells = np.concatenate([free.to_numpy(object), given.to_numpy(object)])
            texts = key_text(as_series(np.where(pd.isna(cells), "", cells)))
            scores = np.split(pd.factorize(texts)[0].astype(float), [len(free)])
        return np.where(self.positions[name] == NO_PARENT, -2, scores[0][self.positions[name]]), scores[1]

    def nearest(
        self, asked: Mapping[str, Request], rows: int, random: np.random.Generator
    ) -> tuple[Positions, dict[str, Flags]]:
        """A free row for each given one, and for each table whether it has all that is asked of that."""
        count = int(np.clip(COMPARISONS // max(1, rows), FEWEST_CANDIDATES, len(self)))
        comparisons: list[tuple[str, Floats, np.ndarray]] = []  # a table, the free rows' scores, and the given ones'
        for name, request in asked.items():
            for column in [each for each in request.cells if each in self.tables[name]]:
                free, given = self._scores(name, column, request.cells[column])
                comparisons.append(
                    (name, free, pd.Series(given, request.cells[column].index).reindex(range(rows)).to_numpy())
                )
            for column, predicates in request.predicates.items():
                for predicate, members in by_predicate(predicates):
                    is_met = values_at(
                        pd.Series(predicate.holds(self.tables[name][column]) * 1.0), self.positions[name]
                    )
                    comparisons.append(
                        (name, is_met.fillna(0).to_numpy(float), np.where(np.isin(np.arange(rows), members), 1, np.nan))
                    )
        nearest = np.zeros(rows, dtype=np.int64)
        for part in (slice(first, first + STEP) for first in range(0, rows, STEP)):
            candidates = random.permutation(len(self))[:count]
            gaps = NOISE * random.random((len(nearest[part]), len(candidates)))
            for _, free, given in comparisons:
                gaps += np.nan_to_num(np.abs(given[part, None] - free[candidates]).clip(max=1))
            nearest[part] = candidates[gaps.argmin(axis=1)]
        agrees = {name: np.ones(rows, dtype=bool) for name in asked}
        for name, free, given in comparisons:
            agrees[name] &= np.isnan(given) | (given == free[nearest])
        return nearest, agrees
