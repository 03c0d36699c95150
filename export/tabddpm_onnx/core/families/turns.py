"""One table's rows, given its parents': all first siblings, then all second ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..columns.cells import Cells, Request, merged
from ..columns.column import as_series
from ..columns.layout import Flags, Positions
from ..drawing.attempt import InContext
from ..drawing.pipeline import Pipeline, null_flag
from ..rules.expressions import Values
from ..rules.floats import from_floats, to_floats
from ..rules.kinds import Cycle, Exclusion, Formula
from .calendar import calendar_of
from .choosing import NO_CHOICE, Chooser, trait
from .database import NO_PARENT, Database, LinkedRows, Parents, at, drawn_range, floats_of
from .orders import Order
from .plan import TablePlan
from .siblings import LEFT, POSITION, Siblings, previous
from .totals import forced_cells

CHOICES = 4  # of further parents, for a row that breaks a rule with those that it chose

Draw = Callable[[Request], pd.DataFrame]  # plain rows by their position in the request; some may be missing


@dataclass(frozen=True)
class Drawer:
    """One table's networks, as either sampler runs them."""

    pipeline: Pipeline
    rows: Draw
    parent_traits: Draw  # what each row's further parents are like
    generate: Callable[[str, int], pd.Series]  # so many keys or fakes for a column


@dataclass(frozen=True)
class Places:
    """Where a table's rows will stand."""

    heads: Positions  # each family's main parent
    counts: Positions  # and its number of rows
    asked: Positions | None  # if the rows' parents are given: the ordered rows, family by family
    parents: Parents  # and those parents


def _take(values: Values | Parents, rows: Positions) -> dict[str, np.ndarray]:
    return {name: column[rows] for name, column in values.items()}


