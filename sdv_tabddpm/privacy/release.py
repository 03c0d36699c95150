"""One private release, from start to end."""

from __future__ import annotations

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..model.options import Options
from ..table.guards import TableError
from .domain import KEY_RELEASES, Survey
from .joint import learn_joint
from .ledger import Ledger, scale_for
from .people import PERSON_SIZE, bounded, rows_behind
from .real import RealRows
from .variables import Variables

COUNT_SHARE = 0.01
MOST_VARIABLES = 200
FEWEST_CELLS, MOST_CELLS = 6, 18  # of a number. With more, the model has room for few links among four numbers
FEWEST_DRAWN, MOST_DRAWN = 500, 500_000  # rows


@dataclass(frozen=True)
class Release:
    rows: pd.DataFrame
    count: int  # of the real rows, with noise. With a person, of those that have one


def release(frame: pd.DataFrame, variables: Variables, options: Options) -> Release:
    """Rows that are (ε, δ)-differentially private. The seed decides everything but the noise."""
    epsilon, delta, person, most_rows = options.epsilon, options.delta, options.person, options.max_rows_per_person or 1
    assert epsilon is not None
    assert delta is not None
    measured = variables.all()
    if len(measured) > MOST_VARIABLES:
        raise TableError(f"The table has {len(measured):,} columns, and with `epsilon` the limit is {MOST_VARIABLES}.")
    shares, random = len(measured) + (person is not None), np.random.default_rng(options.random_state)
    ledger, read = Ledger(epsilon, delta, KEY_RELEASES * shares, most_rows), variables.read(frame)
    real = RealRows(read if person is None else bounded(read, frame[person], most_rows, random), ledger)

    count = real.count(COUNT_SHARE * ledger.row_rho)
    if count < max(1, 3 * scale_for(COUNT_SHARE * ledger.row_rho)):
        units = "rows" if person is None else f"people in column {person!r}"
        raise TableError(f"The table has too few {units} to learn anything from at epsilon={epsilon:g}.")
    if delta * count >= 1:
        units = "rows, which is" if person is None else "people, which is up to"
        warnings.warn(f"`delta` should be well under one over the number of {units} about {count:,}.", stacklevel=2)
    cells = round(min(max(math.sqrt(count * math.sqrt(ledger.row_rho)) / 3, FEWEST_CELLS), MOST_CELLS))
    survey = Survey(real, count, ledger.left / shares, cells)
    histograms = survey.histograms(measured)
    with suppress(TableError):  # if no size is common enough, the kept rows stand for themselves
        histograms |= survey.histograms([] if person is None else [PERSON_SIZE])
    real.divide(histograms)
    model = learn_joint(real, list(histograms.values()), count, ledger.left, random)
    if sizes := histograms.get(PERSON_SIZE.name):
        model.reweigh(len(measured), weights := rows_behind(sizes, most_rows))
        count = round(count * np.average(weights, weights=sizes.cell_weights))
    drawn = model.sample(min(max(count, FEWEST_DRAWN), MOST_DRAWN), random)
    values = {name: each.draw(own, random) for (name, each), own in zip(histograms.items(), drawn, strict=True)}
    return Release(variables.write(values), count)
