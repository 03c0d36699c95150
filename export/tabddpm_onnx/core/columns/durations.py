"""Durations as people write them, such as `37:05` or `1 day, 2:00:00`, to and from seconds."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import time, timedelta
from decimal import Decimal
from typing import Any

from .numbers import Spelling, with_decimals

DURATION = re.compile(
    r"(?P<minus>-)?(?:(?P<days>\d{1,6})(?P<joint> days?(?:,? |$))\+?)?"
    r"(?:(?P<first>\d{1,7}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?:\.(?P<fraction>\d{1,9}))?|(?<=[ys]))"
)
DAY = 86_400


def seconds_of(cell: Any) -> Any:
    """A workbook holds a duration of under a day as a time. Any other cell stays as it is."""
    if isinstance(cell, time):
        cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second, microseconds=cell.microsecond)
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


@dataclass(frozen=True)
class DurationForm(Spelling):
    units: list[int]  # the seconds in each part of the clock, such as [3600, 60]
    width: int  # zeros pad the first part to this many digits
    joints: list[str | None] | None  # what follows no, one and more days; None for the first leaves them out

    def read(self, cell: Any) -> Decimal | None:
        if not isinstance(cell, str):
            return super().read(seconds_of(cell))
        if not (parts := DURATION.fullmatch(cell.strip())):
            return None
        units = [3600, 60, 1] if parts["third"] else self.units
        clock = sum(
            int(part or 0) * unit for part, unit in zip(parts.group("first", "second", "third"), units, strict=False)
        )
        seconds, sign = Decimal(f"{clock}.{parts['fraction'] or ''}"), -1 if parts["minus"] else 1
        # As Python and pandas write it, the sign before days is theirs alone.
        return sign * int(parts["days"]) * DAY + seconds if parts["days"] else sign * seconds

    def _write(self, number: float) -> str:
        step, start = self.units[-1], ""
        exact = Decimal(str(round(number / step, self.decimals[-1]))) * step
        if self.joints:
            days = int((exact / DAY).to_integral_value("ROUND_FLOOR"))
            joint, exact = self.joints[min(abs(days), 2)], exact - days * DAY
            start = f"{days}{joint}" if joint else ""
        whole, _, fraction = f"{exact.copy_abs():f}".partition(".")
        first, *rest = (int(whole) // unit for unit in self.units)
        clock = ":".join([f"{first:0{self.width}}", *(f"{part % 60:02}" for part in rest)])
        return start + "-" * (exact < 0) + with_decimals(clock, ".", fraction, self.decimals)
