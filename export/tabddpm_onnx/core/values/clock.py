"""Faker counts birthdays, expiry dates and the like from today. Here its clock stands still, so that a seed decides."""

from __future__ import annotations

import datetime
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace
from typing import Any

NOW = datetime.datetime(2026, 6, 15, 12)  # a change would alter the rows of every stored seed
_LOCK = threading.RLock()


class _StandIn(type):
    """Its classes make and recognise the instances of their base, so that none of their own reaches a row."""

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        return cls.__mro__[1](*arguments, **options)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.__mro__[1])


_DATE = _StandIn("date", (datetime.date,), {"today": NOW.date})
_DATETIME = _StandIn("datetime", (datetime.datetime,), {"now": lambda tz=None: NOW.replace(tzinfo=tz)})
_MODULE = SimpleNamespace(**vars(datetime) | {"date": _DATE, "datetime": _DATETIME})


@cache
def _clocks_of(provider: type) -> list[tuple[dict[str, Any], str, Any]]:
    """Each global through which a provider can read the clock, with its stand-in."""
    stand_ins = {id(datetime.date): _DATE, id(datetime.datetime): _DATETIME, id(datetime): _MODULE}
    scopes = [vars(sys.modules[kind.__module__]) for kind in provider.__mro__ if kind.__module__.startswith("faker.")]
    named = ((scope, name, id(value)) for scope in scopes for name, value in scope.items())
    return [(scope, name, stand_ins[identity]) for scope, name, identity in named if identity in stand_ins]


@contextmanager
def stopped_clock(fakers: Iterable[Any]) -> Iterator[None]:
    """One thread at a time may be inside."""
    with _LOCK:
        clocks = [clock for faker in fakers for provider in faker.providers for clock in _clocks_of(provider.__class__)]
        originals = [(scope, name, scope[name]) for scope, name, _ in clocks]
        try:
            for scope, name, stand_in in clocks:
                scope[name] = stand_in
            yield
        finally:
            for scope, name, original in originals:
                scope[name] = original
