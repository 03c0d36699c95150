"""Complete rows of a flat table that are partly given: first say which entities they share, and then draw those."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ..columns.cells import Cells, Request, merged
from ..columns.layout import Flags, Positions
from ..drawing.completion import Unreachable
from ..drawing.imputation import filled
from ..drawing.pipeline import Pipeline, is_of_family
from ..drawing.predicates import by_predicate
from ..drawing.requests import Conditions, check_conditions, check_keys, for_imputation
from ..families.database import NO_PARENT
from ..families.drawing import Drawing
from ..families.keys import key_text
from ..families.orders import Order
from ..families.plan import Plan
from ..rules.floats import to_floats
from ..values.mending import Mender, Requirements
from .drawing import timed
from .joining import columns_of, joined
from .neighbours import Pilot
from .plan import LISTED, PREFIX_AND_NUMBER, FlatPlan, prefix_of

MOST_TICKS = 1_000_000  # of a series, that are searched for those within a range


def _parts(flat: FlatPlan, frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The columns of each table."""
    if not frame.columns.is_unique:
        raise ValueError(f"Column {frame.columns[frame.columns.duplicated()][0]!r} is given twice.")
    if unknown := [header for header in frame if str(header) not in flat.homes]:
        raise ValueError(f"Unexpected column name {unknown[0]!r}. Use a column of the real data.")
    named = frame.rename(columns=str).reset_index(drop=True)
    return {
        name: named[[each for each in map(str, named) if flat.homes[each] == name]] for name in [*flat.paths, flat.rows]
    }


def _with_prefix(flat: FlatPlan, name: str, pipeline: Pipeline, request: Request) -> Request:
    """A given id, as its table holds it."""
    if (key := flat.ids.get(name, "")) not in request.cells or prefix_of(key) not in pipeline.columns:
        return request
    ids = request.cells[key]
    starts, rests = pd.Series("", ids.index, object), ids.dropna()
    if key in flat.dtypes:
        halves = key_text(rests).str.extract(PREFIX_AND_NUMBER).astype(object)
        starts, rests = halves[0].fillna("").reindex(ids.index), halves[1].fillna(key_text(rests))
    return replace(request, cells=request.cells | {key: rests, prefix_of(key): starts.where(ids.notna(), np.nan)})


def _spread(request: Request, rows: Positions, count: int) -> Request:
    """A request for those `rows` among `count`."""
    places = np.full(count, -1)
    places[rows] = np.arange(len(rows))
    return request.take(places)


def _is_optional(flat: FlatPlan, pipelines: Mapping[str, Pipeline], name: str) -> bool:
    return name in flat.paths and pipelines[flat.rows].columns[flat.paths[name][0]].nullable


def asked_of(
    flat: FlatPlan, pipelines: Mapping[str, Pipeline], known: pd.DataFrame, *, enforce_bounds: bool
) -> dict[str, Request]:
    """What each row asks of each table. Whatever can be refused before any row is drawn is refused here."""
    asked = {}
    for name, part in _parts(flat, known).items():
        is_absent = part.isna().all(axis=1) & (part.shape[1] > 0) & _is_optional(flat, pipelines, name)
        is_open = bool(flat.clock) and name == flat.rows  # a series goes on beyond the real one
        rows = part[~is_absent] if isinstance(part, Conditions) else pd.DataFrame(part[~is_absent])
        request = check_conditions(
            pipelines[name], rows, enforce_bounds=enforce_bounds and not (is_open and list(part) == [flat.order.by])
        )
        asked[name] = _with_prefix(flat, name, pipelines[name], _spread(request, np.flatnonzero(~is_absent), len(part)))
        if name == flat.rows:
            check_keys(pipelines[name], part)
    return asked


def _numbered(parts: Iterable[object], rows: int) -> Positions:
    """One number for the rows that are alike in all parts."""
    codes = pd.DataFrame(
        {place: pd.factorize(np.asarray(each))[0] for place, each in enumerate([np.zeros(rows), *parts])}
    )
    return np.asarray(codes.groupby(list(codes), sort=False).ngroup(), dtype=np.int64)


