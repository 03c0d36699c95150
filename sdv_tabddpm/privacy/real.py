"""The one holder of real rows. It answers only through the ledger, and a row counts once in each answer."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Floats

from .cells import is_multiple
from .histogram import Histogram, octave_of
from .ledger import Counts, Ledger
from .marginal import Marginal, count_marginals


def _tally(values: pd.Series | Floats) -> dict[str, int]:
    counts = pd.Series(values).value_counts(dropna=False)
    return dict(zip(map(str, counts.index.tolist()), counts.tolist(), strict=True))


class RealRows:
    def __init__(self, variables: Mapping[str, pd.Series], ledger: Ledger) -> None:
        self._values, self._ledger = variables, ledger
        self._cells: list[Counts] = []

    def count(self, rho: float) -> int:
        rows = len(next(iter(self._values.values())))
        return int(self._ledger.counts("the number of rows", np.array([rows]), rho)[0])

    def frequent_values(self, name: str, rho: float) -> dict[str, int]:
        return self._ledger.frequent(f"the common values of {name}", _tally(self._values[name]), rho)

    def listed_values(self, name: str, keys: Sequence[str], rho: float) -> dict[str, int]:
        tally = _tally(self._values[name])
        counts = self._ledger.counts(f"the categories of {name}", np.array([tally.get(key, 0) for key in keys]), rho)
        return dict(zip(keys, counts.tolist(), strict=True))

    def _numbers(self, name: str, apart_from: Collection[float]) -> Floats:
        numbers = self._values[name].to_numpy()
        return numbers[np.isfinite(numbers) & ~np.isin(numbers, list(apart_from))]

    def frequent_octaves(self, name: str, apart_from: Collection[float], rho: float) -> list[float]:
        octaves = octave_of(self._numbers(name, apart_from))
        return list(map(float, self._ledger.frequent(f"the magnitudes of {name}", _tally(octaves), rho)))

    def frequent_steps(self, name: str, steps: Sequence[float], rho: float) -> list[float]:
        """A number's step is the first of `steps` that divides it, or 0."""
        numbers = self._numbers(name, ())
        own = np.select([is_multiple(numbers, step) for step in steps], steps, 0.0)
        return list(map(float, self._ledger.frequent(f"the precision of {name}", _tally(own), rho)))

    def between(self, name: str, apart_from: Collection[float], rho: float, edges: Floats) -> Counts:
        counts = np.histogram(self._numbers(name, apart_from), edges)[0]
        return self._ledger.counts(f"a histogram of {name}", counts, rho)

    def divide(self, histograms: Mapping[str, Histogram]) -> None:
        """From here on, variables go by their place in `histograms`, and values by their cell."""
        self._cells = [histogram.cells_of(self._values[name]) for name, histogram in histograms.items()]

    def marginal(self, marginal: Marginal, rho: float) -> Counts:
        return self._ledger.counts(f"the marginal {marginal}", count_marginals(self._cells, [marginal])[0], rho)

    def worst_fitted(
        self, marginals: Sequence[Marginal], expected: Sequence[Counts], excused: Counts, rho: float
    ) -> int:
        """The place of a marginal whose counts lie far from those expected, beyond what is `excused`."""
        pairs = zip(count_marginals(self._cells, marginals), expected, strict=True)
        errors = np.array([np.abs(real - guess).sum() for real, guess in pairs])
        return self._ledger.highest("the choice of a marginal", errors - excused, rho)
