"""A seed's tables as lazy Dask DataFrames."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Callable, Hashable
from typing import Any

import pandas as pd

from .core.columns.column import Column, as_series, cast, object_array

Sample = Callable[..., pd.DataFrame]  # (num_rows, start=) -> rows
Dtypes = dict[Hashable, Any]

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


def _storable_dtypes(columns: list[Column], probe: pd.DataFrame) -> Dtypes:
    return {each.header: dtype for each in columns if (dtype := _storable_dtype(each, probe[each.header])) is not None}


def _typed(frame: pd.DataFrame, dtypes: Dtypes) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for header, dtype in dtypes.items():
        frame[header] = cast(frame[header].astype(object), dtype)
    return frame


def _partition(sample: Sample, rows: tuple[int, int], dtypes: Dtypes) -> pd.DataFrame:
    return _typed(sample(rows[1] - rows[0], start=rows[0]).set_axis(pd.RangeIndex(*rows)), dtypes)


def _delayed(work: Callable[..., Any], name: str | None = None) -> Any:
    try:
        from dask.delayed import delayed
    except ImportError as error:
        raise ImportError("`to_dask` needs Dask: pip install 'dask[dataframe]'") from error
    return delayed(work, name=name and f"{name}-{uuid.uuid4().hex}", traverse=False)


def _from_parts(parts: list[Any], meta: pd.DataFrame, divisions: tuple[int, ...] | None = None) -> Any:
    import dask
    from dask import dataframe

    # Dask would otherwise give text another dtype than `sample` does.
    with dask.config.set({"dataframe.convert-string": False}):
        return dataframe.from_delayed(parts, meta, divisions=divisions, verify_meta=False)


def lazy_frame(sample: Sample, columns: list[Column], num_rows: int, partition_rows: int) -> Any:
    edges = [*range(0, max(num_rows, 1), partition_rows), num_rows]
    shared = _delayed(sample, "sampler")  # sent to each worker once
    dtypes = _storable_dtypes(columns, sample(min(max(num_rows, 1), PROBE_ROWS), start=0))
    parts = [_delayed(_partition)(shared, rows, dtypes) for rows in itertools.pairwise(edges)]
    return _from_parts(parts, _partition(sample, (0, 1), dtypes).iloc[:0], (*edges[:-1], max(num_rows - 1, 0)))


def lazy_tables(
    sample: Callable[[range], dict[str, pd.DataFrame]],
    columns: dict[str, list[Column]],
    shared_names: list[str],
    roots: int,
    partition_roots: int,
) -> dict[str, Any]:
    """The tables share each partition's task. Those in `shared_names` are whole in the first."""
    edges = [*range(0, max(roots, 1), partition_roots), roots]
    shared, probes = _delayed(sample, "sampler"), sample(range(min(roots, PROBE_ROWS)))
    families = [shared(range(*ends)) for ends in itertools.pairwise(edges)]
    tables = {}
    for name, probe in probes.items():
        dtypes = _storable_dtypes(columns[name], probe)
        parts = [_delayed(_typed)(each[name], dtypes) for each in families[: 1 if name in shared_names else None]]
        tables[name] = _from_parts(parts, _typed(probe, dtypes).iloc[:0])
    return tables