def _of_entities(request: Request, numbers: Positions) -> Request:
    """An entity is asked what its first row asks."""
    numbers, firsts = np.unique(numbers, return_index=True)
    return request.take(firsts[numbers != NO_PARENT])


class Completer:
    """`present` are the rows that ask for a value, for each entity that a row may lack and that they speak of."""

    def __init__(
        self,
        flat: FlatPlan,
        drawing: Drawing,
        pilot: Pilot,
        asked: Mapping[str, Request],
        present: Mapping[str, Flags],
    ) -> None:
        self.flat, self.drawing, self.pilot, self.asked, self.present = flat, drawing, pilot, dict(asked), present
        self.plan: Plan = drawing.database.plan
        self.rows = asked[flat.rows].rows
        self.nearest, self.agrees = pilot.nearest(asked, self.rows, drawing.random)
        self.numbers: dict[str, Positions] = {flat.rows: np.arange(self.rows)}
        self.chain = [flat.rows]  # the main parents, from the rows outwards
        while main := self.plan[self.chain[-1]].main:
            self.chain.append(main.parent)

    def _told(self, name: str) -> list[Positions]:
        """A code for each row and each column that is asked of, with -1 where that row asks nothing."""
        request, told = self.asked[name], []
        for cells in [*request.cells.values(), *request.predicates.values()]:
            codes = pd.Series(pd.factorize(cells, use_na_sentinel=False)[0], cells.index)
            told.append(codes.reindex(range(self.rows), fill_value=-1).to_numpy())
        return told

    def _is_named(self, name: str) -> Flags:
        """The rows that say which entity is theirs."""
        names, cells = [self.flat.ids.get(name), *self.flat.names.get(name, ())], self.asked[name].cells
        named = [cells[each].dropna().index for each in names if each in cells]
        return np.isin(np.arange(self.rows), np.concatenate([[], *named]))

    def _outer(self, name: str) -> list[str]:
        return [each for link in self.plan[name].links for each in (link.parent, *self._outer(link.parent))]

    def _in_families(self, name: str, alike: Positions, units: Positions) -> Positions:
        """Rows that are `alike` are dealt out in families as large as free ones. No unit is parted."""
        sizes = np.bincount(self.pilot.positions[name] + 1)[1:]
        sizes = np.append(sizes[sizes > 0], [1] * (not sizes.any())) if not self.flat.clock else np.array([self.rows])
        ranked = np.lexsort((units, alike))
        edges = self.drawing.random.choice(sizes, self.rows).cumsum()
        families = np.empty(self.rows, dtype=np.int64)
        families[ranked] = np.searchsorted(edges, np.arange(self.rows), "right")
        return pd.Series(families).groupby(units).transform("min").to_numpy()

    def _group(self, name: str) -> None:
        """Rows share an entity if they name it. Or else they take their free row's, or are dealt out."""
        is_main, is_named = name in self.chain, self._is_named(name)
        if is_main and self.plan[name].main:
            self._take_ruled_cells(name)
        outer = [] if name in self.flat.things else self._outer(name)
        told = [codes for each in (name, *outer) for codes in self._told(each)]
        alike = _numbered([*told, *(self.numbers[each] for each in outer if each in self.numbers)], self.rows)
        units = self.numbers[self.chain[self.chain.index(name) - 1] if is_main else self.flat.rows]
        free = self.pilot.positions[name][self.nearest]
        is_taken = self.agrees[name] & (free != NO_PARENT) & (not is_main) & (~is_named | (name in self.flat.things))
        dealt = np.where(is_taken, -2 - free, np.where(is_named, -1, self._in_families(name, alike, units)))
        is_present = self.present.get(name, free != NO_PARENT)
        numbers = _numbered([np.where(is_taken & (name in self.flat.things), -1, alike), dealt], self.rows)
        self.numbers[name] = np.where(is_present, pd.factorize(np.where(is_present, numbers, np.nan))[0], NO_PARENT)
        is_silent = np.max([np.full(self.rows, -1), *self._told(name)], axis=0) < 0
        is_root = is_main and not (self.plan[name].main or self.flat.clock)
        self._take_cells(name, is_taken | (is_silent & is_root))

    def _give(self, name: str, cells: Cells) -> None:
        request = self.asked[name]
        self.asked[name] = replace(request, cells=merged(request.cells, request.left_open(cells)))

    def _take_ruled_cells(self, name: str) -> None:
        """From the free rows, the categories that a rule ties to a given cell, as it ties a credit note to a count."""
        free = self.pilot.cells(name, self.nearest)
        for inner in self.chain[: self.chain.index(name)]:
            table, asked = self.plan[inner], self.asked[inner]
            told = {*asked.cells, *asked.predicates}
            rules = [rule for rule in self.drawing.drawers[inner].pipeline.rulebook.rules if told & set(rule.columns)]
            for path, column in (
                table.inherited[each] for rule in rules for each in rule.columns if each in table.inherited
            ):
                described = self.pilot.columns[name].get(column)
                if len(path) == self.chain.index(name) - self.chain.index(inner) and described and described.categories:
                    self._give(name, {column: free[column][~self._is_named(name)]})

    def _take_cells(self, name: str, takes: Flags) -> None:
        """From the free rows' entities. If several take from one, only the first gets more than its categories."""
        free = self.pilot.positions[name][self.nearest]
        owners = pd.Series(self.numbers[name])[takes].groupby(free[takes]).transform("first")
        is_first = np.isin(np.arange(self.rows), owners.index[owners == self.numbers[name][takes]])
        cells: Cells = {}
        for column, values in self.pilot.cells(name, self.nearest).items():
            is_category = self.pilot.columns[name][column].kind == "category"
            if not is_of_family(column):
                cells[column] = values[takes & (is_first | is_category | (name not in self.chain))]
        self._give(name, cells)

    def _order(self, name: str) -> tuple[Order, Positions]:
        """Siblings take their turns by their given dates. Also where each entity stands in the order."""
        table, numbers = self.plan[name], self.numbers[name]
        request, pipeline = _of_entities(self.asked[name], numbers), self.drawing.drawers[name].pipeline
        ranks = np.arange(request.rows)[:: -1 if self.flat.order.is_reversed else 1]
        if (by := table.order or self.flat.order.by) in request.cells and len(request.cells[by]) == request.rows:
            ranks = ranks[
                np.argsort(to_floats(pipeline.columns[by], request.cells[by].sort_index())[ranks], kind="stable")
            ]
        firsts = np.unique(numbers, return_index=True)[1][int(numbers.min() == NO_PARENT) :][ranks]
        parents = {link.column: self.numbers[link.parent][firsts] for link in table.links}
        request = replace(request.take(ranks), is_strict=request.is_strict and not table.links)
        if LISTED in pipeline.columns:
            request.cells = merged(request.cells, request.left_open({LISTED: pd.Series(False, range(request.rows))}))
        return Order(request.rows, given=request, parents=parents), np.argsort(ranks)

    def _time_predicates(self, first: int) -> None:
        """A range of a series' moments gives those that lie within it, over and over."""
        clock, request = self.flat.clock, self.asked[self.flat.rows]
        if not (clock and clock.column in request.predicates):
            return
        pipeline, asked = self.drawing.drawers[self.flat.rows].pipeline, request.predicates.pop(clock.column)
        ticks = timed(self.flat, pipeline, min(clock.length, MOST_TICKS), 0)[clock.column]
        for predicate, rows in by_predicate(asked):
            if (inside := ticks[predicate.holds(ticks)]).empty:
                raise Unreachable(f"the series has no {clock.column!r} that meets it.")
            moments = inside.iloc[(first + np.arange(len(rows))) % len(inside)].set_axis(rows)
            self._give(self.flat.rows, {clock.column: moments})

    def completed(self, first: int) -> pd.DataFrame:
        """Indexed by position. As in SDV, rows that keep failing a constraint are left out."""
        flat, orders = self.flat, {}
        self._time_predicates(first)
        self._give(flat.rows, timed(flat, self.drawing.drawers[flat.rows].pipeline, self.rows, first))
        for name in [*self.chain[1:], *(each for each in self.plan if each not in self.chain)]:
            self._group(name)
        for name in self.plan:
            orders[name], places = self._order(name)
            self.numbers[name] = np.where(
                self.numbers[name] == NO_PARENT, NO_PARENT, np.append(places, 0)[self.numbers[name]]
            )
        self.drawing.draw(orders)
        drawn = self.drawing.database.tables[flat.rows].plain.index
        return joined(flat, self.drawing).set_axis(np.argsort(self.numbers[flat.rows])[drawn.astype(int)]).sort_index()


