"""The starting values and noise that a reverse chain is fed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns.layout import Known

FILLS = ("zeros", "normal", "uniform", "stratified", "unknown")
THINNING = 8  # normal draws for each one kept; it divides the variance of a column's distribution
BELOW_ONE = np.nextafter(np.float32(1), np.float32(0))


def _even_uniform(rows: int, width: int, random: np.random.Generator) -> NDArray[np.float32]:
    """A Latin hypercube: each column has one value in each of `rows` equal intervals."""
    steps = np.arange(rows, dtype=np.float32) + random.random((width, rows), dtype=np.float32)
    return _dealt(np.minimum(steps / np.float32(rows), BELOW_ONE), random)


def _even_normal(rows: int, width: int, random: np.random.Generator) -> NDArray[np.float32]:
    """Evenly spaced ranks of a larger sample, since numpy has no normal quantile function."""
    ordered = np.sort(random.standard_normal((width, rows * THINNING), dtype=np.float32))
    ranks = THINNING * np.arange(rows) + random.integers(THINNING, size=(width, 1))
    return _dealt(np.take_along_axis(ordered, ranks, axis=1), random)


def _dealt(columns: NDArray[np.float32], random: np.random.Generator) -> NDArray[np.float32]:
    return np.ascontiguousarray(random.permuted(columns, axis=1).T)


def fill(tensor: Mapping[str, Any], known: Known, random: np.random.Generator) -> NDArray[Any]:
    """One of the tensors that a file lists, for as many rows as `known` has.

    Rows drawn from nothing share their noise out evenly. Each is distributed as before, and together they match the
    model more closely. Completions stay independent, or repeated imputations would understate the uncertainty.
    """
    shape = (len(known), tensor["width"])
    is_even = tensor["role"] != "fresh" and tensor["fill"] in ("normal", "uniform") and known.is_blank
    match tensor["fill"]:
        case "zeros":
            return np.zeros(shape, dtype=tensor["dtype"])
        case "normal":
            return _even_normal(*shape, random) if is_even else random.standard_normal(shape, dtype=np.float32)
        case "uniform":
            return _even_uniform(*shape, random) if is_even else random.random(shape, dtype=np.float32)
        case "stratified":
            turns = random.random(shape, dtype=np.float32).argsort(axis=1, kind="stable").astype(np.float32)
            return (turns + random.random((len(known), 1), dtype=np.float32)) / np.float32(shape[1])
    return np.ascontiguousarray(known.numbers if tensor["name"] == "known_numbers" else known.codes)
