"""Refusals and warnings that come before any training."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.columns.numbers import LONGEST_CELL, NULL_WORDS

from .columns import Declared, is_stray
from .crowd import COMMON
from .words import kept_words

MAX_COLUMNS = 2_000
MAX_LEVELS = 20_000  # in one column
MAX_TOTAL_LEVELS = 50_000
LEAK_LEVELS = 20  # below this, SDV users expect silence even if every value is unique

REMEDY = "Set its sdtype to a PII type such as 'name', to 'unknown', or to 'id' with a regex_format"


class TableError(ValueError):
    """The table cannot be learned as it is. The message names the column and the cause."""


def with_text_names(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame under the names that SDV's metadata has. The user's frame is not touched."""
    if not isinstance(frame, pd.DataFrame):
        raise TableError(f"The table must be a pandas DataFrame, not a {type(frame).__name__}.")
    names = pd.Index([str(header) for header in frame.columns], dtype=object)
    if not names.is_unique:
        raise TableError(f"Column {names[names.duplicated()][0]!r} appears twice. Column names must be unique.")
    if frame.empty:
        raise TableError(f"The table has no {'rows' if len(names) else 'columns'} to learn from.")
    if len(names) > MAX_COLUMNS:
        raise TableError(
            f"The table has {len(names):,} columns; the limit is {MAX_COLUMNS:,}, passed at {names[MAX_COLUMNS]!r}."
        )
    renamed = frame.copy(deep=False)
    renamed.columns = names
    return renamed


def check_contents(plain: pd.DataFrame, columns: Mapping[str, Column]) -> None:
    problems = [
        f"Column {column.header!r} holds an infinite value. Replace it with a number or a null."
        for name, column in columns.items()
        if column.kind == "number" and np.isinf(plain[name]).any()
    ]
    if problems:
        raise TableError(" ".join(problems))
    check_levels({name: len(column.categories) for name, column in columns.items() if column.categories})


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
    raise TableError(f"{problem} {REMEDY}.")


def warn_of_leaks(plain: pd.DataFrame, columns: Mapping[str, Column], declared: Mapping[str, Declared]) -> None:
    """Where rare categories are kept, they are copied out as they are, which matters when they identify someone."""
    for name, column in columns.items():
        if column.categories is None or len(column.categories) < LEAK_LEVELS or column.bounds:
            continue
        if declared[name].sdtype == "id" or plain[name].value_counts().median() < COMMON:
            warnings.warn(
                f"Column {column.header!r} is modelled as {len(column.categories):,} categories that look like names "
                f"or ids, so its real values will be copied into synthetic rows and exports. {REMEDY}.",
                stacklevel=2,
            )


def warn_of_emptied(columns: Iterable[Column], min_count: int) -> None:
    for column in columns:
        warnings.warn(
            f"Column {column.header!r} is left null: under {min_count} people have any one of its values. "
            f"To keep them, pass {option('min_count', 1)}.",
            stacklevel=2,
        )


def warn_of_strays(frame: pd.DataFrame, columns: Mapping[str, Column]) -> None:
    """Of error cells, and of text that too few rows share for it to be a word of its column."""
    for column, (_, values) in zip(columns.values(), frame.items(), strict=True):
        strays = values[is_stray(values, column).to_numpy()]
        words = kept_words(strays) if len(strays) else []
        if lost := [cell for cell in map(str, strays) if cell not in words and cell.strip().lower() not in NULL_WORDS]:
            warnings.warn(
                f"Column {column.header!r} has no {column.kind} in {len(lost):,} of its cells, such as "
                f"{lost[0][:LONGEST_CELL]!r}. Errors and one-off notes count as nulls.",
                stacklevel=2,
            )
