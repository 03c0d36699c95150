"""Numbers that a file may list in place of real ones: round ones around a column's range, and others within it."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.rules.expressions import decimals_of

COMMON = 5  # the rows that must have a value before a file may list it
TINY = 4 * COMMON  # a column of fewer rows has none to spare at its ends
GRID_VALUES = 10  # a grid that fewer values share would give them away
SECONDS = (1, 60, 3_600, 86_400)
NANOSECONDS = tuple(10**9 * each for each in SECONDS)


def is_common(values: Any, column: Any) -> Any:
    """Which of `values` enough rows of the column have."""
    distinct, counts = np.unique(column, return_counts=True)
    return np.isin(values, distinct[counts >= COMMON])


def step_of(distinct: Floats) -> float:
    """The grid on which these sorted values lie, or 0."""
    digits = decimals_of(distinct)
    if digits is None or np.abs(distinct).max() >= 2**62 / 10**digits:
        return 0.0
    whole = np.round(distinct * 10**digits).astype(np.int64)
    return float((np.gcd.reduce(np.diff(whole)) if len(distinct) >= GRID_VALUES else 1) / 10**digits)


def roundest(one: float, other: float) -> float:
    """The number with the fewest digits that lies strictly between the two."""
    low, high = sorted((float(one), float(other)))
    coarsest = math.ceil(math.log10(max(high / 2 - low / 2, sys.float_info.min)))
    options = (float(f"{math.floor(low / 10.0**power) + 1}e{power}") for power in range(coarsest, coarsest - 3, -1))
    return next((each for each in options if low < each < high), low / 2 + high / 2) if low < high else low


def beside(value: float, neighbour: float, reach: float, step: float) -> float:
    """A number between two values and within `reach` of the first. It is off their grid, so no row has it."""
    gap = abs(neighbour - value)
    edge = roundest(value, value + math.copysign(min(gap, max(reach, step) or gap), neighbour - value))
    return float(value + math.copysign((abs(edge - value) // step + 0.5) * step, neighbour - value)) if step else edge


def inner_ends(values: Floats) -> tuple[float, float]:
    """How far drawn values reach. A rare extreme is left out, and an end lies just beyond the next value instead."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    step = step_of(distinct)

    def end(distinct: Floats, counts: Any) -> float:
        if counts[0] >= COMMON or len(distinct) == 1:
            return float(distinct[0])
        if counts[1] >= COMMON:
            return float(distinct[1])
        if counts.sum() < TINY:
            return roundest(distinct[0], distinct[0] / 2 + distinct[1] / 2)
        return beside(distinct[1], distinct[0], abs(distinct[:COMMON][-1] - distinct[1]), step)

    return end(distinct, counts), end(distinct[::-1], counts[::-1])


def outer_bounds(values: Any, units: Sequence[int] = ()) -> list[Any]:
    """Bounds around all the values. A rare extreme is rounded outward, in steps of up to half their range.

    Zero is never crossed, since it tells only a sign. With `units`, the steps count the longest of them that fits.
    """
    values = np.asarray(values)
    values = values[np.isfinite(values)]
    low, high = values.min().item(), values.max().item()
    if low == high:
        return [low, high]
    half = (Fraction(high) - Fraction(low)) / 2
    unit = max((each for each in units if each <= half), default=1)
    step = unit * Fraction(10) ** math.floor(math.log10(half / unit))
    is_whole = values.dtype.kind in "iu"
    step, limits = (max(step, Fraction(1)), np.iinfo(values.dtype)) if is_whole else (step, np.finfo(float))

    def bound(extreme: Any, sign: int) -> Any:
        if not extreme or (values == extreme).sum() >= COMMON:
            return extreme
        rounded = sign * (sign * Fraction(str(extreme)) // step + 1) * step
        return type(extreme)(min(max(rounded, Fraction(limits.min) + 1), Fraction(limits.max)))

    return [bound(low, -1), bound(high, 1)]
