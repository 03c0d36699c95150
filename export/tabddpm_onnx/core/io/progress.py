"""A sign of life during work whose length is not known."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

TICK_SECONDS = 1.0


@contextmanager
def stage(name: str, *, shown: bool) -> Iterator[None]:
    """Once the block has taken a second, name it: beside a clock on a terminal, and as one line in a log."""
    if not shown:
        yield
        return
    is_done = threading.Event()
    clock = tqdm(desc=name, bar_format="{desc} {elapsed}", leave=False, delay=TICK_SECONDS, miniters=0, disable=None)

    def tick() -> None:
        while not is_done.wait(TICK_SECONDS):
            if clock.disable:
                return tqdm.write(f"{name}...", file=sys.stderr)
            clock.update(0)

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        is_done.set()
        ticker.join()
        clock.close()


def redraw_seconds() -> float:
    """A log keeps every state of a bar, so it gets few."""
    is_watched = sys.stderr is None or sys.stderr.isatty() or "ipykernel" in sys.modules
    return 0.2 if is_watched else 10.0


def say(notice: str) -> None:
    """A line on standard error that leaves any bar whole."""
    tqdm.write(notice, file=sys.stderr)


def describe_error(error: BaseException) -> str:
    if str(error).startswith("Error: Sampling terminated") and error.__cause__:
        error = error.__cause__  # SDV's rewording hides the cause
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    return text.strip() or type(error).__name__
