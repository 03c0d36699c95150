"""The true order of siblings that share a date. A ledger often lists a day's entries in another than its balance's."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from tabddpm_onnx.core.columns.layout import Floats, Positions

MOST_NUMBERS = 12
LONGEST_TIE = 500
NEAR = 0.01  # of an amount: a balance may be rounded
EXPLAINED, BY_ONE = 0.5, 0.1  # of a balance's steps are as large as an amount of their row, and as any one amount


def _amounts(balance: Floats, numbers: Sequence[Floats], later: Positions, earlier: Positions) -> Floats | None:
    """The size of each row's step, if other numbers tell it: one amount, or a debit and a credit."""
    steps = np.abs(balance[later] - balance[earlier])
    sizes = [np.abs(np.nan_to_num(each)) for each in numbers if each is not balance]
    sizes = [each for each in sizes if (np.abs(each[later] - steps) < NEAR * steps).mean() >= BY_ONE]
    amounts = np.sum([np.zeros(len(balance)), *sizes], axis=0)
    return amounts if (np.abs(amounts[later] - steps) < NEAR * steps).mean() >= EXPLAINED else None


def _rechained(
    ranked: Positions, is_first: np.ndarray, is_tied: np.ndarray, balance: Floats, amounts: Floats
) -> Positions:
    """Within each tie, the next row is the one that best follows from the last. A family starts from zero."""
    ranked, edges = ranked.copy(), np.flatnonzero(np.append(~is_tied, True))
    for start, stop in itertools.pairwise(edges.tolist()):
        for place in range(start, stop - 1) if stop - start <= LONGEST_TIE else ():
            rows, last = ranked[place:stop], 0.0 if is_first[place] else balance[ranked[place - 1]]
            best = place + int(np.nan_to_num(np.abs(np.abs(balance[rows] - last) - amounts[rows]), nan=np.inf).argmin())
            ranked[place : best + 1] = np.roll(ranked[place : best + 1], 1)
    return ranked


def chained(ranked: Positions, families: Positions, order: Floats, numbers: Sequence[Floats]) -> Positions:
    """Each row's rank. `ranked` are the rows family by family, each by its `order`."""
    is_first = np.diff(families[ranked], prepend=-1) != 0
    is_tied = ~is_first & (np.diff(order[ranked], prepend=np.nan) == 0)
    is_alone = ~is_tied & ~np.append(is_tied[1:], False)
    later = np.flatnonzero(~is_first & is_alone & np.roll(is_alone, 1))
    for balance in numbers[:MOST_NUMBERS] if is_tied.any() and len(later) else ():
        if (amounts := _amounts(balance, numbers[:MOST_NUMBERS], ranked[later], ranked[later - 1])) is not None:
            return np.argsort(_rechained(ranked, is_first, is_tied, balance, amounts))
    return np.argsort(ranked)
