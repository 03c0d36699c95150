"""From the cells that a user gives to a checked request."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..columns.cells import Cells, Request, merged
from ..columns.column import NO_WORD, Column, as_series, object_array
from ..rules.rulebook import decided
from .pipeline import Pipeline
from .predicates import Choice, as_predicate, by_predicate, is_predicate


class Conditions(pd.DataFrame):
    """Cells that are asked for, where any other frame holds facts. SDV passes them on as the frame that they are."""

    @property
    def _constructor(self) -> type[Conditions]:
        return Conditions


def _given(pipeline: Pipeline, frame: pd.DataFrame) -> Cells:
    if not frame.columns.is_unique:
        raise ValueError(f"Column {frame.columns[frame.columns.duplicated()][0]!r} is given twice.")
    for header in frame.columns:
        if str(header) not in pipeline.columns:
            raise ValueError(f"Unexpected column name {header!r}. Use a column of the real data.")
    return {str(header): values for header, values in frame.reset_index(drop=True).items()}


def as_conditions(values: Mapping[Hashable, Any], rows: int) -> pd.DataFrame:
    """The same in each row. pandas would spread a set or a tuple over several."""
    columns = {header: as_series(object_array([value])).infer_objects() for header, value in values.items()}
    return Conditions(columns, pd.RangeIndex(1)).take(np.zeros(rows, np.intp)).reset_index(drop=True)


def _predicates(column: Column, values: pd.Series, *, enforce_bounds: bool) -> pd.Series:
    """For the cells that hold one. Equal cells share theirs."""
    is_simple = values.dtype.kind != "O" or pd.api.types.infer_dtype(values) in ("string", "empty")
    asked = {} if is_simple else {row: each for row, each in enumerate(values) if is_predicate(column, each)}
    texts = {id(each): each for each in asked.values()}
    predicates = {repr(each): each for each in texts.values()}
    predicates = {text: as_predicate(column, each, enforce_bounds=enforce_bounds) for text, each in predicates.items()}
    by_identity = {identity: predicates[repr(each)] for identity, each in texts.items()}
    return pd.Series([by_identity[id(each)] for each in asked.values()], list(asked), object)


def _check_rules(pipeline: Pipeline, request: Request) -> None:
    """A condition may not contradict what every real row keeps. A fact about a row may, with a warning."""
    implied = pipeline.rulebook.implied(request.cells, request.rows)
    values, fixed = pipeline.rulebook.of_cells(merged(request.cells, implied), request.rows)
    for rule in pipeline.rulebook.rules:
        if rule.share == 1 and rule.text and (count := int((decided(rule, fixed) & ~rule.keeps(values)).sum())):
            if request.is_strict and len(headers := pipeline.rulebook.headers(rule.columns)) > 1:
                raise ValueError(
                    f"The conditions on {' and '.join(map(repr, headers))} break a rule of the real data: "
                    f"{rule.text}. Change them, or fit with find_rules=False."
                )
            warnings.warn(
                f"The given values of {count:,} rows break a rule of the real data: {rule.text}.", stacklevel=3
            )
            return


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


def _asked_words(column: Column, values: pd.Series) -> pd.Series:
    words = column.words_of(values, column.to_plain(values))
    if not words.isin(column.words or ()).all():
        raise column.never_null()
    return words


def _ask_for_words(pipeline: Pipeline, request: Request, name: str, values: pd.Series) -> None:
    """A word is a null with its flag. So a choice that holds words is also a choice of flags."""
    column, chosen = pipeline.columns[name], request.predicates.get(name, pd.Series())
    words, choices = _asked_words(column, values.drop(chosen.index).infer_objects()), []
    for _, rows in by_predicate(chosen):
        options = values[rows[0]] if isinstance(values[rows[0]], set | frozenset) else ()
        if len(asked := _asked_words(column, as_series(object_array(sorted(options, key=repr))))):
            choices.append(pd.Series(Choice(asked), rows))
    if name in pipeline.words:
        request.cells[pipeline.words[name]] = words
        request.predicates |= {pipeline.words[name]: pd.concat(choices)} if choices else {}


def for_conditions(pipeline: Pipeline, frame: pd.DataFrame, *, enforce_bounds: bool = False) -> Request:
    """A request in which every cell of `frame` is known, nulls included, or is a range or a choice."""
    request = Request(len(frame), is_strict=isinstance(frame, Conditions))
    for name, given in _given(pipeline, frame).items():
        column, values = pipeline.columns[name], given
        if len(predicates := _predicates(column, values, enforce_bounds=enforce_bounds)):
            request.predicates[name], values = predicates, values.drop(predicates.index).infer_objects()
        if len(values) or not request.rows:
            request.cells[name] = column.to_plain(values)
            column.check_condition(request.cells[name], enforce_bounds=enforce_bounds)
            if name in pipeline.flags:
                request.cells[pipeline.flags[name]] = request.cells[name].isna()
        if column.words:
            _ask_for_words(pipeline, request, name, given)
    return request


def check_conditions(pipeline: Pipeline, frame: pd.DataFrame, *, enforce_bounds: bool) -> Request:
    """Whatever can be refused before any row is drawn."""
    request = for_conditions(pipeline, frame, enforce_bounds=enforce_bounds)
    _refuse_contradictions(pipeline, request.cells)
    _check_rules(pipeline, request)
    return request


def for_imputation(pipeline: Pipeline, frame: pd.DataFrame) -> Request:
    """A request in which the nulls of `frame` are unknown, and must get a value."""
    if pipeline.native is not None:
        raise ValueError("Imputing needs recipe='default': the paper's model cannot be told other columns.")
    request = Request(len(frame))
    for name, given in _given(pipeline, frame).items():
        column = pipeline.columns[name]
        values = column.to_plain(given)
        words = column.words_of(given, values)[lambda words: words != NO_WORD]
        is_known = values.notna() | values.index.isin(words.index)
        request.cells[name] = values[is_known]
        if name in pipeline.words:
            request.cells[pipeline.words[name]] = words
        if name in pipeline.flags:
            request.cells[pipeline.flags[name]] = pd.Series(False, values.index)  # each row has a value, or gets one
        if is_known.all() or column.kind == "generated":
            continue
        if column.bounds is None and column.categories in (None, [None]):
            warnings.warn(f"Column {column.header!r} stays null: it had no value in the real data.", stacklevel=3)
        else:
            request.not_null[name] = np.flatnonzero(~is_known)
    _refuse_contradictions(pipeline, request.cells)
    return request
