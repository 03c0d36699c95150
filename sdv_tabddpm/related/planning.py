"""The real tables as a database with a plan, and the context that each of their rows would have been drawn in."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.columns.dates import instants_at
from tabddpm_onnx.core.columns.layout import Floats, Positions
from tabddpm_onnx.core.drawing.pipeline import as_context, is_of_family, of_family, readable
from tabddpm_onnx.core.families import siblings
from tabddpm_onnx.core.families.calendar import calendar_of
from tabddpm_onnx.core.families.database import NO_PARENT, ROW, Database, LinkedRows, at, floats_of
from tabddpm_onnx.core.families.keys import ForeignKey
from tabddpm_onnx.core.families.plan import KeyPath, Plan, TablePlan
from tabddpm_onnx.core.rules.expressions import Values, decimals_of
from tabddpm_onnx.core.rules.floats import bounds_of

from ..table.columns import Declared
from ..table.context import Context
from ..table.crowd import COMMON, Crowd, Pairs, crowd_of
from ..table.guards import TableError
from ..table.min_count import evened_sizes
from ..table.preparation import Processed, prepare
from .chains import chained
from .links import linked, parent_positions, parents_first, paths_from, with_link_rules
from .totals import FEW_CATEGORIES, Total, find_totals

MAX_INHERITED = 48  # columns; the nearest ancestors' come first
MAX_REMEMBERED = 64
MAX_IN_TURN = 20_000  # siblings that must be drawn one after another
ROWS_PER_CATEGORY = 10  # with fewer, an ancestor's category is rather its name
ROWS_PER_REFERENCE = 20  # with as many, the reference row itself is context
MIN_FAMILIES = 30  # to hold out a tenth of
FEWEST_PEOPLE = 10  # of a flat table: with fewer, none can be spared
LONG_FAMILY = 12  # rows, on average
NEARLY_ALL = 0.995  # of the steps between siblings
ORDER_EVIDENCE = 10  # steps
LUMPY = 0.15  # the share by which chance would miss a table's size, at the real number of parents
RISK = 0.05  # of the rows would pass their deadline, were it another family's


@dataclass(frozen=True)
class Joined:
    """What is known of a table that was split off a flat one."""

    mains: list[str]  # the tables that may be its main parent
    together: Positions  # the rows that have one number are held out together
    people: Pairs
    copied: dict[str, KeyPath]
    moment: str | None  # see `TablePlan`


@dataclass(frozen=True)
class Real:
    """One table's plain rows, with its keys."""

    plain: pd.DataFrame
    columns: dict[str, Column]
    order: str | None = None  # if the user says by which column siblings ascend
    is_sequence: bool = False  # so that, without an order, its rows are in order as they stand
    joined: Joined | None = None
    crowd: Crowd | None = None
    is_of_people: bool = False  # so that a few staff do not head their families


def _number(name: str) -> Column:
    return Column(name, readable(name), "number", {"name": "float64"}, True)


def _varies(values: Floats) -> bool:
    return len(pd.unique(values)) > 1


