"""Read SDV's fitted constraints into the data that the light package works from."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
import pandas as pd
from sdv import cag

DATES = "_tabddpm_dates"  # on an Inequality or Range: what `OrderedDates` needs beyond `Ordered`


def user_facing(constraint: Any) -> Any:
    """A programmable constraint is held inside a harness."""
    return getattr(constraint, "programmable_constraint", constraint)


def columns_of(constraint: Any) -> list[str] | None:
    """The columns of a built-in constraint. Subclasses change the maths, so they count as unknown."""
    kind = type(constraint)
    if kind in (cag.Inequality, cag.Range):
        middle = [constraint._middle_column_name] if kind is cag.Range else []
        return [constraint._low_column_name, *middle, constraint._high_column_name]
    if kind in (cag.FixedCombinations, cag.OneHotEncoding):
        return list(constraint.column_names if kind is cag.FixedCombinations else constraint._column_names)
    return [constraint.column_name] if kind is cag.FixedIncrements else None


def name_of(constraint: Any) -> str:
    columns = columns_of(constraint)
    return type(user_facing(constraint)).__name__ + (f"({', '.join(columns)})" if columns else "")


def number_limits(formatter: Any) -> dict[str, Any]:
    """The clipping and rounding of SDV's `NumericalFormatter`."""
    has_bounds = formatter.enforce_min_max_values and pd.notna(formatter._min_value)
    digits = formatter._rounding_digits if formatter.enforce_rounding else None
    return {
        "bounds": [float(formatter._min_value), float(formatter._max_value)] if has_bounds else None,
        "digits": 0 if digits is None and formatter._dtype.kind in "iu" else digits,
    }


def _limits(constraint: Any, column: str) -> dict[str, Any]:
    table = constraint._table_name
    dates = constraint._datetime_min_max_value[table].get(column)
    if dates:
        return {"bounds": [float(pd.Timestamp(date).value) for date in dates], "digits": None}
    return number_limits(constraint._formatters[table][column])


def describe_constraint(constraint: Any) -> dict[str, Any] | None:
    """An entry for `CONSTRAINTS`, or None if the constraint is not built in."""
    columns, kind = columns_of(constraint), type(constraint)
    if columns is None:
        return None
    parameters: dict[str, Any] = {"name": name_of(constraint), "columns": columns}
    if kind in (cag.Inequality, cag.Range):
        gaps = ["_low_diff_column_name", "_high_diff_column_name"] if kind is cag.Range else ["_diff_column_name"]
        parameters |= {
            "strict": constraint._operator in (np.greater, operator.lt),
            "is_date": constraint._is_datetime,
            "base": constraint._fillna_low_column_name,
            "gaps": [getattr(constraint, each) for each in gaps],
            "whole_gaps": constraint._dtype != np.dtype(float),
            "null_pattern": constraint._nan_column_name,
            "limits": [_limits(constraint, column) for column in columns],
        }
        dates = getattr(constraint, DATES, None) or {}
        return {"kind": "ordered_dates" if dates else "ordered", "parameters": parameters | dates}
    if kind is cag.FixedIncrements:
        parameters |= {"increment": constraint.increment_value, "count": constraint._fixed_increments_column_name}
        return {"kind": "increments", "parameters": parameters | {"limits": _limits(constraint, columns[0])}}
    if kind is cag.FixedCombinations:
        ids, combinations = list(constraint._ids_to_combinations), constraint._ids_to_combinations.values()
        parameters |= {"joint": constraint._joint_column, "ids": ids, "combinations": list(map(list, combinations))}
        return {"kind": "combinations", "parameters": parameters}
    is_categorical = constraint.learning_strategy == "categorical"
    parameters["scores"] = None if is_categorical else list(getattr(constraint, "_transformed_col_names", []))
    parameters["choice"] = constraint._categorical_column if is_categorical else None
    return {"kind": "one_hot", "parameters": parameters}
