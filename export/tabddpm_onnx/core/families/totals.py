"""A parent's column that counts or sums its children's, as a match's score counts its goals."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..columns.cells import Cells, Request
from ..columns.column import as_series
from ..columns.layout import Floats
from ..drawing.pipeline import Pipeline, is_context
from ..rules.expressions import Values, on_grid
from ..rules.floats import from_floats
from .database import LinkedRows, drawn_range, floats_of
from .plan import TablePlan
from .siblings import remaining, remaining_others, sums_of


def forced_cells(table: TablePlan, pipeline: Pipeline, context: Values) -> Cells:
    """Where the counts that are left allow a row only one category."""
    cells = {}
    for name in dict.fromkeys(column for _, column, category in table.totals if category is not None):
        column = pipeline.columns[name]
        places = np.arange(len(column.categories or ()))
        is_barred = [
            np.where(places == category, context[remaining(total)][:, None], context[remaining_others(total)][:, None])
            <= 0
            for total, counted, category in table.totals
            if counted == name and category is not None
        ]
        is_allowed = ~np.any(is_barred, axis=0)
        if len(rows := np.flatnonzero(is_allowed.sum(axis=1) == 1)):
            cells[name] = as_series(from_floats(column, is_allowed[rows].argmax(axis=1))).set_axis(rows)
    return cells


def _with_value(parents: LinkedRows, pipeline: Pipeline, name: str, values: Floats, held: list[str]) -> pd.DataFrame:
    """And with the columns that rules make from it, but for those that are `held`."""
    rulebook, count = pipeline.rulebook, len(parents)
    context = {each: parents.floats[each] for each in rulebook.columns if is_context(each)}
    frame = parents.plain.reset_index(drop=True).assign(**{name: values}, **context)
    if name in rulebook.columns:
        before = rulebook.with_residuals(parents.floats)
        fixed = {each: np.full(count, each in {*held, *context}) for each in [*rulebook.columns, *rulebook.rewrites]}
        never = {each: np.zeros(count, dtype=bool) for each in fixed}
        residuals = {each: before[each] for each in rulebook.rewrites}
        rulebook.enforce(frame, residuals, fixed, never, never, np.full(count, 0.5), is_last=False)
    return frame.drop(columns=list(context))


def add_up(
    table: TablePlan, children: LinkedRows, parents: LinkedRows, pipeline: Pipeline, asked: Request | None = None
) -> None:
    """Children come near their parent's totals. It now takes the exact ones, within its bounds and constraints.

    No cell that was `asked` of the parents changes.
    """
    exact = [name for name, cells in (asked.cells | asked.predicates).items() if len(cells)] if asked else []
    for total, column, category in table.totals:
        assert table.main
        name, heads = table.inherited[total][1], children.parents[table.main.column]
        if name in exact:
            continue
        exact.append(name)
        sums = sums_of(children.floats, column, category, heads, len(parents))
        sums = on_grid(sums, 10.0 ** -table.total_digits[total]) if total in table.total_digits else sums
        is_off = sums != np.nan_to_num(parents.floats[name])
        if not is_off.any():
            continue
        frame = _with_value(parents, pipeline, name, np.where(is_off, sums, parents.floats[name]), exact)
        floats = floats_of(frame, pipeline.plain_columns)
        for each, values in () if table.has_open_totals else floats.items():
            low, high = drawn_range(pipeline.plain_columns[each])
            is_off &= ~((values < low) | (values > high)) | (values == parents.floats[each])
        is_off &= np.all([is_off, *pipeline.verdicts(frame).values()], axis=0)
        rows = np.arange(len(parents)) + len(parents) * is_off
        parents.plain = pd.concat([parents.plain, frame.set_axis(parents.plain.index)]).take(rows)
        parents.floats |= floats_of(parents.plain, pipeline.plain_columns)
