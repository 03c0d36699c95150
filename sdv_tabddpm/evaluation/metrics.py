"""The measures, on frames and SDV metadata. `real` is the rows that the synthesizer was fitted on."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..detect.entities import Person
from ..measures import fidelity
from . import closeness
from .coding import Coding, at_most
from .people import Population, check_held_out, entities_in, folds_of, ranked, timeless

PAPER_ROWS = 50_000


def shape(real: pd.DataFrame, synthetic: pd.DataFrame, metadata: Any) -> float:
    """The mean error of the columns' distributions, in percent. 0 is best."""
    coding = Coding(real, metadata)
    return fidelity.shape_error(coding.real, coding(synthetic), coding.categorical)


def trend(real: pd.DataFrame, synthetic: pd.DataFrame, metadata: Any) -> float:
    """The mean error over all pairs of columns, in percent. 0 is best."""
    coding = Coding(real, metadata)
    return fidelity.trend_error(coding.real, coding(synthetic), coding.categorical)


def associations(rows: pd.DataFrame, metadata: Any) -> pd.DataFrame:
    """Pearson's r, the correlation ratio or Theil's U for each pair. Subtract two of these to compare tables."""
    coding = Coding(rows, metadata)
    return fidelity.association_matrix(coding.real, coding.categorical)


def detection(
    real: pd.DataFrame, synthetic: pd.DataFrame, metadata: Any, *, person: Person = None
) -> fidelity.Detection:
    """The `auc` of boosted trees that tell synthetic rows from real ones, and the `giveaways` that they use.

    One person's rows share a fold. `person` is as for `evaluate`.
    """
    people = Population(real, metadata, None, entities := entities_in(real, metadata, person))
    sides = people.real, people.side(synthetic)
    seen, made = (timeless(side.coded, entities) for side in sides)
    return fidelity.detect(seen, made, people.coding.categorical, blame=True, families=folds_of(*sides))


def closest_record_distances(real: pd.DataFrame, synthetic: pd.DataFrame, metadata: Any) -> np.ndarray:
    """The paper's distance to the nearest real row, for each synthetic row or for 50,000 of them."""
    coding = Coding(real, metadata)
    return closeness.closest_records(coding.real, at_most(coding(synthetic), PAPER_ROWS), coding.categorical)


def held_out(coding: Coding, test: pd.DataFrame) -> pd.DataFrame:
    coded = coding(test, "held-out")
    check_held_out(coding.real, coded)
    return coded


def privacy(
    real: pd.DataFrame,
    synthetic: pd.DataFrame,
    metadata: Any,
    *,
    test: pd.DataFrame | None = None,
    person: Person = None,
) -> closeness.Privacy:
    """Signs of copying. Most need `test`, the rows of people that the synthesizer never saw, and are None without it.

    `person` is as for `evaluate`.
    """
    people = Population(real, metadata, test, entities := entities_in(real, metadata, person))
    people.warn()
    coding, control, fake = people.coding, people.control, people.coding(synthetic)
    ranks = ranked(people.real, control, fake, entities) if control else None
    return closeness.measure_privacy(coding.real, fake, control.coded if control else None, coding.categorical, ranks)[
        0
    ]
