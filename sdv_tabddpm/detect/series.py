"""The order of a table's rows, and whether they are one series in time."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tabddpm_onnx.core.columns.layout import Floats, Positions
from tabddpm_onnx.core.flat.plan import Clock, RowOrder
from tabddpm_onnx.core.rules.expressions import DAY, month_number, month_start

from ..schema.entities import Entities
from .twins import Cells, rank_correlation

FEWEST_ROWS = 30
NEARLY_ALL = 0.99  # of the steps from row to row
FILLED = 0.8  # of a clock's moments have a row, though holidays and outages take some
WEEK, MOST_OFFSETS = 7 * DAY, 10_080  # a week of minutes
END_OF_CALENDAR = 9e9  # seconds. Timestamps end in 2262
DEVIATIONS = 4  # by which neighbouring rows must be more alike than chance makes them


def _monthly(name: str, moments: Floats) -> Clock | None:
    for months in month_number(moments), month_number(moments) + 1:  # counted from a month's start, or from its end
        offsets = moments - month_start(months)
        if (offsets == offsets[0]).all() and (step := float(np.diff(months).min())):
            length = int((month_number(np.array([END_OF_CALENDAR]))[0] - months[0]) // step)
            return Clock(name, float(months[0]), step, [float(offsets[0])], length, is_monthly=True)
    return None


def _regular(name: str, moments: Floats) -> Clock:
    """With the same gaps in every week, such as nights and weekends."""
    since, steps = moments - moments[0], np.unique(np.diff(moments).round(3), return_counts=True)
    period, offsets = float(steps[0][steps[1].argmax()]), [0.0]
    places, counts = np.unique((since % WEEK).round(3), return_counts=True)
    usual = places[counts >= since[-1] / WEEK / 2]
    if since[-1] >= 2 * WEEK and 0 < len(usual) <= min(MOST_OFFSETS, NEARLY_ALL * WEEK / max(period, 1e-3)):
        period, offsets = WEEK, usual.tolist()
    length = int(min(2**53, (END_OF_CALENDAR - moments[0]) // max(period, 1e-3) * len(offsets)))
    return Clock(name, float(moments[0]), period, offsets, max(1, length))


def _has_memory(cells: Cells, order: Positions) -> bool:
    """Whether some measure is like that of the row before."""
    measures = (each[order] for name in cells.of_sdtype("numerical") if (each := cells.floats(name)) is not None)
    measures = (each for each in measures if np.ptp(np.diff(each)) != 0)  # a counter is none
    return any(rank_correlation(each[1:], each[:-1]) * len(order) ** 0.5 > DEVIATIONS for each in measures)


def find_series(cells: Cells) -> Entities:
    """Rows with further dates of their own are events. Unlike their neighbours and with an id each, they are people."""
    rows = len(cells.frame)
    for name in cells.of_sdtype("datetime") if rows >= FEWEST_ROWS and len(cells.entries) > 1 else ():
        floats = cells.floats(name) if cells.codes[name].max() + 1 == rows else None
        if floats is None or not np.isfinite(floats).all():
            continue
        others = [each for other in cells.of_sdtype("datetime") if (each := cells.floats(other)) is not None]
        if not all(np.ptp(each - floats) == 0 for each in others):
            continue
        moments = floats[order := np.argsort(floats)]
        clock = _monthly(name, moments) or _regular(name, moments)
        if not clock.is_monthly and clock.period < DAY and (instants := cells.floats(name, in_utc=True)) is not None:
            moments = np.sort(instants)
            clock = replace(clock, start=float(moments[0]), is_absolute=True)
        ticks = clock.moments(np.arange(min(clock.length, int(rows / FILLED) + 1)))
        if ticks[-1] < moments[-1] or np.isin(moments.round(3), ticks.round(3)).mean() < FILLED:
            continue
        if not _has_memory(cells, order):
            if any(map(cells.is_made_up, cells.entries)):
                continue
            clock = replace(clock, length=max(rows, int((ticks <= moments[-1]).sum())))  # nothing to carry on
        return Entities(order=RowOrder(by=name, is_reversed=bool(floats[0] > floats[-1])), clock=clock)
    return Entities()


def _direction(steps: Floats) -> int:
    """1 or -1 if nearly all steps that move go that way."""
    up, down = (steps > 0).sum(), (steps < 0).sum()
    return int(np.sign(up - down)) if max(up, down) >= max(10, NEARLY_ALL * (up + down)) else 0


def find_order(cells: Cells, entities: Entities) -> RowOrder:
    dates = {name: each for name in cells.of_sdtype("datetime") if (each := cells.floats(name)) is not None}
    numbers = {each.name: entities.numbers(cells.frame, each.name) for each in entities.found if not each.is_optional}
    for name, floats in dates.items():
        if direction := _direction(np.diff(floats)):
            return RowOrder(by=name, is_reversed=direction < 0)
    for name, own in sorted(numbers.items(), key=lambda each: each[1].max()):
        is_same = np.diff(own) == 0
        if is_same.sum() >= 0.9 * (len(own) - own.max() - 1):
            is_reversed = min((_direction(np.diff(floats)[is_same]) for floats in dates.values()), default=0) < 0
            return RowOrder(together=name, is_reversed=is_reversed)
    return RowOrder()
