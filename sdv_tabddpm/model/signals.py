"""Ctrl-C and SIGTERM wait for the end of a training step, so that the fit can be saved."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yields the signals that have come. A second one is immediate, and SIGTERM takes its course at the end."""
    arrived: list[int] = []
    handlers: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            handlers[signal.SIGINT] = signal.default_int_handler
        if (terminate := signal.getsignal(signal.SIGTERM)) not in (None, signal.SIG_IGN):
            handlers[signal.SIGTERM] = terminate

    def defer(number: int, _: object) -> None:
        arrived.append(number)
        signal.signal(number, handlers[number])

    for number in handlers:
        signal.signal(number, defer)
    try:
        yield arrived
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if signal.SIGTERM in arrived:
            signal.raise_signal(signal.SIGTERM)
