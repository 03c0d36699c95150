"""Inequality and Range over dates that SDV, given plain columns, would misjudge or rebuild wrongly."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from sdv import cag

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.columns.constraints import OrderedDates
from tabddpm_onnx.core.columns.dates import RESOLUTIONS, padded
from tabddpm_onnx.core.columns.decoders import nanoseconds

from ..table.columns import Declared
from ..table.ranges import NANOSECONDS, outer_bounds
from .constraints import DATES, columns_of, describe_constraint

DIRECTIVES = {"ns": "f", "s": "ScXT", "m": "MR", "h": "HI", "D": "djUWAawxFD", "M": "mbB", "Y": "Yy"}


def _precision(format: str | None) -> str:
    letters = padded(format or "")
    return next((grain for grain, some in DIRECTIVES.items() if any(f"%{each}" in letters for each in some)), "ns")


def _coarsest(*grains: str) -> str:
    return min(grains, key=list(RESOLUTIONS).index)


def _parameters(constraint: Any, columns: list[Column], formats: list[str | None], rows: pd.DataFrame) -> Any:
    """None where the columns are alike, so that SDV's own arithmetic is right."""
    forms = [column.date_form for column in columns if column.date_form]
    grains = [
        _coarsest(_precision(format), "D" if form.resolution in ("Y", "M", "D") else "ns")
        for form, format in zip(forms, formats, strict=True)
    ]
    # As in SDV: only Inequality, and only from text, compares at the coarser of two formats.
    is_lenient = type(constraint) is cag.Inequality and columns[0].real_dtype.kind in "OU" and all(formats)
    precisions = set(map(_precision, formats))
    compared_in = _coarsest(*precisions) if is_lenient and len(precisions) > 1 else "ns"
    is_mixed = (len(precisions) > 1 and all(formats)) or len({grain in ("Y", "M", "D") for grain in grains}) > 1
    if not is_mixed and not any(form.has_markers for form in forms):
        return None
    zone = next((form.zone for form in forms[::-1] if form.zone is not None and is_mixed), None)
    numbers = [nanoseconds(rows[column.name].dropna()) for column in columns]
    return {
        "forms": [column.dates for column in columns],
        "grains": grains,
        "zones": [None if form.zone is None else zone for form in forms],
        "compared_in": compared_in,
        "limits": [
            {"bounds": outer_bounds(each, NANOSECONDS) if len(each) else None, "digits": None} for each in numbers
        ],
    }


class _Dated:
    """SDV's constraint still validates, and names the model's columns. `OrderedDates` does the arithmetic."""

    def __init__(self, constraint: Any, columns: list[Column], formats: list[str | None]) -> None:
        self.constraint, self.columns, self.formats = constraint, columns, formats
        self.get_updated_metadata = constraint.get_updated_metadata

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.constraint)  # SDV's messages name it

    def _ordered(self) -> OrderedDates:
        return OrderedDates(**(describe_constraint(self.constraint) or {})["parameters"])

    def fit(self, data: pd.DataFrame, metadata: Any) -> None:
        constraint, names = self.constraint, [column.name for column in self.columns]
        setattr(constraint, DATES, dates := _parameters(constraint, self.columns, self.formats, data))
        if dates:
            data = OrderedDates("", names, False, True, "", [], True, "", **dates).comparable(data)
        constraint.fit(data=data, metadata=metadata)
        constraint._low_datetime_format = constraint._high_datetime_format = None  # plain dates have none

    def transform(self, data: pd.DataFrame) -> pd.DataFrame:
        if not getattr(self.constraint, DATES):
            return self.constraint.transform(data)
        ordered = self._ordered()
        with np.errstate(invalid="ignore"):  # SDV's gap to a marker overflows
            rows = self.constraint.transform(ordered.comparable(data))
        derived = ordered.derive({name: data[name] for name in ordered.columns})
        rows[ordered.base] = data[ordered.columns[0]].fillna(rows[ordered.base])
        for gap in ordered.gaps:
            lengths = derived.get(gap, pd.Series(dtype=float))
            rows[gap] = lengths.reindex(rows.index, fill_value=lengths.median() if len(lengths) else 0.0)
        return rows

    def reverse_transform(self, data: pd.DataFrame) -> pd.DataFrame:
        ordered = self._ordered()
        return ordered.reverse(data.copy()).drop(columns=[ordered.base, *ordered.gaps, ordered.null_pattern])

    def is_valid(self, data: pd.DataFrame) -> pd.Series:
        return pd.Series(self._ordered().is_valid(data), data.index)


def with_dated_constraints(
    synthesizer: Any, columns: Mapping[str, Column] | None = None, declared: Mapping[str, Declared] | None = None
) -> Any:
    """The synthesizer's attributes, for SDV's loops over its constraints. A fit gives `columns` and `declared`."""

    def dated(constraint: Any) -> Any:
        if columns is None or declared is None:
            return _Dated(constraint, [], []) if getattr(constraint, DATES, None) else constraint
        names = columns_of(constraint) if type(constraint) in (cag.Inequality, cag.Range) else None
        if not names or not all(name in columns and columns[name].dates for name in names):
            return constraint
        return _Dated(constraint, [columns[name] for name in names], [declared[name].date_format for name in names])

    lists = {
        name: list(map(dated, getattr(synthesizer, name)))
        for name in ("_chained_constraints", "_reject_sampling_constraints")
    }
    return SimpleNamespace(**vars(synthesizer) | lists)
