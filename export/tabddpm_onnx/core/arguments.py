"""A caller's arguments: checked, and named in messages as that caller writes them."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any


def _as_keyword(name: str, value: Any) -> str:
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


SPELLING: ContextVar[Callable[[str, Any], str]] = ContextVar("spelling", default=_as_keyword)


def option(name: str, value: Any = None) -> str:
    """For a message: a keyword, or its flag if a command is running."""
    return SPELLING.get()(name, value)


def as_count(name: str, value: Any, minimum: int = 0) -> int:
    """As Python's int, because sums of numpy's small integers overflow."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"`{name}` must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)
