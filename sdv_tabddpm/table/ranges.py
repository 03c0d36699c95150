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

from .crowd import COMMON, Crowd, crowd_of

TINY = 4 * COMMON  # a column of fewer rows has none to spare at its ends
FAR = 10  # times the range that enough people reach: bounds do not follow an outlier any further
GRID_VALUES = 10  # a grid that fewer values share would give them away
SECONDS = (1, 60, 3_600, 86_400)
NANOSECONDS = tuple(10**9 * each for each in SECONDS)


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


def inner_ends(values: Floats, crowd: Crowd | None = None) -> tuple[float, float]:
    """How far drawn values reach: to a common value, or else to just short of where enough people lie beyond."""
    is_finite = np.isfinite(values)
    values, crowd = values[is_finite], crowd_of(values, crowd)[is_finite]
    distinct = np.unique(values)
    step, common = step_of(distinct), distinct[crowd.is_common(distinct, values)]

    def end(inward: Floats) -> float:
        if inward[0] in common or len(inward) == 1:
            return float(inward[0])
        if len(inward) < len(distinct):  # near to it, so that the ends of ordered columns are in order too
            return beside(inward[0], inward[1], abs(inward[1] - inward[0]) / 4, step)
        if inward[1] in common:
            return float(inward[1])
        if len(values) < TINY:
            return roundest(inward[0], inward[0] / 2 + inward[1] / 2)
        return beside(inward[1], inward[0], abs(inward[:COMMON][-1] - inward[1]), step)

    low, high = crowd.extremes(values)
    first, last = end(distinct[distinct >= low]), end(distinct[distinct <= high][::-1])
    return min(first, last), max(first, last)


def outer_bounds(values: Any, units: Sequence[int] = (), crowd: Crowd | None = None) -> list[Any]:
    """Bounds around all but far outliers. A rare extreme is rounded outward, in steps of up to half their range.

    Zero is never crossed, since it tells only a sign. With `units`, the steps count the longest of them that fits.
    """
    is_finite = np.isfinite(values := np.asarray(values))
    values, crowd = values[is_finite], crowd_of(values, crowd)[is_finite]
    first, last = map(float, crowd.extremes(values))
    near = values[(first - FAR * (last - first) <= values) & (values <= last + FAR * (last - first))]
    low, high = near.min().item(), near.max().item()
    if low == high:
        return [low, high]
    half = (Fraction(high) - Fraction(low)) / 2
    unit = max((each for each in units if each <= half), default=1)
    step = unit * Fraction(10) ** math.floor(math.log10(half / unit))
    is_whole = values.dtype.kind in "iu"
    step, limits = (max(step, Fraction(1)), np.iinfo(values.dtype)) if is_whole else (step, np.finfo(float))

    def bound(extreme: Any, sign: int) -> Any:
        if not extreme or crowd[values == extreme].count() >= crowd.to_list:
            return extreme
        rounded = sign * (sign * Fraction(str(extreme)) // step + 1) * step
        return type(extreme)(min(max(rounded, Fraction(limits.min) + 1), Fraction(limits.max)))

    return [bound(low, -1), bound(high, 1)]
