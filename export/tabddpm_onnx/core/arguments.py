"""Arguments that must be whole numbers."""

from __future__ import annotations

import numbers
from typing import Any


def as_count(name: str, value: Any, minimum: int = 0) -> int:
    """As Python's int, because sums of numpy's small integers overflow."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"`{name}` must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)
