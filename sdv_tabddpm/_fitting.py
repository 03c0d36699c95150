"""Drive a trainer to its end: progress, watchers, checkpoints and Ctrl-C."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

from ._checkpoint import Checkpoint
from .diffusion.training import Trainer
from .hookspecs import plugin_manager

CHECKPOINT_SECONDS = 30


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C sets the event, so that a step is never cut in half. A second Ctrl-C is immediate."""
    interrupted = threading.Event()
    is_ours = threading.current_thread() is threading.main_thread()
    if not is_ours or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupted
        return

    def defer(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, defer)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def train(trainer: Trainer, checkpoint: Checkpoint | None, *, verbose: bool) -> str | None:
    """Returns what to tell the user if Ctrl-C ended the fit."""
    # Held-out loss may end the fit sooner, so the estimate is a ceiling.
    left = "at most {remaining}" if trainer.position.is_watching else "{remaining}"
    layout = "Fitting {percentage:3.0f}%|{bar}| {elapsed}, " + left + " left{postfix}"
    written_at, is_stopped = -float("inf"), False
    with (
        tqdm(total=1.0, initial=trainer.progress, bar_format=layout, smoothing=0.1, disable=not verbose) as bar,
        _deferred_interrupt() as interrupted,
    ):
        while trainer.progress < 1 and not is_stopped and not interrupted.is_set():
            if checkpoint and time.monotonic() - written_at >= CHECKPOINT_SECONDS:
                checkpoint.write(trainer)  # also before the first step, so that a bad path fails at once
                written_at = time.monotonic()
            if report := trainer.step():
                bar.set_postfix_str(f"epoch {report.epoch}, loss {report.loss:.4f}", refresh=False)
                is_stopped = any(plugin_manager().hook.tabddpm_watch(report=report))
            bar.update(min(trainer.progress - bar.n, 1 - bar.n))
        is_unfinished = trainer.progress < 1
        if checkpoint and is_unfinished:
            checkpoint.write(trainer)
        elif checkpoint:
            checkpoint.path.unlink(missing_ok=True)
    if not interrupted.is_set():
        return None
    message = f"Fit interrupted at {trainer.progress:.0%}. The synthesizer is usable as it stands"
    if checkpoint and is_unfinished:
        return f"{message}, and fitting again resumes from the checkpoint {checkpoint.path}."
    return f"{message}; there is no checkpoint."
