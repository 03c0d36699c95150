"""A seed's table as a lazy Dask DataFrame."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Callable
from typing import Any

import pandas as pd

from .core.columns import Column

Sample = Callable[..., pd.DataFrame]  # (num_rows, start=) -> rows


def _partition(sample: Sample, rows: tuple[int, int]) -> pd.DataFrame:
    return sample(rows[1] - rows[0], start=rows[0]).set_axis(pd.RangeIndex(*rows))


def lazy_frame(sample: Sample, columns: list[Column], num_rows: int, partition_rows: int) -> Any:
    try:
        import dask
        from dask import dataframe
        from dask.delayed import delayed
    except ImportError as error:
        raise ImportError("`to_dask` needs Dask: pip install 'dask[dataframe]'") from error

    edges = [*range(0, max(num_rows, 1), partition_rows), num_rows]
    shared = delayed(sample, name=f"sampler-{uuid.uuid4().hex}", traverse=False)  # sent to each worker once
    parts = [delayed(_partition)(shared, rows) for rows in itertools.pairwise(edges)]
    meta = dataframe.utils.clear_known_categories(
        _partition(sample, (0, 1)).iloc[:0],
        [column.header for column in columns if column.has_open_categories],
        index=False,
    )
    # Dask would otherwise turn every object column into text, booleans with nulls included.
    with dask.config.set({"dataframe.convert-string": False}):
        return dataframe.from_delayed(parts, meta, divisions=(*edges[:-1], max(num_rows - 1, 0)), verify_meta=False)
