"""A number's quantile curve. It lists only common values, and holds all others as a histogram with few bars."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from tabddpm_onnx.core.columns.layout import Flags, Floats

from ..diffusion.gaussian import LIMIT
from .crowd import COMMON, Crowd, crowd_of
from .ranges import beside, inner_ends, step_of

MAX_KNOTS = 1000
SURE_TIE = 25  # rows
TIE_DEVIATIONS = 4  # by which a smaller tie must exceed the values around it
BAR_WIDTH = 3.0  # in normal scores, over the cube root of the rows
HEARD = 250  # a curve counts all people if there are so many for each curve, and never fewer than that
HEARD_ON_A_GRID = 0.5  # the most, of a column that lists nearly all of its values
FEWEST_HEARD = 30  # people
MANY_ROWS = 2  # of a person, on average


def scores_of(shares: Floats) -> Floats:
    return np.asarray(np.clip(ndtri(shares), -LIMIT, LIMIT))


def mostly_repeats(counts: Any) -> bool:
    """Whether a new row would rarely hold a new value (the Good-Turing estimate is under 5%)."""
    return bool((counts == 1).sum() < 0.05 * counts.sum())


def is_grid(values: Floats) -> bool:
    """Whether the column keeps to a limited set of values."""
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return len(counts) <= MAX_KNOTS and mostly_repeats(counts)


def is_tie(values: Floats, crowd: Crowd) -> Flags:
    """For each distinct value, whether the curve lists it.

    One that is common by chance is not listed: a row that has it would be likelier to be a training row.
    """
    distinct, counts = np.unique(values, return_counts=True)
    step, places, running = step_of(distinct), np.arange(len(distinct)), np.append(0, counts.cumsum())
    first, last = np.maximum(places - COMMON, 0), np.minimum(places + COMMON, len(distinct) - 1)
    cells = np.maximum((distinct[last] - distinct[first]) / step, 1) if step else np.inf
    usual = (running[last + 1] - running[first] - counts) / cells
    stands_out = (counts >= SURE_TIE) | (counts > usual + TIE_DEVIATIONS * np.sqrt(usual))
    # Where nearly all values are safely common, the few others are not worth a choice that depends on single rows.
    is_whole = counts[counts >= 2 * COMMON].sum() >= 0.9 * len(values)
    is_chosen = (
        stands_out | is_whole if is_grid(values) else stands_out & (counts >= max(2 * COMMON, len(values) / MAX_KNOTS))
    )
    is_end = (places == 0) | (places == places[-1])
    return np.asarray((counts >= COMMON) & crowd.is_common(distinct, values) & (is_chosen | is_end))


def is_mostly_ties(values: Floats, crowd: Crowd) -> bool:
    """Whether the curve alone keeps nearly all drawn values to the column's own."""
    present, crowd = values[~np.isnan(values)], crowd[~np.isnan(values)]
    counts = np.unique(present, return_counts=True)[1]
    return is_grid(present) and bool(counts @ is_tie(present, crowd) >= 0.9 * len(present))


class _Histogram:
    """Of the values that are not listed. Each bar holds no row, or those of enough people.

    A bar is split only where it is wide, or its rows are more uneven than chance: every bar tells of those rows.
    """

    def __init__(self, values: Floats, listed: Floats, step: float, ends: tuple[float, float], crowd: Crowd) -> None:
        self.crowd = crowd[np.argsort(values)]
        self.values, counts = np.unique(values, return_counts=True)
        self.running, self.listed, self.step = np.append(0, counts.cumsum()), listed, step
        self.scores = ndtri(self.running.clip(0.5, len(values) - 0.5) / len(values))
        self.widest = BAR_WIDTH / len(values) ** (1 / 3)
        self.places = self.room_below(self.values)
        last = len(self.values)
        low, high = (
            end if value == end else self._edge(place, end)
            for place, value, end in ((0, self.values[0], ends[0]), (last - 1, self.values[-1], ends[1]))
        )
        knots = sorted({(0, low), (last, high), *self._cuts(low, high)})
        self.edges, self.rows_below = np.array([edge for _, edge in knots]), self.running[[at for at, _ in knots]]

    def room_below(self, points: Any) -> Any:
        """The number line without the listed values' places on the grid."""
        return points - self.step * np.searchsorted(self.listed, points)

    def _edge(self, place: int, limit: float) -> float:
        """Beside that value, as far as the values on its other side are apart."""
        value = self.values[place]
        inward = np.clip(place + (COMMON - 1) * (1 if limit < value else -1), 0, len(self.values) - 1)
        return beside(value, limit, abs(self.values[inward] - value) / 2, self.step)

    def _cuts(self, low: float, high: float) -> Iterator[tuple[int, float]]:
        """How many values lie below each inner edge, and the edge."""
        bars = [(0, len(self.values), low, high, False, False)]
        while bars:
            first, last, low, high, has_room_below, has_room_above = bars.pop()
            below = self.running[first : last + 1] - self.running[first]
            rows, (start, stop) = below[-1], self.room_below(np.array([low, high]))
            if not rows or start >= stop:
                continue
            crowd = self.crowd[self.running[first] : self.running[last]]
            lower, upper = (max(COMMON, each.rows_for(crowd.to_list)) for each in (crowd, crowd[::-1]))
            may_cut = (below >= lower) & (rows - below >= upper)
            expected, half = (
                rows * (each / (stop - start)) for each in (self.places[first:last] - start, self.step / 2)
            )
            lack = np.where(np.append(has_room_below, may_cut[1:-1]), expected - half - below[:-1], 0)
            excess = np.where(np.append(may_cut[1:-1], has_room_above), below[1:] - expected - half, 0)
            is_before = bool(lack.max() > max(excess.max(), np.sqrt(rows)))
            is_after = not is_before and bool(excess.max() > np.sqrt(rows))
            if is_before:
                cut = first + int(lack.argmax())
                edge = max(low, self._edge(cut, max(low, self.values[cut - 1])))
            elif is_after:
                cut = first + int(excess.argmax()) + 1
                edge = min(high, self._edge(cut - 1, min(high, self.values[cut])))
            elif may_cut.any() and np.ptp(scores := self.scores[first : last + 1]) > self.widest:
                cut = first + int(np.where(may_cut, np.abs(scores - scores[[0, -1]].mean()), np.inf).argmin())
                edge = beside(self.values[cut - 1], self.values[cut], np.inf, self.step)
            else:
                continue
            yield cut, edge
            bars.append((first, cut, low, edge, has_room_below, not is_after))
            bars.append((cut, last, edge, high, not is_before, has_room_above))


