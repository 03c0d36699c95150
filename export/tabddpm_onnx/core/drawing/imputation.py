"""Put drawn values into the nulls of a user's frame."""

from __future__ import annotations

from collections.abc import Callable

import pandas as pd

from ..columns.column import Column, as_series
from ..columns.layout import Flags
from ..values.mending import Mender, Requirements
from .pipeline import Pipeline


def fill_in(
    frame: pd.DataFrame,
    pipeline: Pipeline,
    plain: pd.DataFrame,
    generate: Callable[[str, int], pd.Series],
    needs: Requirements | None,
) -> pd.DataFrame:
    """`frame` with its nulls taken from finished rows; every other cell is left as it is."""
    result, columns = frame.copy(), pipeline.columns
    for position, (header, values) in enumerate(frame.items()):
        column, is_null = columns[str(header)], values.isna().to_numpy()
        if not is_null.any():
            continue
        if column.kind == "generated":
            fresh = _fresh_values(column, values, generate)
        else:
            fresh = column.restore(plain[column.name][is_null])
        result.isetitem(position, filled(values, is_null, fresh))  # type: ignore[arg-type]
    names = {str(header): position for position, header in enumerate(frame)}
    rows = {
        name: result.iloc[:, position]
        for name, position in names.items()
        if columns[name].person or columns[name].maker
    }
    given = {name: frame.iloc[:, position].notna().to_numpy() for name, position in names.items()}
    learned = {
        str(name): values for name, values in plain.items() if name in columns and columns[name].kind != "generated"
    }
    for name, agreed in pipeline.made_up.cells(learned | rows, given).items():
        if not given[name].all():
            fresh = columns[name].restore(as_series(agreed[~given[name]]))
            result.isetitem(names[name], filled(frame.iloc[:, names[name]], ~given[name], fresh))  # type: ignore[arg-type]
    return Mender(needs, columns).mend_filled(result, frame.isna()) if needs else result


def _fresh_values(column: Column, values: pd.Series, generate: Callable[[str, int], pd.Series]) -> pd.Series:
    """Generated values for a column's nulls. A key among them must not repeat one that is there."""
    needed, pool = int(values.isna().sum()), []
    for attempt in range(20):
        fresh = column.restore(generate(column.name, needed << attempt // 2).dropna())
        pool.append(fresh[~fresh.isin(values.dropna())] if column.is_key else fresh)
        if sum(map(len, pool)) >= needed:
            return pd.concat(pool).iloc[:needed]
    raise ValueError(f"Column {column.header!r} cannot be filled: its generator gives too few new values.")


def filled(values: pd.Series, is_null: Flags, fresh: pd.Series) -> pd.Series:
    if is_null.all():
        return fresh.set_axis(values.index)
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.cat.add_categories(
            pd.Index(fresh.dropna().astype(object).unique()).difference(values.cat.categories)
        )
    merged = values.to_numpy(dtype=object, copy=True)
    merged[is_null] = fresh.to_numpy(dtype=object)
    filled = pd.Series(merged, index=values.index, dtype=object)
    try:
        return filled.astype(values.dtype)
    except (ValueError, TypeError):
        return filled
