"""A seed's table as a lazy Dask DataFrame."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Callable, Hashable
from typing import Any

import pandas as pd

from .core.columns import Column, as_series, cast, object_array

Sample = Callable[..., pd.DataFrame]  # (num_rows, start=) -> rows


PROBE_ROWS = 100


def _storable_dtype(column: Column, probe: pd.Series) -> Any:
    """Dask takes Parquet's types from dtypes alone, so objects need one that tells theirs. None keeps the column's."""
    import pyarrow

    if isinstance(probe.dtype, pd.CategoricalDtype):
        examples = probe.cat.categories.tolist()
    elif probe.dtype == object:
        known = column.categories or column.bounds or []
        plain = pd.to_datetime(pd.Series(known)) if column.date_form else as_series(object_array(known))
        examples = [*column.restore(plain).dropna(), *probe.dropna()]
    else:
        return None
    try:
        kind = pyarrow.array(examples).type
    except OverflowError:
        kind = pyarrow.decimal128(38, 0)
    except (ValueError, TypeError):
        return pd.StringDtype()  # a mix, which Parquet has no type for
    if pyarrow.types.is_nested(kind):
        return pd.StringDtype()
    if probe.dtype != object and not column.has_open_categories:
        return None
    if pyarrow.types.is_string(kind) or pyarrow.types.is_null(kind):
        return pd.Series([""]).dtype  # objects before pandas 3, where Dask takes them for text
    return pd.ArrowDtype(pyarrow.decimal128(38, kind.scale) if pyarrow.types.is_decimal(kind) else kind)


def _partition(sample: Sample, rows: tuple[int, int], dtypes: dict[Hashable, Any]) -> pd.DataFrame:
    frame = sample(rows[1] - rows[0], start=rows[0]).set_axis(pd.RangeIndex(*rows))
    for header, dtype in dtypes.items():
        frame[header] = cast(frame[header].astype(object), dtype)
    return frame


def lazy_frame(sample: Sample, columns: list[Column], num_rows: int, partition_rows: int) -> Any:
    try:
        import dask
        from dask import dataframe
        from dask.delayed import delayed
    except ImportError as error:
        raise ImportError("`to_dask` needs Dask: pip install 'dask[dataframe]'") from error

    edges = [*range(0, max(num_rows, 1), partition_rows), num_rows]
    shared = delayed(sample, name=f"sampler-{uuid.uuid4().hex}", traverse=False)  # sent to each worker once
    probe = sample(min(max(num_rows, 1), PROBE_ROWS), start=0)
    dtypes = {
        each.header: dtype for each in columns if (dtype := _storable_dtype(each, probe[each.header])) is not None
    }
    parts = [delayed(_partition)(shared, rows, dtypes) for rows in itertools.pairwise(edges)]
    meta = _partition(sample, (0, 1), dtypes).iloc[:0]
    # Dask would otherwise give text another dtype than `sample` does.
    with dask.config.set({"dataframe.convert-string": False}):
        return dataframe.from_delayed(parts, meta, divisions=(*edges[:-1], max(num_rows - 1, 0)), verify_meta=False)
