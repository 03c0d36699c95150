"""The loop that draws whole families."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..columns.cells import Cells, Request, merged
from ..columns.column import as_series
from ..columns.layout import Flags, Positions
from ..drawing.attempt import InContext
from ..drawing.pipeline import Pipeline, empty, is_of_family, null_flag
from ..formats.records import Data
from ..rules.expressions import Values
from ..rules.floats import from_floats, to_floats
from ..rules.kinds import Cycle
from .calendar import calendar_of
from .choosing import NO_CHOICE, Chooser, trait
from .counts import with_total
from .database import NO_PARENT, Database, LinkedRows, Parents, at, drawn_range, floats_of
from .kept import read_kept
from .keys import key_text
from .plan import Plan, TablePlan
from .siblings import POSITION, Siblings, previous
from .totals import add_up, forced_cells

BATCH_ROWS = 50_000  # bounds the working memory

CHOICES = 4  # of further parents, for a row that breaks a rule with those that it chose
TRIES = 10  # to make up values that the user has not given

Draw = Callable[[Request], pd.DataFrame]  # plain rows by their position in the request; some may be missing


@dataclass(frozen=True)
class Drawer:
    """One table's networks, as either sampler runs them."""

    pipeline: Pipeline
    rows: Draw
    parent_traits: Draw  # what each row's further parents are like
    generate: Callable[[str, int], pd.Series]  # so many keys or fakes for a column


@dataclass(frozen=True)
class Order:
    """What is asked of one table. A child table that is asked nothing has as many rows as its parents drew."""

    rows: int  # of a root table; of any other, about as many as are expected
    is_exact: bool = False
    at_most: int | None = None
    given: Request | None = None  # for each row of a root table, or of one with given `parents`
    parents: Parents | None = None  # of each row, among those that were ordered of the parent's table
    family_size: int | None = None
    batch_rows: int = BATCH_ROWS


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
            rows[table.name] = self._rows(table, orders[table.name])
        for table in reversed(tables):
            if table.main and not ((given := orders[table.main.parent].given) and any(map(len, given.cells.values()))):
                add_up(table, rows[table.name], rows[table.main.parent], self.drawers[table.main.parent].pipeline)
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
                counts = with_total(
                    parents, self.drawers[link.parent].pipeline, link.count, order.rows - alone, self.random
                )
            if order.at_most is not None:
                counts = np.diff(counts.cumsum().clip(max=order.at_most - alone), prepend=0)
            parents.floats[link.count] = counts.astype(float)
        return np.append(np.arange(len(counts)), np.full(alone, NO_PARENT)), np.append(counts, np.ones(alone, np.int64))

    def _choose(self, table: TablePlan, choosers: Iterable[Chooser], parents: Parents, request: Request) -> Positions:
        """Add the further parents, and return the rows that found them all."""
        parent_traits = self.drawers[table.name].parent_traits(request)
        values = {str(name): column.to_numpy(dtype=float, na_value=np.nan) for name, column in parent_traits.items()}
        is_placed = np.ones(request.rows, dtype=bool)
        for chooser in choosers:
            key = chooser.link.column
            is_null = values.get(trait(null_flag(key)), np.zeros(request.rows)) > 0
            choices = chooser.choose(parents, values, is_placed & ~is_null)
            is_placed &= (choices != NO_CHOICE) | self.drawers[table.name].pipeline.columns[key].nullable
            parents[key] = choices.clip(NO_PARENT)
        return np.flatnonzero(is_placed)

    def _starts(self, table: TablePlan, parents: Parents, context: Values) -> Cells:
        """The first children's place in the order, which their parents drew."""
        if not (table.main and table.order and table.start):
            return {}
        starts = at(self.database.tables[table.main.parent].floats[table.start], parents[table.main.column])
        if not len(rows := np.flatnonzero((context[POSITION] == 0) & ~np.isnan(starts))):
            return {}
        pipeline = self.drawers[table.name].pipeline
        column, values = pipeline.columns[table.order], {table.order: starts[rows]}
        for rule in pipeline.rulebook.rewrites.values():  # the parents may be too few to show opening hours and days
            if isinstance(rule, Cycle) and rule.target == table.order and rule.share == 1:
                place = (
                    self.random.choice(rule.levels) if rule.levels else rule.residual(values).clip(rule.low, rule.high)
                )
                moved = rule.rebuilt(values, place + np.zeros(len(rows)))
                values[table.order] = np.where(rule.keeps(values), values[table.order], moved)
        return {
            table.order: as_series(from_floats(column, values[table.order].clip(*drawn_range(column)))).set_axis(rows)
        }

    def _copies(self, table: TablePlan, parents: Parents) -> Cells:
        cells = {}
        for name, path in table.copied.items():
            ancestor, positions = self.database.follow(table.name, parents, path)
            rows = np.flatnonzero(positions != NO_PARENT)
            cells[name] = self.database.tables[ancestor].plain[name].iloc[positions[rows]].set_axis(rows)
        return cells

    def _rows(self, table: TablePlan, order: Order) -> LinkedRows:
        database, drawer = self.database, self.drawers[table.name]
        asked, given_parents = (None, {}) if order.parents is None else self._placed(table, order, order.parents)
        if asked is not None:
            order = replace(order, rows=len(asked))
        heads, counts = self._families(
            table, order, given_parents[table.main.column][asked] if given_parents and table.main else None
        )
        siblings, parts, firsts = Siblings(table, counts), [], counts.cumsum() - counts
        shortest = counts[heads != NO_PARENT].min(initial=counts.max(initial=0))
        layout, columns = drawer.pipeline.layout, drawer.pipeline.plain_columns
        calendar = _calendar(table, drawer.pipeline, order)
        chosen = [link for link in table.others if link.column not in given_parents]
        choosers = [Chooser(database, table, link, layout, int(counts.sum()), self.random) for link in chosen]

        # It is handed itself. Calling itself by name would be a cycle, which holds past blocks until a collection.
        def take_turn(runs: Positions, positions: Positions, choices: int, again_by: Callable[..., None]) -> None:
            families = siblings.families[runs]
            labels = families if asked is None else asked[firsts[families] + positions]
            parents = ({table.main.column: heads[families]} if table.main else {}) | _take(given_parents, labels)
            context = database.inherit(table.name, parents)
            context |= siblings.context(runs, positions, context) | _take(calendar, labels)
            if choosers:
                placed = self._choose(table, choosers, parents, InContext.of(Request(len(runs)), context))
                runs, positions, labels = runs[placed], positions[placed], labels[placed]
                parents, context = _take(parents, placed), _take(context, placed)
                context |= database.inherit(table.name, parents)
            if not len(runs):
                return
            request = InContext.of(order.given.take(labels) if order.given else Request(len(runs)), context)
            implied = forced_cells(table, drawer.pipeline, context) | self._starts(table, parents, context)
            request.cells = merged(request.cells, request.left_open(implied | self._copies(table, parents)))
            plain = drawer.rows(request)
            floats = floats_of(plain, columns) | _take(context, plain.index.to_numpy())
            if choosers and choices > 1 and (is_broken := _breaks_a_step(table, drawer.pipeline, floats)).any():
                again = plain.index[is_broken].to_numpy()  # such as a payment that its balance cannot bear
                for chooser in choosers:
                    chooser.give_back(parents[chooser.link.column][again])
                again_by(runs[again], positions[again], choices - 1, again_by)
                plain, floats = plain[~is_broken], _take(floats, np.flatnonzero(~is_broken))
            # A family that has run out of time ends, if any is that short.
            if table.order and table.is_strict and asked is None:
                is_later = ~(floats[table.order] <= floats[previous(table.order)]) | (floats[POSITION] < shortest)
                plain, floats = plain[is_later], _take(floats, np.flatnonzero(is_later))
            siblings.add(runs[kept := plain.index.to_numpy()], floats)
            shown = {name: floats[name] for name in floats.keys() & {*columns, *drawer.pipeline.rulebook.columns}}
            parts.append((runs[kept], LinkedRows(plain.set_axis(labels[kept]), shown, _take(parents, kept))))

        for runs, positions in siblings.turns():
            for first in range(0, len(runs), order.batch_rows):
                take_turn(
                    runs[first : first + order.batch_rows],
                    positions[first : first + order.batch_rows],
                    CHOICES if table.main else 1,
                    take_turn,
                )
        in_turn = table if asked is None else replace(table, order=None)
        return _gathered(in_turn, drawer.pipeline, siblings, [part for part in parts if len(part[1])])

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
            for name in pipeline.columns:
                if name not in made and name not in rows.plain:
                    made[name] = self._made_up(table, name, rows.plain.index, given.get(name))
            plain = rows.plain.assign(**{name: values.set_axis(rows.plain.index) for name, values in made.items()})
            frame = pipeline.restore(plain, given).reset_index(drop=True)
        else:
            frame = empty(pipeline.columns.values())
        return frame[[name for name in pipeline.columns if not is_of_family(name)]]


