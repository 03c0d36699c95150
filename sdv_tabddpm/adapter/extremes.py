"""SDV and RDT clip to each column's real extremes, which would go into files. Curves keep rows within the range."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from rdt import transformers as rdt
from sdv.data_processing.numerical_formatter import NumericalFormatter

from ..table.ranges import NANOSECONDS, outer_bounds

CLIPPERS = (rdt.FloatFormatter, rdt.UnixTimestampEncoder, NumericalFormatter)


def _bounds(values: pd.Series) -> list[Any]:
    if values.dtype.kind == "M":
        return outer_bounds(values.dropna().to_numpy("datetime64[ns]").view("int64"), NANOSECONDS)
    return outer_bounds(values)


def _widen(clippers: Mapping[Any, Any], frame: pd.DataFrame) -> None:
    for name, clipper in clippers.items():
        if type(clipper) in CLIPPERS and pd.notna(clipper._min_value) and frame[name].dtype.kind in "iufM":
            clipper._min_value, clipper._max_value = _bounds(frame[name])


def round_bounds_outward(
    processor: Any, constrained: pd.DataFrame, chained: Iterable[Any], plain: pd.DataFrame
) -> None:
    """In the processor that was fitted on `constrained`, and the constraints that made those rows from `plain`."""
    _widen(processor._hyper_transformer.field_transformers, constrained)
    _widen(processor.formatters, constrained)
    for constraint in chained:
        for formatters in constraint._formatters.values():
            _widen({name: each for name, each in formatters.items() if name in plain}, plain)
        for extremes in constraint._datetime_min_max_value.values():
            for name in extremes.keys() & set(plain.select_dtypes("datetime").dropna(axis=1, how="all")):
                extremes[name] = tuple(map(pd.Timestamp, _bounds(plain[name])))