class Turns:
    def __init__(
        self,
        database: Database,
        table: TablePlan,
        drawer: Drawer,
        order: Order,
        places: Places,
        random: np.random.Generator,
    ) -> None:
        self.database, self.table, self.drawer, self.order, self.places = database, table, drawer, order, places
        self.pipeline, self.random, counts = drawer.pipeline, random, places.counts
        self.siblings, self.firsts = Siblings(table, counts), counts.cumsum() - counts
        self.shortest = counts[places.heads != NO_PARENT].min(initial=counts.max(initial=0))
        chosen = [link for link in table.others if link.column not in places.parents]
        self.choosers = [
            Chooser(database, table, each, self.pipeline.layout, int(counts.sum()), random) for each in chosen
        ]
        self.parts: list[tuple[Positions, LinkedRows]] = []
        self.calendar: Values = {}
        if table.moment and order.given:
            moments = order.given.cells[table.moment].reindex(range(order.given.rows))
            self.calendar = calendar_of(table.moment, to_floats(self.pipeline.columns[table.moment], moments))

    def _choose(self, parents: Parents, request: Request) -> Positions:
        """Add the further parents, and return the rows that found them all."""
        parent_traits = self.drawer.parent_traits(request)
        values = {str(name): column.to_numpy(dtype=float, na_value=np.nan) for name, column in parent_traits.items()}
        is_placed = np.ones(request.rows, dtype=bool)
        for chooser in self.choosers:
            key = chooser.link.column
            must_be_null, must_be_set = chooser.link.nulls_beside(parents, request.rows)
            is_null = (values.get(trait(null_flag(key)), np.zeros(request.rows)) > 0) & ~must_be_set | must_be_null
            choices = chooser.choose(parents, values, is_placed & ~is_null)
            is_placed &= (choices != NO_CHOICE) | (self.pipeline.columns[key].nullable & ~must_be_set)
            parents[key] = choices.clip(NO_PARENT)
        return np.flatnonzero(is_placed)

    def _in_order_at(self, rows: Positions, moments: np.ndarray) -> Cells:
        """Cells of the column that orders siblings, within its range and its opening hours and days."""
        column = self.pipeline.columns[name := self.table.order or ""]
        values = {name: moments}
        for rule in self.pipeline.rulebook.rewrites.values():
            if isinstance(rule, Cycle) and rule.target == name and rule.share == 1:
                levels = rule.levels
                place = self.random.choice(levels) if levels else rule.residual(values).clip(rule.low, rule.high)
                moved = rule.rebuilt(values, place + np.zeros(len(rows)))
                values[name] = np.where(rule.keeps(values), values[name], moved)
        return {name: as_series(from_floats(column, values[name].clip(*drawn_range(column)))).set_axis(rows)}

    def _starts(self, parents: Parents, context: Values) -> Cells:
        """The first children's place in the order, which their parents drew."""
        table = self.table
        if not (table.main and table.order and table.start):
            return {}
        starts = at(self.database.tables[table.main.parent].floats[table.start], parents[table.main.column])
        rows = np.flatnonzero((context[POSITION] == 0) & ~np.isnan(starts))
        return self._in_order_at(rows, starts[rows]) if len(rows) else {}

    def _copies(self, parents: Parents) -> Cells:
        cells = {}
        for name, path in self.table.copied.items():
            ancestor, positions = self.database.follow(self.table.name, parents, path)
            rows = np.flatnonzero(positions != NO_PARENT)
            cells[name] = self.database.tables[ancestor].plain[name].iloc[positions[rows]].set_axis(rows)
        return cells

    def _request(self, labels: Positions, parents: Parents, context: Values) -> Request:
        order, request = self.order, Request(len(labels))
        if order.given or order.condition:
            request = order.given.take(labels) if order.given else (order.condition or request).take(labels * 0)
        request = InContext.of(request, context)
        implied = forced_cells(self.table, self.pipeline, context) | self._starts(parents, context)
        request.cells = merged(request.cells, request.left_open(implied | self._copies(parents)))
        return request

    def _in_time(self, request: Request, plain: pd.DataFrame, context: Values) -> pd.DataFrame:
        """A row that leaves its later siblings no room before their deadline is drawn again, at an earlier place."""
        table, rows = self.table, plain.index.to_numpy()
        if not (table.order and table.deadline) or self.order.given:
            return plain
        step, last, left = table.least_step, context[previous(table.order)][rows], context[LEFT][rows]
        latest = context[table.deadline][rows] - table.margin - left * step
        is_late = (to_floats(self.pipeline.columns[table.order], plain[table.order]) > latest) & ~(last > latest)
        if not is_late.any():
            return plain
        steps = np.ceil((latest - last) / step * self.random.beta(1, 1 + left))
        moments = np.where(np.isnan(last), latest, last + steps * step)
        return self._moved(request, plain, is_late, moments)

    def _moved(self, request: Request, plain: pd.DataFrame, is_moved: Flags, moments: np.ndarray) -> pd.DataFrame:
        rows = plain.index.to_numpy()[is_moved]
        again = request.take(rows)
        again.cells |= self._in_order_at(np.arange(again.rows), moments[is_moved])
        redrawn = self.drawer.rows(again)
        return pd.concat([plain[~is_moved], redrawn.set_axis(rows[redrawn.index])]).sort_index()

    def _in_step(self, request: Request, plain: pd.DataFrame, context: Values) -> pd.DataFrame:
        """Where siblings are always one of a few steps apart, a row takes one that leaves the later ones room."""
        name, rows, order = self.table.order, plain.index.to_numpy(), self.order
        if not name or order.given or order.condition or order.family_size:
            return plain
        rules = (each for each in self.pipeline.rulebook.rewrites.values() if isinstance(each, Formula))
        rule = next((each for each in rules if (each.target, each.expression) == (name, previous(name))), None)
        if not rule or (rule.by, rule.share, rule.high) != ("+", 1, np.inf) or min(rule.levels, default=0) <= 0:
            return plain
        steps, last = np.sort(rule.levels), context[previous(name)][rows]
        room = self.table.end - last - context[LEFT][rows] * steps[0]
        taken = to_floats(self.pipeline.columns[name], plain[name]) - last
        is_off = (room >= steps[0]) & ((taken > room) | ~np.isclose(taken[:, None], steps).any(axis=1))
        if not is_off.any():
            return plain
        fitting = np.searchsorted(steps, room, "right")
        return self._moved(request, plain, is_off, last + steps[(self.random.random(len(rows)) * fitting).astype(int)])

    def _suits_no_parent(self, floats: Values) -> Flags:
        """The rows that break a rule about their further parents, or in which a number misses its last sibling's."""
        table, keys = self.table, [chooser.link.column for chooser in self.choosers]
        theirs = {alias for alias, (path, _) in table.inherited.items() if path[:1] and path[0] in keys}
        rules = [rule for rule in self.pipeline.rulebook.rewrites.values() if rule.target != table.order]
        steps = [rule for rule in rules if rule.share == 1 and previous(rule.target) in rule.inputs]
        pairs = [rule for rule in self.pipeline.rulebook.rules if isinstance(rule, Exclusion)]
        kept = [rule.keeps(floats) for rule in steps if floats.keys() >= set(rule.inputs)]
        kept += [rule.keeps(floats) for rule in pairs if theirs & set(rule.names) and floats.keys() >= set(rule.names)]
        return ~np.all([np.ones(len(floats[POSITION]), dtype=bool), *kept], axis=0)

    def _turn(self, runs: Positions, positions: Positions, *, may_retry: bool) -> tuple[Positions, Positions]:
        """Returns the rows that are to choose again, such as a payment that its balance cannot bear."""
        table, places, siblings, columns = self.table, self.places, self.siblings, self.pipeline.plain_columns
        families, again = siblings.families[runs], np.zeros(0, np.int64)
        labels = families if places.asked is None else places.asked[self.firsts[families] + positions]
        parents = ({table.main.column: places.heads[families]} if table.main else {}) | _take(places.parents, labels)
        context = self.database.inherit(table.name, parents)
        context |= siblings.context(runs, positions, context) | _take(self.calendar, labels)
        if self.choosers:
            placed = self._choose(parents, InContext.of(Request(len(runs)), context))
            runs, positions, labels = runs[placed], positions[placed], labels[placed]
            parents, context = _take(parents, placed), _take(context, placed)
            context |= self.database.inherit(table.name, parents)
        if not len(runs):
            return runs, positions
        request = self._request(labels, parents, context)
        plain = self._in_time(request, self._in_step(request, self.drawer.rows(request), context), context)
        floats = floats_of(plain, columns) | _take(context, plain.index.to_numpy())
        if self.choosers and may_retry and (is_broken := self._suits_no_parent(floats)).any():
            again = plain.index[is_broken].to_numpy()
            for chooser in self.choosers:
                chooser.give_back(_take(parents, again))
            plain, floats = plain[~is_broken], _take(floats, np.flatnonzero(~is_broken))
        # A family that has run out of time ends, if any is that short.
        if table.order and table.is_strict and places.asked is None:
            is_later = ~(floats[table.order] <= floats[previous(table.order)]) | (floats[POSITION] < self.shortest)
            plain, floats = plain[is_later], _take(floats, np.flatnonzero(is_later))
        siblings.add(runs[kept := plain.index.to_numpy()], floats)
        if len(kept):
            shown = {name: floats[name] for name in floats.keys() & {*columns, *self.pipeline.rulebook.columns}}
            self.parts.append((runs[kept], LinkedRows(plain.set_axis(labels[kept]), shown, _take(parents, kept))))
        return runs[again], positions[again]

    def _gathered(self, table: TablePlan) -> LinkedRows:
        if not self.parts:
            floats: Values = dict.fromkeys([*self.pipeline.plain_columns, *self.pipeline.rulebook.columns], np.zeros(0))
            return LinkedRows(pd.DataFrame(), floats, {link.column: np.zeros(0, np.int64) for link in table.links})
        runs, drawn = np.concatenate([runs for runs, _ in self.parts]), [rows for _, rows in self.parts]
        floats = {name: np.concatenate([rows.floats[name] for rows in drawn]) for name in drawn[0].floats}
        parents = {key: np.concatenate([rows.parents[key] for rows in drawn]) for key in drawn[0].parents}
        order = np.lexsort((runs, *([floats[table.order]] if table.order else []), self.siblings.families[runs]))
        plain = pd.concat([rows.plain for rows in drawn]).take(order)
        return LinkedRows(plain, _take(floats, order), _take(parents, order))

    def rows(self) -> LinkedRows:
        """Family by family, each in its order. The plain rows are indexed by family, or by their place in the order."""
        batch = self.order.batch_rows
        for runs, positions in self.siblings.turns():
            for first in range(0, len(runs), batch):
                pending = runs[first : first + batch], positions[first : first + batch]
                for left in reversed(range(CHOICES if self.table.main else 1)):
                    if len(pending[0]):
                        pending = self._turn(*pending, may_retry=bool(left))
        return self._gathered(self.table if self.places.asked is None else replace(self.table, order=None))