def _pipelines(drawing: Drawing) -> dict[str, Pipeline]:
    return {name: drawer.pipeline for name, drawer in drawing.drawers.items()}


def completed(flat: FlatPlan, drawing: Drawing, pilot: Pilot, known: pd.DataFrame, first: int = 0) -> pd.DataFrame:
    """A whole row for each of `known`, in which a null asks for a null. `first` is its place in a series."""
    pipelines = _pipelines(drawing)
    present = {
        name: part.notna().any(axis=1).to_numpy()
        for name, part in _parts(flat, known).items()
        if part.shape[1] and _is_optional(flat, pipelines, name)
    }
    asked = asked_of(flat, pipelines, known, enforce_bounds=False)
    return Completer(flat, drawing, pilot, asked, present).completed(first)


def _shared(flat: FlatPlan, plan: Plan, frame: pd.DataFrame) -> pd.DataFrame:
    """What one row says of its entity, and of those around that, is known of its other rows too."""
    frame, around = frame.copy(), dict[str, set[str]]()
    for name, table in plan.items():
        around[name] = {name}.union(*(around[link.parent] for link in table.links))
    for name in [name for name in reversed(list(plan)) if name != flat.rows]:
        columns = [each for each in map(str, frame) if flat.homes[each] in around[name]]
        for key in [each for each in (flat.ids.get(name), *flat.names.get(name, ())) if each in frame]:
            groups = pd.factorize(frame[key])[0]
            for column in columns:
                donors = pd.Series(np.where(frame[column].notna(), np.arange(len(frame)), np.nan))
                donors = donors.groupby(groups).transform("first").where(groups >= 0)
                is_new = (frame[column].isna() & donors.notna()).to_numpy()
                frame[column] = (
                    frame[column]
                    .take(np.where(is_new, donors, np.arange(len(frame))).astype(int))
                    .set_axis(frame.index)
                )
    return frame


