"""An exact number of a flat table's rows, as whole families. Both samplers run this."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..columns.cells import Cells, Request
from ..columns.column import as_series, object_array
from ..columns.dates import instants_at
from ..drawing.pipeline import Pipeline
from ..families.drawing import Drawing
from ..families.orders import Order
from ..families.plan import Plan, root_of
from ..rules.floats import from_floats
from .joining import entity_rows, joined
from .plan import LISTED, FlatPlan

EMPTY_ROUNDS = 5  # that give no row, after which the constraints are taken to allow none

Start = Callable[[], Drawing]  # a new drawing, which has the things already


def _catalogue(flat: FlatPlan, name: str, rows: int, pipeline: Pipeline) -> Request:
    """The listed things come first. The others are made up or, where no label may be new, listed ones again."""
    listed = {column: as_series(object_array(cells)).infer_objects() for column, cells in flat.catalogues[name].items()}
    count, cells = len(next(iter(listed.values()))), {}
    if LISTED in pipeline.columns:
        cells[LISTED] = pd.Series(np.arange(rows) < count)
    for column, values in listed.items():
        taken = values.take(np.arange(count if LISTED in cells else rows) % count).reset_index(drop=True)
        cells[column] = pipeline.columns[column].to_plain(taken.dropna())
    return Request(rows, cells)


def draw_things(flat: FlatPlan, drawing: Drawing) -> Drawing:
    orders = {}
    for name in flat.things:
        rows, pipeline = drawing.database.plan[name].rows, drawing.drawers[name].pipeline
        given = _catalogue(flat, name, rows, pipeline) if name in flat.catalogues else None
        orders[name] = Order(rows, True, given=given, names=tuple(flat.names.get(name, ())))
    drawing.draw(orders)
    return drawing


def share(flat: FlatPlan, plan: Plan, name: str, rows: int) -> int:
    """The entities that go with so many rows."""
    return max(1, round(rows * plan[name].rows / plan[flat.rows].rows))


def timed(flat: FlatPlan, pipeline: Pipeline, rows: int, first: int) -> Cells:
    """The moments of a series from its row `first` on."""
    if not (clock := flat.clock):
        return {}
    moments = clock.moments(first + np.arange(rows))
    plain = instants_at(moments) if clock.is_absolute else from_floats(pipeline.columns[clock.column], moments)
    return {clock.column: as_series(plain)}


def free_orders(flat: FlatPlan, drawing: Drawing, rows: int, first: int = 0) -> dict[str, Order]:
    plan = drawing.database.plan
    orders = {name: Order(share(flat, plan, name, rows), True) for name in plan if name not in flat.things}
    if not flat.clock:
        return orders | {flat.rows: Order(rows, True, at_most=rows)}
    [(series, [pointer])] = flat.paths.items()
    given = Request(rows, timed(flat, drawing.drawers[flat.rows].pipeline, rows, first))
    return {series: Order(1), flat.rows: Order(rows, given=given, parents={pointer: np.zeros(rows, np.int64)})}


def draw_rows(flat: FlatPlan, start: Start, rows: int, first: int = 0) -> tuple[list[pd.DataFrame], pd.DataFrame]:
    """In parts, family by family; and each row's entities, as `row_order` takes them.

    Drawn families may fall short of the rows, and then more are drawn. Only constraints can leave some missing.
    """
    parts, entities, count, failures = [], [], 0, 0
    while count < rows and failures < EMPTY_ROUNDS:
        drawing = start()
        drawing.draw(free_orders(flat, drawing, rows - count, first + count))
        parts.append(joined(flat, drawing))
        positions = entity_rows(flat, drawing.database)
        family = positions[root_of(drawing.database.plan, flat.rows)]
        numbers = pd.DataFrame({"": family, **positions})
        entities.append(numbers + [0 if name in flat.things else len(parts) * rows for name in numbers])
        count, failures = count + len(parts[-1]), failures + (not len(parts[-1]))
    return parts, pd.concat(entities, ignore_index=True)
