"""The budget, and the three ways to spend it. All noise is OpenDP's, and none of it can be seeded."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabddpm_onnx.core.arguments import option

from ..table.guards import TableError

try:
    from opendp import combinators, domains, measurements, measures, metrics
    from opendp.mod import binary_search, enable_features
except ModuleNotFoundError as error:
    raise ImportError("`epsilon` needs opendp. Install sdv-tabddpm with its [privacy] extra.") from error

Counts = NDArray[np.int64]
NEVER_RELEASED = 4  # people. Keys that so few could fill are not even offered to the noise, which spares many draws
FINEST_DELTA = 5e-16  # for one key. OpenDP takes it from 1, in floats


@dataclass(frozen=True)
class Charge:
    about: str
    rho: float
    delta: float = 0.0


def scale_for(rho: float) -> float:
    """The standard deviation of the noise that `rho` buys for counts to which a row adds one."""
    return 1 / math.sqrt(2 * rho)


def rho_for(scale: float) -> float:
    return 1 / (2 * scale**2)


def _integers() -> Any:
    return domains.vector_domain(domains.atom_domain(T="i64"))


def _gaussian(scale: float) -> Any:
    return measurements.make_gaussian(_integers(), metrics.l2_distance(T="i64"), scale)


class Ledger:
    """Accounts in approximate zCDP, for tables that differ by one added or removed person, of up to `most_rows` rows.

    A measurement is ordered by the `rho` that it would cost for one row. A person's rows may all fall in one count, so
    it costs `most_rows` squared times that.

    Each charge is what OpenDP's own privacy map says of the measurement. Half of δ pays for converting rho to ε, and
    half for releasing keys that nobody listed, in up to `key_releases` calls of `frequent`.
    """

    def __init__(self, epsilon: float, delta: float, key_releases: int, most_rows: int = 1) -> None:
        if delta / 2 < (least := FINEST_DELTA * key_releases * most_rows):
            raise TableError(
                f"With so many columns and {option('max_rows_per_person', most_rows)}, {option('delta')} must be "
                f"over {2 * least:.2g}."
            )
        enable_features("contrib")

        def is_enough(scale: float) -> bool:
            return combinators.make_zCDP_to_approxDP(_gaussian(scale)).map(1).epsilon(delta / 2) <= epsilon

        # The noise for ε lies within these bounds for every δ that the options allow.
        bounds = (0.1 / math.sqrt(epsilon), 100 / min(epsilon, 1))
        self.rho: float = _gaussian(binary_search(is_enough, bounds)).map(1)
        self.delta, self._key_releases, self._most_rows = delta / 2, key_releases, most_rows
        self.row_rho = self.rho / most_rows**2  # all that can be ordered
        self.charges: list[Charge] = []

    @property
    def left(self) -> float:
        """Of `row_rho`. Less a hair, for OpenDP rounds each charge up."""
        return (self.rho * (1 - 1e-9) - math.fsum(charge.rho for charge in self.charges)) / self._most_rows**2

    def _charge(self, charge: Charge) -> None:
        charges = [*self.charges, charge]
        if math.fsum(each.rho for each in charges) > self.rho or math.fsum(each.delta for each in charges) > self.delta:
            raise RuntimeError(f"The privacy budget cannot pay for {charge.about}.")
        self.charges = charges

    def counts(self, about: str, counts: Counts, rho: float) -> Counts:
        """With discrete Gaussian noise. A row may add one to one of `counts`."""
        measurement = _gaussian(scale_for(rho))
        self._charge(Charge(about, measurement.map(self._most_rows)))
        return np.array(measurement(counts.ravel().tolist()), dtype=np.int64).reshape(counts.shape)

    def frequent(self, about: str, counts: Mapping[str, int], rho: float) -> dict[str, int]:
        """The keys whose noisy count clears a threshold. A row may add one to one count, or bring a new key.

        So a person may bring as many keys as rows, which share the δ, or put all of them behind one key.
        """
        rows, floor = self._most_rows, NEVER_RELEASED * self._most_rows
        scale, delta = scale_for(rho), self.delta / self._key_releases / rows
        measurement = measurements.make_gaussian_threshold(
            domains.map_domain(domains.atom_domain(T=str), domains.atom_domain(T="i64")),
            metrics.l02inf_distance(metrics.absolute_distance(T="i64")),
            scale,
            threshold=rows + 1 + math.ceil(-scale * NormalDist().inv_cdf(delta / 2)),
        )
        self._charge(Charge(about, *measurement.map((rows, rows, rows))))
        released = measurement({key: count - floor for key, count in counts.items() if count > floor})
        return {key: released[key] + floor for key in sorted(released)}

    def highest(self, about: str, scores: Counts, rho: float) -> int:
        """The place of a high score, by the exponential mechanism. A row may move every score by one, either way."""
        measurement = measurements.make_noisy_max(
            _integers(), metrics.linf_distance(T="i64"), measures.zero_concentrated_divergence(), scale_for(rho)
        )
        self._charge(Charge(about, measurement.map(self._most_rows)))
        return int(measurement(scores.tolist()))