def _calendar(table: TablePlan, pipeline: Pipeline, order: Order) -> Values:
    if not (table.moment and order.given):
        return {}
    moments = order.given.cells[table.moment].reindex(range(order.given.rows))
    return calendar_of(table.moment, to_floats(pipeline.columns[table.moment], moments))


def _breaks_a_step(table: TablePlan, pipeline: Pipeline, floats: Values) -> Flags:
    """The rows in which a number does not follow from the last sibling's, as it does in every real one."""
    rules = [rule for rule in pipeline.rulebook.rewrites.values() if rule.share == 1 and rule.target != table.order]
    rules = [rule for rule in rules if previous(rule.target) in rule.inputs and floats.keys() >= set(rule.inputs)]
    return ~np.all([np.ones(len(floats[POSITION]), dtype=bool), *(rule.keeps(floats) for rule in rules)], axis=0)


def _take(values: Values | Parents, rows: Positions) -> dict[str, np.ndarray]:
    return {name: column[rows] for name, column in values.items()}


def _gathered(
    table: TablePlan, pipeline: Pipeline, siblings: Siblings, parts: list[tuple[Positions, LinkedRows]]
) -> LinkedRows:
    """Family by family, each in its order. The plain rows are indexed by family, or by their place in the order."""
    if not parts:
        nothing = np.zeros(0, dtype=np.int64)
        floats: Values = dict.fromkeys([*pipeline.plain_columns, *pipeline.rulebook.columns], np.zeros(0))
        return LinkedRows(pd.DataFrame(), floats, {link.column: nothing for link in table.links})
    runs, drawn = np.concatenate([runs for runs, _ in parts]), [rows for _, rows in parts]
    floats = {name: np.concatenate([rows.floats[name] for rows in drawn]) for name in drawn[0].floats}
    parents = {key: np.concatenate([rows.parents[key] for rows in drawn]) for key in drawn[0].parents}
    families = siblings.families[runs]
    order = np.lexsort((runs, *([floats[table.order]] if table.order else []), families))
    plain = pd.concat([rows.plain for rows in drawn]).take(order)
    return LinkedRows(plain, _take(floats, order), _take(parents, order))
