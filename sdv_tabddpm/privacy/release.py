"""One private release, from start to end."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..table.guards import TableError
from .domain import KEY_RELEASES, Survey
from .joint import learn_joint
from .ledger import Ledger, scale_for
from .real import RealRows
from .variables import Variables

COUNT_SHARE = 0.01
MOST_VARIABLES = 200
FEWEST_CELLS, MOST_CELLS = 6, 18  # of a number. With more, the model has room for few links among four numbers
FEWEST_DRAWN, MOST_DRAWN = 500, 500_000  # rows


@dataclass(frozen=True)
class Release:
    rows: pd.DataFrame
    count: int  # of the real rows, with noise


def release(frame: pd.DataFrame, variables: Variables, epsilon: float, delta: float, seed: int | None) -> Release:
    """Rows that are (ε, δ)-differentially private. `seed` decides what is made of the noisy counts, never the noise."""
    measured = variables.all()
    if len(measured) > MOST_VARIABLES:
        raise TableError(f"The table has {len(measured):,} columns, and with `epsilon` the limit is {MOST_VARIABLES}.")
    ledger = Ledger(epsilon, delta, KEY_RELEASES * len(measured))
    real, random = RealRows(variables.read(frame), ledger), np.random.default_rng(seed)

    count = real.count(COUNT_SHARE * ledger.rho)
    if count < max(1, 3 * scale_for(COUNT_SHARE * ledger.rho)):
        raise TableError(f"The table has too few rows to learn anything from at epsilon={epsilon:g}.")
    if delta * count >= 1:
        warnings.warn(
            f"`delta` should be well under one over the number of rows, which is about {count:,}.", stacklevel=2
        )
    cells = round(min(max(math.sqrt(count * math.sqrt(ledger.rho)) / 3, FEWEST_CELLS), MOST_CELLS))
    histograms = Survey(real, count, ledger.left / len(measured), cells).histograms(measured)
    real.divide(histograms)
    model = learn_joint(real, list(histograms.values()), count, ledger.left, random)
    drawn = model.sample(min(max(count, FEWEST_DRAWN), MOST_DRAWN), random)
    values = {name: each.draw(own, random) for (name, each), own in zip(histograms.items(), drawn, strict=True)}
    return Release(variables.write(values), count)
