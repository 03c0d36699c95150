"""Whether the training rows' names and ids come back more often than those of held-out rows."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from tabddpm_onnx.core.families.keys import key_text

from ..adapter.versions import only_frame

COUNTED_SHARE = 0.5  # of the numbers in its range: a column that has so many only counts, and any copy repeats it


def _texts(rows: pd.DataFrame, name: str) -> pd.Series:
    cells = only_frame(rows).rename(columns=str).get(name, pd.Series()).dropna()
    return key_text(cells.astype(str)).str.strip().str.casefold()


def _counts_the_rows(values: pd.Index) -> bool:
    """As 1, 2, 3 and C001, C002 do."""
    parts = values.str.extract(r"^(\D*)(\d{1,15})$")
    if parts[1].isna().any() or parts[0].nunique() > 1:
        return False
    return bool(len(values) > COUNTED_SHARE * np.ptp(parts[1].astype("int64")))


def _excess(real: pd.Series, test: pd.Series, fake: pd.Series) -> dict[str, float] | None:
    """Mantel and Haenszel's test, on the values that one side alone has.

    A common name is likelier to be made up by chance, so values are compared only with those of as many rows.
    """
    rows = pd.concat([real, test]).value_counts()
    if rows.empty or _counts_the_rows(rows.index):
        return None
    is_fitted = rows.index.isin(real)
    values = pd.DataFrame({"all": 1.0, "fitted": is_fitted, "back": rows.index.isin(fake)}, rows.index)
    values["both"] = values["fitted"] & values["back"]
    strata = values[is_fitted != rows.index.isin(test)].groupby(rows).sum().query("0 < fitted < all")
    if strata.empty:
        return None
    total, fitted, back = strata["all"], strata["fitted"], strata["back"]
    surplus, weights = (strata["both"] - fitted * back / total).sum(), fitted * (total - fitted) / total
    variance = (weights * back * (total - back) / (total * (total - 1))).sum()
    return {"excess": float(100 * surplus / weights.sum()), "z": float(surplus / variance**0.5) if variance else 0.0}


def returned_identifiers(
    names: Iterable[str], real: pd.DataFrame, fake: pd.DataFrame, test: pd.DataFrame | None
) -> dict[str, dict[str, float]]:
    """For each of these columns that has a control: the excess in points, and its standard score."""
    if test is None:
        return {}
    found = {name: _excess(*(_texts(rows, name) for rows in (real, test, fake))) for name in names}
    return {name: each for name, each in found.items() if each}
