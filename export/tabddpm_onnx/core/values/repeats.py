"""For a value that repeats where it must not: the others that could take its place, the best first."""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count
from typing import Any

Alternatives = Callable[[Any], Iterator[Any]]


def with_suffix(text: str, suffix: str, length: int | None) -> str:
    """Before an email's domain, and within `length` where that is possible."""
    start, at, end = text.partition("@")
    return f"{start[: max(0, length - len(suffix + at + end)) if length else None]}{suffix}{at}{end}"


def numbered(length: int | None) -> Alternatives:
    """For text: `ann@example.org` is followed by `ann2@example.org`."""

    def alternatives(value: Any) -> Iterator[str]:
        for number in count(2):
            if len(text := with_suffix(str(value), str(number), length)) > (length or math.inf):
                return
            yield text

    return alternatives


def stepped(values: Iterable[Any], ends: Sequence[Any] = (), unit: int = 1) -> Alternatives:
    """For numbers: along the grid of `values`, and beyond them and the `ends` only once the rest is full."""
    exact = [decimal.Decimal(str(value)) for value in set(values)]  # sums of floats would grow digits
    scale = decimal.Decimal(10) ** max(0, *(-int(each.normalize().as_tuple().exponent) for each in exact))
    step = (math.gcd(*(int((each - exact[0]) * scale) for each in exact)) or unit) / scale
    low, high = (end([*exact, *(decimal.Decimal(str(each)) for each in ends)]) for end in (min, max))
    beyond = (max(exact) + steps * step for steps in count(1))  # shared, so that no value is tried twice

    def within(start: decimal.Decimal) -> Iterator[decimal.Decimal]:
        for steps in count(1):
            if not (inside := [each for each in (start + steps * step, start - steps * step) if low <= each <= high]):
                return
            yield from inside

    return lambda value: map(type(value), chain(within(decimal.Decimal(str(value))), beyond))


def nearest_among(values: Iterable[Any]) -> Alternatives:
    """For any column: its other values, from the next in order outwards."""
    ordered = sorted(set(values), key=lambda value: (isinstance(value, str), value))
    places = {value: place for place, value in enumerate(ordered)}

    def alternatives(value: Any) -> Iterator[Any]:
        place = places.get(value, 0)
        for distance in range(len(ordered)):
            yield from (ordered[each] for each in (place + distance, place - distance) if 0 <= each < len(ordered))

    return alternatives
