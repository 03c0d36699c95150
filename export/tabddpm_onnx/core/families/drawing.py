"""The loop that draws whole families."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..columns.column import as_series
from ..columns.layout import Positions
from ..drawing.pipeline import empty, is_of_family
from ..formats.records import Data
from ..values.leans import of_parent
from .counts import in_proportion, with_total
from .database import NO_PARENT, Database, LinkedRows, Parents, at
from .kept import read_kept
from .keys import key_text
from .orders import Order, is_far
from .plan import Link, Plan, TablePlan
from .totals import add_up
from .turns import Drawer, Places, Turns

TRIES = 10  # to make up values that the user has not given
SHORT, TOP_UPS = 0.9, 3  # a table with under that share of its rows is drawn again with more, so often


@dataclass
class Drawing:
    database: Database
    drawers: Mapping[str, Drawer]
    random: np.random.Generator
    finished: dict[str, pd.DataFrame] = field(default_factory=dict)  # as the user gets them

    @classmethod
    def start(cls, plan: Plan, kept: Data, drawers: Mapping[str, Drawer], random: np.random.Generator) -> Drawing:
        """With the `kept` tables, as they are stored."""
        tables = {name: read_kept(plan[name], data) for name, data in kept.items()}
        database = Database(plan, {name: rows for name, (rows, _) in tables.items()})
        return cls(database, drawers, random, {name: frame for name, (_, frame) in tables.items()})

    def beside(self, other: Drawing) -> Drawing:
        """With the tables that `other` has drawn."""
        return replace(
            self, database=Database(self.database.plan, other.database.tables), finished=dict(other.finished)
        )

    def draw(self, orders: Mapping[str, Order]) -> dict[str, pd.DataFrame]:
        """Add the ordered tables. Each parent is among them, or in `database` and `finished` already."""
        for table in self.draw_plain(orders):
            self.finished[table.name] = self._finish(table, orders[table.name])
        return self.finished

    def draw_plain(self, orders: Mapping[str, Order]) -> list[TablePlan]:
        """To `database` alone, so that no key is spent."""
        tables, rows = [table for table in self.database.plan.values() if table.name in orders], self.database.tables
        for table in tables:
            rows[table.name] = self._enough_rows(table, orders[table.name])
        for table in reversed(tables):
            if table.main and table.totals:
                asked = orders[table.main.parent].given or orders[table.main.parent].condition
                told = replace(
                    rows[table.name],
                    floats=rows[table.name].floats | self.database.inherit(table.name, rows[table.name].parents),
                )
                add_up(table, told, rows[table.main.parent], self.drawers[table.main.parent].pipeline, asked)
        return tables

    def _placed(self, table: TablePlan, order: Order, asked: Parents) -> tuple[Positions, Parents]:
        """The ordered rows whose parents were drawn, family by family, and where each row's parents stand."""
        found = {
            link.column: self.database.tables[link.parent].plain.index.get_indexer(pd.Index(asked[link.column]))
            for link in table.links
        }
        is_whole = [(found[key] != NO_PARENT) | (asked[key] == NO_PARENT) for key in found]
        rows = np.flatnonzero(np.all([np.ones(order.rows, dtype=bool), *is_whole], axis=0))
        return rows[np.argsort(found[table.main.column][rows], kind="stable")] if table.main else rows, found

    def _largest_family(self, table: TablePlan, main: Link) -> float:
        """That the unique keys allow."""
        paired = [link.parent for link in table.others if main.column in link.pairs_once_with]
        rows = [len(self.database.tables[name]) for name in paired if not table.null_share]
        return 1 if main.is_unique else min(rows, default=np.inf)

    def _families(self, table: TablePlan, order: Order, placed: Positions | None) -> tuple[Positions, Positions]:
        """Each family's parent, and its number of children. A row without a main parent is a family of one.

        `placed` are the rows' main parents, if they are given.
        """
        alone, counts = order.rows, np.zeros(0, dtype=np.int64)
        if link := table.main:
            parents = self.database.tables[link.parent]
            alone = int(order.rows * table.null_share + self.random.random())
            counts = parents.floats[link.count].astype(np.int64)
            if placed is not None:
                counts = np.bincount(placed, minlength=len(parents))
            elif order.family_size is not None:
                counts[:] = order.family_size
            elif order.is_exact and all(category is None for _, _, category in table.totals):
                total, most = order.rows - alone, self._largest_family(table, link) if order.is_firm else np.inf
                counts = with_total(parents, self.drawers[link.parent].pipeline, link.count, total, self.random, most)
                if order.is_firm and is_far(counts.sum(), total):
                    counts = in_proportion(counts, total, most, self.random)
            if order.at_most is not None:
                counts = np.diff(counts.cumsum().clip(max=order.at_most - alone), prepend=0)
            parents.floats[link.count] = counts.astype(float)
        return np.append(np.arange(len(counts)), np.full(alone, NO_PARENT)), np.append(counts, np.ones(alone, np.int64))

    def _rows(self, table: TablePlan, order: Order) -> LinkedRows:
        asked, parents = (None, {}) if order.parents is None else self._placed(table, order, order.parents)
        if asked is not None:
            order = replace(order, rows=len(asked))
        heads, counts = self._families(
            table, order, parents[table.main.column][asked] if parents and table.main else None
        )
        places = Places(heads, counts, asked, parents)
        return Turns(self.database, table, self.drawers[table.name], order, places, self.random).rows()

    def _enough_rows(self, table: TablePlan, order: Order) -> LinkedRows:
        """Rows are lost where they find no further parent, break a constraint, or run out of time."""
        rows, asked = self._rows(table, order), order.rows
        for _ in range(TOP_UPS if order.is_firm and not order.given else 0):
            if len(rows) >= SHORT * order.rows:
                break
            asked = round(asked * min(2, order.rows / max(1, len(rows))))
            rows = self._rows(table, replace(order, rows=min(asked, order.at_most or asked)))
        return rows

    def _made_up(self, table: TablePlan, name: str, rows: pd.Index, given: pd.Series | None) -> pd.Series:
        """Beside the `given` values, and unlike them."""
        generate, column = self.drawers[table.name].generate, self.drawers[table.name].pipeline.columns[name]
        if given is None or given.empty:
            return generate(name, len(rows))
        parts, wanted, taken = [given], rows.difference(given.index), key_text(given.dropna())
        for attempt in range(TRIES if len(wanted) else 0):
            fresh = generate(name, len(wanted) << attempt)
            fresh = fresh[~key_text(fresh).isin(taken) | (not column.is_key)].iloc[: len(wanted)]
            parts.append(fresh.astype(object).set_axis(wanted[: len(fresh)]))
            if not len(wanted := wanted[len(fresh) :]):
                break
        return pd.concat([part.astype(object) for part in parts] if len(parts) > 1 else parts)[rows]

    def _finish(self, table: TablePlan, order: Order) -> pd.DataFrame:
        drawer, rows = self.drawers[table.name], self.database.tables[table.name]
        pipeline, given = drawer.pipeline, order.given.cells if order.given else {}
        if len(rows):
            made = {}
            for link in table.links:
                keys, positions = self.finished[link.parent][link.parent_columns[0]], rows.parents[link.column]
                has_nulls = (positions == NO_PARENT).any()
                made[link.column] = as_series(
                    at(keys.to_numpy(object), positions) if has_nulls else keys.to_numpy()[positions]
                )
                for name, values in self.database.tables[link.parent].plain.items():
                    if (alias := of_parent(link.column, str(name))) in pipeline.made_up.reads:
                        made[alias] = as_series(at(values.to_numpy(object), positions))
            for name in pipeline.columns:
                if name not in made and name not in rows.plain:
                    made[name] = self._made_up(table, name, rows.plain.index, given.get(name))
            plain = rows.plain.assign(**{name: values.set_axis(rows.plain.index) for name, values in made.items()})
            frame = pipeline.restore(plain, given, order.names).reset_index(drop=True)
        else:
            frame = empty(pipeline.columns.values())
        return frame[[name for name in pipeline.columns if not is_of_family(name)]]