def _heard_share(values: Floats, crowd: Crowd, curves: int) -> float:
    """A bar is a little higher for each person in it. Over many columns and rows, that adds up to a fingerprint."""
    people = crowd.count()
    share = max(HEARD / people, people / (HEARD * curves * np.sqrt(max(1, len(values) / people))))
    return float(min(share, HEARD_ON_A_GRID) if is_grid(values) else share)


def _heard(values: Floats, crowd: Crowd, share: float) -> Flags:
    """The rows that a histogram counts: those of a random `share` of the people, other ones in each column.

    The luck of this draw drowns a fingerprint. It follows from all the values, so whoever lacks one cannot repeat it.
    """
    people = np.unique(crowd.people[:, 0], return_inverse=True)[1]
    turns = np.random.default_rng(zlib.crc32(values.tobytes())).permutation(people.max() + 1)
    return np.asarray(turns[people] < max(FEWEST_HEARD, crowd.to_list, share * len(turns)))


def _curve(points: Floats, rows_below: Floats, rows: float) -> tuple[Floats, Floats]:
    knots = np.unique(np.column_stack([scores_of(rows_below / rows), points]), axis=0)
    return knots[:, 0], np.sort(knots[:, 1])


def stepped_curve(ties: Floats, counts: Any) -> tuple[Floats, Floats]:
    """It is flat over each value's share."""
    return _curve(ties.repeat(2), np.append(0, counts.cumsum().repeat(2)[:-1]), counts.sum())


def tied_curve(values: Floats, levels: Any = (), crowd: Crowd | None = None, curves: int = 1) -> tuple[Floats, Floats]:
    """For the values that are not `levels`: flat over each tie's share, and linear between knots that no row has.

    It is empty if too few are left. They then count as their nearest level. The table has so many `curves`.
    """
    crowd = crowd_of(values, crowd)
    distinct, ends = np.unique(values), inner_ends(values, crowd)
    listed, step = np.union1d(distinct[is_tie(values, crowd)], levels), step_of(distinct)
    share, values = _heard_share(values, crowd, curves), values.clip(*ends)
    values, crowd = values[is_left := ~np.isin(values, levels)], crowd[is_left]
    ties, counts = np.unique(values[is_listed := np.isin(values, listed)], return_counts=True)
    if len(ties) and len(values) / MANY_ROWS > crowd.count() > HEARD:  # then even a tie's share tells of a person
        is_heard = _heard(values, crowd, share)
        counts = np.bincount(np.searchsorted(ties, values[is_listed & is_heard]), minlength=len(ties))
        counts = counts.clip(min=1) * is_listed.sum() / counts.clip(min=1).sum()
    others, crowd = values[~is_listed], crowd[~is_listed]
    if (len(others) < COMMON or crowd.count() < crowd.to_list) and len(listed):
        return stepped_curve(ties, counts) if len(ties) else (np.empty(0), np.empty(0))
    is_heard, tied_below = _heard(others, crowd, share), np.append(0, counts.cumsum())
    bars = _Histogram(others[is_heard], listed, step, ends, crowd[is_heard])

    def others_below(points: Floats) -> Floats:
        return np.interp(bars.room_below(points), bars.room_below(bars.edges), bars.rows_below / is_heard.mean())

    inner = listed[(bars.edges[0] < listed) & (listed < bars.edges[-1])]
    edges = np.concatenate([bars.edges, inner - step / 2, inner + step / 2])
    # At a tie, only as many others lie below as at the lower edge of its place.
    at_ties = tied_below[:-1] + others_below(ties - step / 2)
    at_edges = tied_below[np.searchsorted(ties, edges)] + others_below(edges)
    if not len(ties) or ties[0] > bars.edges[0]:  # an end of the curve lies where an extreme row would
        at_edges = at_edges.clip(min=0.5)
    if not len(ties) or ties[-1] < bars.edges[-1]:
        at_edges = at_edges.clip(max=len(values) - 0.5)
    rows_below = np.concatenate([at_edges, at_ties, at_ties + counts])
    return _curve(np.concatenate([edges, ties, ties]), rows_below, len(values))


def paper_curve(values: Floats) -> tuple[Floats, Floats]:
    """The paper's quantile transform: rows // 30 quantiles, linear in probability between them."""
    shares = np.linspace(0, 1, int(np.clip(len(values) // 30, 10, MAX_KNOTS)))
    scores = np.union1d(scores_of(shares), np.linspace(-LIMIT, LIMIT, 209))
    quantiles = np.interp(ndtr(scores), shares, np.quantile(values, shares))
    quantiles[[0, -1]] = values.min(), values.max()
    return scores, np.maximum.accumulate(quantiles)