def imputed(
    flat: FlatPlan, drawing: Drawing, pilot: Callable[[], Pilot], frame: pd.DataFrame, needs: Requirements | None
) -> pd.DataFrame:
    """`frame` with a value in each null. Every other cell is left as it is."""
    pipelines = _pipelines(drawing)
    if not any(part.isna().any(axis=None) for part in _parts(flat, frame).values()):
        return frame.copy()
    parts = _parts(flat, _shared(flat, drawing.database.plan, frame.rename(columns=str).reset_index(drop=True)))
    asked = {name: for_imputation(pipelines[name], part) for name, part in parts.items()}
    asked = {name: _with_prefix(flat, name, pipelines[name], request) for name, request in asked.items()}
    for name, key in flat.ids.items():
        if key in parts[name] and prefix_of(key) in pipelines[name].columns:
            asked[name].not_null[prefix_of(key)] = np.flatnonzero(parts[name][key].isna())
    present = {name: np.ones(len(frame), dtype=bool) for name, part in parts.items() if part.shape[1]}
    rows, result = Completer(flat, drawing, pilot(), asked, present).completed(0).rename(columns=str), frame.copy()
    if len(rows) < len(frame):
        raise ValueError(f"{len(frame) - len(rows):,} rows could not be completed within the constraints.")
    for position, (header, values) in enumerate(frame.items()):
        if (is_null := values.isna().to_numpy()).any():
            result.isetitem(position, filled(values, is_null, rows[str(header)][is_null]))  # type: ignore[arg-type]
    columns = columns_of(flat, {name: pipeline.columns for name, pipeline in pipelines.items()})
    return Mender(needs, columns).mend_filled(result, frame.isna()) if needs else result
