"""A seed's table as a lazy Dask DataFrame."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from ._sampler import Sampler


def _partition(
    sampler: Sampler, rows: tuple[int, int], seed: int, conditions: Mapping[Hashable, Any] | None
) -> pd.DataFrame:
    return sampler.sample(rows[1] - rows[0], seed=seed, start=rows[0], conditions=conditions).set_axis(
        pd.RangeIndex(*rows)
    )


def lazy_frame(
    sampler: Sampler, num_rows: int, seed: int, conditions: Mapping[Hashable, Any] | None, partition_rows: int
) -> Any:
    try:
        import dask
        from dask import dataframe
        from dask.delayed import delayed
    except ImportError as error:
        raise ImportError("`to_dask` needs Dask: pip install 'dask[dataframe]'") from error

    edges = [*range(0, max(num_rows, 1), partition_rows), num_rows]
    shared = delayed(sampler, name=f"sampler-{uuid.uuid4().hex}", traverse=False)  # sent to each worker once
    parts = [delayed(_partition)(shared, rows, seed, conditions) for rows in itertools.pairwise(edges)]
    meta = dataframe.utils.clear_known_categories(
        _partition(sampler, (0, 1), seed, conditions).iloc[:0],
        [column.label for column in sampler._table.columns.values() if column.has_open_categories],
        index=False,
    )
    # Dask would otherwise turn every object column into text, booleans with nulls included.
    with dask.config.set({"dataframe.convert-string": False}):
        return dataframe.from_delayed(parts, meta, divisions=(*edges[:-1], max(num_rows - 1, 0)), verify_meta=False)