class Planner:
    def __init__(
        self,
        real: Mapping[str, Real],
        keys: Sequence[ForeignKey],
        kept: Collection[str],
        *,
        has_open_totals: bool = False,
    ) -> None:
        frames = {name: each.plain for name, each in real.items()}
        self.columns = {name: dict(each.columns) for name, each in real.items()}
        self.crowds = {name: crowd_of(each.plain, each.crowd) for name, each in real.items()}
        self.plan: dict[str, TablePlan] = {}
        self.joined = {name: each.joined for name, each in real.items() if each.joined}
        self.chains: dict[str, Positions] = {}  # the ranks of siblings that tie in their order
        self.database = Database(self.plan, {})
        for name in parents_first(real, keys):
            own = [key for key in keys if key.child == name]
            parents = {key.columns[0]: parent_positions(key, frames) for key in own}
            joined = self.joined.get(name)
            self.database.tables[name] = LinkedRows(frames[name], floats_of(frames[name], real[name].columns), parents)
            drawn = [key for key in own if key.parent not in kept]
            mains = joined.mains if joined else self._mains(name, own, drawn, real[name])
            self.plan[name] = replace(linked(name, own, parents, frames, kept, mains), has_open_totals=has_open_totals)
            if joined:
                self.plan[name] = replace(self.plan[name], moment=joined.moment, copied=joined.copied)
            self.plan[name] = self._ordered(self.plan[name], real[name])
            self._add_family_columns(self.plan[name])
        for name in [name for name in self.plan if name not in kept]:
            self.plan[name] = replace(with_link_rules(self.database, self.plan[name]), inherited=self._inherited(name))
            if self.plan[name].main:
                self.plan[name] = self._with_siblings(self.plan[name])

    def _numbers(self, name: str) -> Values:
        floats, columns = self.database.tables[name].floats, self.columns[name]
        return {each: floats[each] for each in floats if columns[each].kind == "number" and not is_of_family(each)}

    def _mains(self, name: str, keys: Sequence[ForeignKey], drawn: Sequence[ForeignKey], real: Real) -> list[str]:
        """The tables that may be its main parent. One that adds up its rows must be."""
        rows = self.database.tables[name]
        for key in (
            drawn
            if len(drawn) > 1 and all(len(np.unique(rows.parents[each.columns[0]])) < len(rows) for each in drawn)
            else ()
        ):
            beside = {
                f"{other.columns[0]}.{each}": at(values, rows.parents[other.columns[0]])
                for other in keys
                for each, values in (self._numbers(other.parent) if other != key else {}).items()
            }
            heads = rows.parents[key.columns[0]]
            if find_totals(self._numbers(key.parent), real.columns, rows.floats | beside, list(beside), heads):
                return [key.parent]
        fewest = MIN_FAMILIES if real.is_of_people and len(rows) >= MIN_FAMILIES else 0
        return [key.parent for key in drawn if self.plan[key.parent].rows >= fewest]

    def _add(self, name: str, column: Column, values: ArrayLike) -> None:
        self.columns[name][column.name], self.database.tables[name].floats[column.name] = (
            column,
            np.asarray(values, dtype=float),
        )

    def _add_family_columns(self, table: TablePlan) -> None:
        """Its parents get their numbers of children, and the main one where each family starts."""
        rows, columns = self.database.tables[table.name], self.columns[table.name]
        for link in table.links:
            counts = np.bincount(rows.parents[link.column] + 1, minlength=self.plan[link.parent].rows + 1)[1:]
            self._add(link.parent, _number(link.count), counts)
        if table.order:
            families, order = self._family_of(table), rows.floats[table.order]
            own = [name for name in rows.floats if columns[name].kind == "number" and not is_of_family(name)]
            self.chains[table.name] = chained(self._ranked(table), families, order, [rows.floats[name] for name in own])
            if table.start:
                parent = self.plan[table.links[0].parent]
                starts = pd.Series(order).groupby(families).min().reindex(range(parent.rows))
                self._add(parent.name, replace(columns[table.order], name=table.start), starts.to_numpy())
        if table.is_kept:
            places = np.arange(table.rows)
            self._add(table.name, replace(_number(ROW), kind="category", categories=places.tolist()), places)

    def of_family(self, name: str) -> Processed | None:
        """The columns that a table draws for its children."""
        floats, columns = self.database.tables[name].floats, self.columns[name]
        frame = pd.DataFrame({each: values for each, values in floats.items() if is_of_family(each)})
        for each in map(str, frame):
            if columns[each].kind == "date":  # on its own zone's clock, as the floats are
                frame[each] = instants_at(frame[each])
        for count in (link.count for table in self.plan.values() for link in table.links if link.parent == name):
            frame[count] = evened_sizes(frame[count], self.crowds[name])
        declared = {each: Declared(columns[each].kind) for each in map(str, frame)}
        return prepare(frame, declared, self.crowds[name]).without_transformers() if declared else None

    def _inherited(self, name: str) -> dict[str, tuple[KeyPath, str]]:
        """Where several ancestors are equally near, they take turns."""
        rows, found, reached = self.plan[name].rows, [], list[tuple[str, Positions]]()
        for path, ancestor, positions in paths_from(self.database, name):
            if any(ancestor == end and np.array_equal(positions, there) for end, there in reached):
                continue
            reached.append((ancestor, positions))
            for turn, (column, values) in enumerate(self.database.tables[ancestor].floats.items()):
                categories = len(self.columns[ancestor][column].categories or ())
                most = rows / (ROWS_PER_REFERENCE if column == ROW else ROWS_PER_CATEGORY)
                if _varies(values) and categories <= max(FEW_CATEGORIES, most):
                    found.append((len(path), 0 if is_of_family(column) else turn, path, column))
        found.sort(key=lambda each: each[:2])
        return {as_context(".".join([*path, column])): (path, column) for _, _, path, column in found[:MAX_INHERITED]}

    def _family_of(self, table: TablePlan) -> Positions:
        """As `Drawing` numbers them: the main parents, then each row that has none."""
        if not table.main:
            return np.arange(table.rows)
        parents = self.database.tables[table.name].parents[table.main.column]
        is_alone = parents == NO_PARENT
        return np.where(is_alone, self.plan[table.main.parent].rows + is_alone.cumsum() - 1, parents)

    def _ranked(self, table: TablePlan) -> Positions:
        """Family by family, each by its order or else as the rows stand."""
        floats = self.database.tables[table.name].floats
        ties = self.chains.get(table.name, np.arange(table.rows))
        return np.lexsort((ties, *([floats[table.order]] if table.order else []), self._family_of(table)))

    def _steps(self, table: TablePlan, name: str) -> Floats:
        ranked = self._ranked(table)
        is_sibling = np.diff(self._family_of(table)[ranked]) == 0
        return np.diff(self.database.tables[table.name].floats[name][ranked])[is_sibling]

    def _order(self, table: TablePlan, *, may_sort: bool) -> str | None:
        """A date or number in which siblings ascend as they stand; or else one that counts them off, or any date."""
        columns, options = self.columns[table.name], list[tuple[bool, bool, bool, int, int, str]]()
        for name, values in self.database.tables[table.name].floats.items():
            if columns[name].kind == "category" or is_of_family(name) or np.isnan(values).any():
                continue
            steps, is_date = self._steps(table, name), columns[name].kind == "date"
            if np.count_nonzero(steps) < ORDER_EVIDENCE:
                continue
            ascends = (steps < 0).sum() <= (1 - NEARLY_ALL) * (steps > 0).sum()
            when_sorted = self._steps(replace(table, order=name), name)
            is_even = (when_sorted == when_sorted[when_sorted > 0].min()).mean() >= NEARLY_ALL
            if ascends or (may_sort and (is_even or is_date)):
                options.append(
                    (ascends, is_even and not ascends, is_date, len(np.unique(values)) * ascends, -len(options), name)
                )
        return max(options)[-1] if options else None

    def _with_totals(self, table: TablePlan, inherited: Values) -> TablePlan:
        assert table.main
        rows, parent = self.database.tables[table.name], self._numbers(table.main.parent)
        heads, above, beside = rows.parents[table.main.column], Values(), []
        if table.main.is_unique or np.bincount(heads + 1)[1:].max(initial=0) > siblings.RUN:
            return table
        for alias, (path, column) in table.inherited.items():
            if path == [table.main.column]:
                above |= {alias: parent[column]} if column in parent else {}
            elif len(path) == 1 and column in self._numbers(table.link(path[0]).parent):
                beside.append(alias)
        totals: list[Total] = find_totals(above, self.columns[table.name], rows.floats | inherited, beside, heads)
        digits = {alias: decimals_of(above[alias]) for alias, term, _ in totals if isinstance(term, list)}
        return replace(table, totals=totals, total_digits={alias: each for alias, each in digits.items() if each})

    def _with_deadline(self, table: TablePlan, inherited: Values) -> TablePlan:
        """The nearest of the main parent's dates that no sibling passes, as the end of a contract."""
        if not (table.main and table.order) or self.columns[table.name][table.order].kind != "date":
            return table
        order, gaps = self.database.tables[table.name].floats[table.order], {}
        for alias, (path, column) in table.inherited.items():
            if path == [table.main.column] and self.columns[table.main.parent][column].kind == "date":
                by_chance = (order > np.random.default_rng(0).permutation(inherited[alias])).sum()
                if not (order > inherited[alias]).any() and by_chance >= max(ORDER_EVIDENCE, RISK * len(order)):
                    gaps[alias] = np.nanmean(inherited[alias] - order)
        step = float(np.gcd.reduce(np.diff(np.unique(order.round())).astype(np.int64))) if gaps else 0.0
        if not step:
            return table
        nearest = min(gaps, key=gaps.__getitem__)
        return replace(
            table, deadline=nearest, least_step=step, margin=step * (order != inherited[nearest]).all().item()
        )

    def _ordered(self, table: TablePlan, real: Real) -> TablePlan:
        if not table.main or table.moment:
            return table
        if not (order := real.order or self._order(table, may_sort=not real.is_sequence)):
            return table
        column, start = self.columns[table.name][order], of_family(f"first {order} of {table.name}")
        table = replace(table, order=order, start=start, end=float(np.nan_to_num(bounds_of(column, is_drawn=False)[1])))
        table = replace(table, is_strict=not (self._steps(table, order) == 0).any())
        largest = np.bincount(self._family_of(table)).max()
        if real.joined and largest > MAX_IN_TURN:  # its owner declared no key, and so is refused none
            table = replace(table, is_strict=False)
        if table.is_strict and largest > MAX_IN_TURN:
            raise TableError(
                f"Table {table.name!r} has {largest:,} rows with one key, in order of {order!r}; the limit is "
                f"{MAX_IN_TURN:,}. Split such a series among several keys, such as one for each year."
            )
        # A constraint ties copied rows to their parent's cells, and a start might break it.
        return replace(table, start=None) if table.copied else table

    def _with_siblings(self, table: TablePlan) -> TablePlan:
        assert table.main
        columns, floats = self.columns[table.name], self.database.tables[table.name].floats
        counts = self.database.tables[table.main.parent].floats[table.main.count]
        table = replace(table, is_lumpy=bool(counts.std() > LUMPY * counts.mean() * np.sqrt(len(counts))))
        if np.bincount(self._family_of(table)).max() == 1 and not table.order:
            return table
        inherited = self.database.inherit(table.name, self.database.tables[table.name].parents)
        table = self._with_deadline(self._with_totals(table, inherited), inherited)
        own = [name for name in floats if name == table.order or (name != table.moment and _varies(floats[name]))]
        own = sorted(own, key=lambda name: name != table.order)[:MAX_REMEMBERED]
        chosen = [
            alias for alias, (path, _) in table.inherited.items() if len(path) == 1 and path[0] != table.links[0].column
        ]
        averaged = [
            name
            for name in own
            if name != table.order
            and columns[name].kind != "date"
            and len(columns[name].categories or ()) <= FEW_CATEGORIES
        ]
        return replace(table, remembered=own + chosen, averaged=averaged)

    def _replayed(self, table: TablePlan, inherited: Values) -> Values:
        """What each real row would have been told of its siblings."""
        floats, ranked = self.database.tables[table.name].floats | inherited, self._ranked(table)
        counts = np.bincount(self._family_of(table))
        memory, firsts, context = siblings.Siblings(table, counts), counts.cumsum() - counts, Values()
        for runs, positions in memory.turns():
            rows = ranked[firsts[memory.families[runs]] + positions]
            theirs = {name: values[rows] for name, values in floats.items()}
            for name, values in memory.context(runs, positions, theirs).items():
                if name not in context:
                    context[name] = np.empty(table.rows)
                context[name][rows] = values
            memory.add(runs, theirs)
        return context

    def told(self, name: str) -> Values:
        """All that each row could be told: of its ancestors, its siblings and its moment."""
        table, rows = self.plan[name], self.database.tables[name]
        inherited = self.database.inherit(name, rows.parents)
        calendar = calendar_of(table.moment, rows.floats[table.moment]) if table.moment else {}
        return inherited | self._replayed(table, inherited) | calendar

    def _idle_deviations(self, table: TablePlan) -> set[str]:
        is_long = table.rows >= LONG_FAMILY * len(np.unique(self._family_of(table)))  # so it has time to wander off
        numbers = [name for name in table.averaged if is_long and self.columns[table.name][name].kind == "number"]
        return {siblings.deviation(name) for name in table.averaged if name not in numbers}

    def _held_out_together(self, table: TablePlan) -> Positions:
        """The descendants of one root; or, if those are few, of the farthest ancestor of which there are enough."""
        if (joined := self.joined.get(table.name)) and joined.together.max() >= FEWEST_PEOPLE:
            return joined.together
        families, path, ancestor = np.arange(table.rows), [], table
        while ancestor.main:
            path.append(ancestor.main.column)
            name, positions = self.database.follow(table.name, self.database.tables[table.name].parents, path)
            wider = pd.factorize(np.where(positions == NO_PARENT, -1 - families, positions))[0]
            if wider.max() < MIN_FAMILIES:
                break
            families, ancestor = wider, self.plan[name]
        return families.astype(np.int64)

    def context(self, name: str) -> Context | None:
        table, rows = self.plan[name], self.database.tables[name]
        if not table.links:
            return None
        inherited, sources, identifying = table.inherited, dict(self.columns[name]), set()
        for alias, (path, column) in table.inherited.items():
            ancestor = self.database.follow(name, rows.parents, path)[0]
            sources[alias] = self.columns[ancestor][column]
            shared_by = pd.Series(self.database.tables[ancestor].floats[column]).value_counts()
            if sources[alias].kind != "category" and not self.plan[ancestor].is_kept and shared_by.min() < COMMON:
                identifying.add(alias)
        previous = {each: siblings.previous(each) for each in table.remembered}
        sources |= {last: sources[each] for each, last in previous.items()}
        moment = {as_context(table.moment): sources[table.moment]} if table.moment else {}
        idle, sources = self._idle_deviations(table), sources | moment
        values = {alias: each for alias, each in self.told(name).items() if _varies(each) and alias not in idle}
        columns = {
            alias: replace(sources.get(alias) or _number(alias), name=alias, header=readable(alias), nullable=True)
            for alias in values
        }
        counted = [
            each(total) for total, _, _ in table.totals for each in (siblings.remaining, siblings.remaining_others)
        ]
        previous = {each: last for each, last in previous.items() if each in rows.floats}
        starts = {alias for alias, (_, column) in table.inherited.items() if column == table.start}  # they are given
        searched = [
            *(alias for alias in inherited if alias not in starts),
            *previous.values(),
            siblings.POSITION,
            siblings.LEFT,
            *counted,
            *moment,
        ]
        return Context(
            values,
            columns,
            self._held_out_together(table),
            frozenset(inherited),
            frozenset(identifying),
            previous,
            [alias for alias in searched if alias in values],
            table.order,
            table.moment,
        )


class Replay(Planner):
    """Other rows under a plan that is settled. `columns` are those that their floats were read by."""

    def __init__(self, plan: Plan, tables: Mapping[str, LinkedRows], columns: Mapping[str, Mapping[str, Column]]):
        self.plan = {name: replace(table, rows=len(tables[name])) for name, table in plan.items()}
        self.columns, self.chains = {name: dict(each) for name, each in columns.items()}, {}
        self.database = Database(self.plan, tables)
        for table in self.plan.values():
            self._add_family_columns(table)
