"""From the cells that a user gives to a checked request."""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd

from .constraints import Cells
from .pipeline import Pipeline, Request


def _cells(pipeline: Pipeline, frame: pd.DataFrame) -> Cells:
    if not frame.columns.is_unique:
        raise ValueError(f"Column {frame.columns[frame.columns.duplicated()][0]!r} is given twice.")
    for header in frame.columns:
        if str(header) not in pipeline.columns:
            raise ValueError(f"Unexpected column name {header!r}. Use a column of the real data.")
    frame = frame.reset_index(drop=True)
    return {str(header): pipeline.columns[str(header)].to_plain(values) for header, values in frame.items()}


def _refuse_contradictions(pipeline: Pipeline, cells: Cells) -> None:
    for constraint in pipeline.constraints + pipeline.checks:
        if not constraint.columns:
            continue
        known = constraint.fully_known(cells)
        if len(known) and not (is_valid := constraint.is_valid(known)).all():
            values = known[~is_valid].iloc[0].to_dict()
            raise ValueError(f"The given values {values} break the constraint {constraint.name}.")


def check_keys(pipeline: Pipeline, frame: pd.DataFrame) -> None:
    """Refuse conditions that would repeat a key, or leave it null."""
    for header, values in frame.items():
        if not pipeline.columns[str(header)].is_key:
            continue
        if values.isna().any():
            raise ValueError(f"Column {header!r} is a key, so it cannot be null.")
        if len(repeated := values[values.duplicated()]):
            raise ValueError(f"Column {header!r} is a key, so only one row can have {repeated.tolist()[0]!r}.")


def for_conditions(pipeline: Pipeline, frame: pd.DataFrame, *, enforce_bounds: bool) -> Request:
    """A request in which every cell of `frame` is known, nulls included."""
    cells = _cells(pipeline, frame)
    for name, values in cells.items():
        pipeline.columns[name].check_condition(values, enforce_bounds=enforce_bounds)
    _refuse_contradictions(pipeline, cells)
    return Request(
        len(frame), cells | {flag: cells[name].isna() for name, flag in pipeline.flags.items() if name in cells}
    )


def for_imputation(pipeline: Pipeline, frame: pd.DataFrame) -> Request:
    """A request in which the nulls of `frame` are unknown, and must get a value."""
    if pipeline.native is not None:
        raise ValueError("Imputing needs recipe='default': the paper's model cannot be told other columns.")
    request = Request(len(frame))
    for name, values in _cells(pipeline, frame).items():
        column = pipeline.columns[name]
        request.cells[name] = values.dropna()
        if name in pipeline.flags:
            request.cells[pipeline.flags[name]] = pd.Series(False, values.index)  # each row has a value, or gets one
        if values.notna().all() or column.kind == "generated":
            continue
        if column.bounds is None and column.categories in (None, [None]):
            warnings.warn(f"Column {column.header!r} stays null: it had no value in the real data.", stacklevel=3)
        else:
            request.not_null[name] = np.flatnonzero(values.isna())
    _refuse_contradictions(pipeline, request.cells)
    return request
