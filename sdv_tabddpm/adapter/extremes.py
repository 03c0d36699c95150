"""SDV and RDT clip to each column's real extremes, which would go into files. Curves keep rows within the range."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from rdt import transformers as rdt
from sdv.data_processing.numerical_formatter import NumericalFormatter

from ..table.crowd import Crowd
from ..table.ranges import NANOSECONDS, outer_bounds
from .constraints import DATES, columns_of

CLIPPERS = (rdt.FloatFormatter, rdt.UnixTimestampEncoder, NumericalFormatter)


def _bounds(values: pd.Series, crowd: Crowd) -> list[Any]:
    if values.dtype.kind == "M":
        return outer_bounds(
            values.dropna().to_numpy("datetime64[ns]").view("int64"), NANOSECONDS, crowd[values.notna()]
        )
    return outer_bounds(values, (), crowd)


def _widen(clippers: Mapping[Any, Any], frame: pd.DataFrame, crowd: Crowd) -> None:
    for name, clipper in clippers.items():
        if type(clipper) in CLIPPERS and pd.notna(clipper._min_value) and frame[name].dtype.kind in "iufM":
            clipper._min_value, clipper._max_value = _bounds(frame[name], crowd)


def round_processor_bounds(processor: Any, constrained: pd.DataFrame, crowd: Crowd) -> None:
    _widen(processor._hyper_transformer.field_transformers, constrained, crowd)
    _widen(processor.formatters, constrained, crowd)


def round_constraint_bounds(chained: Iterable[Any], plain: pd.DataFrame, crowd: Crowd) -> None:
    for constraint in chained:
        if dates := getattr(constraint, DATES, None):
            for name, limits in zip(columns_of(constraint) or (), dates["limits"], strict=True):
                if limits["bounds"] and name in plain:
                    limits["bounds"] = _bounds(plain[name], crowd)
        for formatters in constraint._formatters.values():
            _widen({name: each for name, each in formatters.items() if name in plain}, plain, crowd)
        for extremes in constraint._datetime_min_max_value.values():
            for name in extremes.keys() & set(plain.select_dtypes("datetime").dropna(axis=1, how="all")):
                extremes[name] = tuple(map(pd.Timestamp, _bounds(plain[name], crowd)))
