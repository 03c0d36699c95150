"""The person as the unit of the guarantee: keep a bounded number of each one's rows, and weigh them for the rest."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Floats

from .cells import NULL, person_of, read_cells
from .histogram import Histogram
from .variables import Variable

# How many rows a row's person has in all. It is measured like any column.
PERSON_SIZE = Variable("\N{UNIT SEPARATOR}size", "The number of each person's rows", steps=(1.0,))


def bounded(
    values: Mapping[str, pd.Series], ids: pd.Series, most_rows: int, random: np.random.Generator
) -> dict[str, pd.Series]:
    """Up to `most_rows` of each person, with `PERSON_SIZE`. Rows without an id go, for all might be one person's.

    A row's lot is a hash of what is read of it, so neither other people nor the order of the rows has a say.
    """
    rows, people = pd.DataFrame(values), pd.Series(read_cells(ids, person_of), dtype=object)
    lots = pd.DataFrame({"person": people, "row": pd.util.hash_pandas_object(rows, index=False)})
    lots = lots.assign(repeat=lots.groupby(["person", "row"], sort=False).cumcount(), salt=random.integers(2**63))
    mixed = pd.util.hash_array(pd.util.hash_pandas_object(lots, index=False).to_numpy())
    by_person = people.iloc[mixed.argsort(kind="stable")].pipe(lambda each: each.groupby(each, sort=False))
    rows[PERSON_SIZE.name] = by_person.transform("size").astype(float)
    kept = rows[(by_person.cumcount().sort_index() < most_rows) & (people != NULL)]
    return {name: kept[name] for name in [*values, PERSON_SIZE.name]}


def rows_behind(sizes: Histogram, most_rows: int) -> Floats:
    """For each cell of `PERSON_SIZE`, how many real rows a kept one stands for."""
    return np.bincount(sizes.cells, sizes.weights * np.maximum(sizes.values / most_rows, 1)) / sizes.cell_weights
