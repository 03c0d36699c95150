"""Refusals and warnings that come before any training."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sdv.errors import InvalidDataError

from tabddpm_onnx._columns import Column

MAX_COLUMNS = 2_000
MAX_LEVELS = 20_000  # in one column
MAX_TOTAL_LEVELS = 50_000
LEAK_LEVELS = 20  # below this, SDV users expect silence even if every value is unique

REMEDY = "Set its sdtype to a PII type such as 'name', to 'unknown', or to 'id' with a regex_format"


def with_text_names(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame under the names that SDV's metadata has. The user's frame is not touched."""
    if not isinstance(frame, pd.DataFrame):
        raise InvalidDataError([f"The table must be a pandas DataFrame, not a {type(frame).__name__}."])
    names = pd.Index([str(label) for label in frame.columns], dtype=object)
    if not names.is_unique:
        raise InvalidDataError([f"Column {names[names.duplicated()][0]!r} appears twice. Column names must be unique."])
    if frame.empty:
        raise InvalidDataError([f"The table has no {'rows' if len(names) else 'columns'} to learn from."])
    if len(names) > MAX_COLUMNS:
        raise InvalidDataError(
            [f"The table has {len(names):,} columns; the limit is {MAX_COLUMNS:,}, passed at {names[MAX_COLUMNS]!r}."]
        )
    renamed = frame.copy(deep=False)
    renamed.columns = names
    return renamed


def check_contents(plain: pd.DataFrame, columns: Mapping[str, Column]) -> None:
    problems = [
        f"Column {column.label!r} holds an infinite value. Replace it with a number or a null."
        for name, column in columns.items()
        if column.kind == "number" and np.isinf(plain[name]).any()
    ]
    if problems:
        raise InvalidDataError(problems)
    check_levels({name: len(column.labels) for name, column in columns.items() if column.labels})


def check_levels(levels: Mapping[str, int]) -> None:
    widest = max(levels, key=levels.__getitem__, default="")
    if levels.get(widest, 0) > MAX_LEVELS:
        problem = f"Column {widest!r} has {levels[widest]:,} categories, and the limit is {MAX_LEVELS:,}."
    elif sum(levels.values()) > MAX_TOTAL_LEVELS:
        problem = (
            f"The table has {sum(levels.values()):,} categories in all, and the limit is {MAX_TOTAL_LEVELS:,}. "
            f"Column {widest!r} has the most."
        )
    else:
        return
    raise InvalidDataError([f"{problem} {REMEDY}, or drop its rare values with `min_count`."])


def warn_of_leaks(plain: pd.DataFrame, columns: Mapping[str, Column], table: Any) -> None:
    """Categories are copied out as they are, which matters when they identify someone."""
    for name, column in columns.items():
        if column.labels is None or len(column.labels) < LEAK_LEVELS or column.bounds:
            continue
        if table.columns[name]["sdtype"] == "id" or plain[name].value_counts().median() < 5:
            warnings.warn(
                f"Column {column.label!r} is modelled as {len(column.labels):,} categories that look like names or "
                f"ids, so its real values will be copied into synthetic rows and exports. {REMEDY}; or pass "
                "`min_count` to leave out the rare ones.",
                stacklevel=2,
            )
