"""One fit from start to end: its plan, progress, watchers, checkpoints and Ctrl-C."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd
import torch
from tqdm.auto import tqdm

from . import _calibration
from ._checkpoint import Checkpoint, Plan
from ._model import FittedModel, build_diffusion, choose_device
from ._options import choose_settings
from .diffusion.training import Trainer
from .hookspecs import plugin_manager
from .table.encoding import encode_table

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


def _train(trainer: Trainer, save: Callable[[], None], interrupted: threading.Event, *, verbose: bool) -> None:
    # Held-out loss may end the fit sooner, so the estimate is a ceiling.
    left = "at most {remaining}" if trainer.position.is_watching else "{remaining}"
    layout = "Fitting {percentage:3.0f}%|{bar}| {elapsed}, " + left + " left{postfix}"
    saved_at, is_stopped = -float("inf"), False
    with tqdm(total=1.0, initial=trainer.progress, bar_format=layout, smoothing=0.1, disable=not verbose) as bar:
        while trainer.progress < 1 and not is_stopped and not interrupted.is_set():
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                save()  # also before the first step, so that a bad path fails at once
                saved_at = time.monotonic()
            if report := trainer.step():
                bar.set_postfix_str(f"epoch {report.epoch}, loss {report.loss:.4f}", refresh=False)
                is_stopped = any(plugin_manager().hook.tabddpm_watch(report=report))
            bar.update(min(trainer.progress - bar.n, 1 - bar.n))


def _training_seconds(options: Mapping[str, Any], started: float) -> float | None:
    budget = options["max_fit_seconds"]
    if budget is None:
        return None
    left = max(budget - (time.perf_counter() - started), budget / 2)
    return left if options["recipe"] == "paper" else left / (1 + _calibration.COST)


@dataclass(frozen=True)
class Fit:
    model: FittedModel
    table: dict[str, Any]  # what the synthesizer adds to its description of the table
    reports: list[dict[str, Any]]
    interruption: str | None  # what to tell the user, if Ctrl-C ended the fit


def fit_model(
    processed: pd.DataFrame, processor: Any, label_columns: set[str], options: Mapping[str, Any], started: float
) -> Fit:
    """`options` are the constructor's arguments, and `started` is when preprocessing began."""
    is_paper, device = options["recipe"] == "paper", choose_device(options["enable_gpu"])
    checkpoint = None if options["checkpoint_path"] is None else Checkpoint(processed, options, device)
    plan, state = (checkpoint and checkpoint.read()) or (None, None)
    target = str(options["target_column"]) if is_paper and options["target_column"] is not None else None
    table = encode_table(
        processed, processor, label_columns, target, as_paper=is_paper, layout=plan.layout if plan else None
    )
    if plan is None:
        # As in SDV's own synthesizers, `torch.manual_seed` decides an unseeded fit.
        seed = int(torch.randint(2**62, ()) if options["random_state"] is None else options["random_state"])
        plan = Plan(
            table.layout, choose_settings(options, len(table.rows), table.layout, on_gpu=device.type == "cuda"), seed
        )
    diffusion = build_diffusion(plan.settings, plan.layout, table.label, plan.seed)
    trainer = Trainer(diffusion, table.rows, plan.seed, device, _training_seconds(options, started))
    if state:
        trainer.resume(state)

    def save() -> None:
        if checkpoint:
            checkpoint.write(plan, trainer)

    with _deferred_interrupt() as interrupted:
        _train(trainer, save, interrupted, verbose=options["verbose"])
        is_finished = trainer.progress >= 1
        if not is_finished:
            save()
        model = FittedModel(diffusion, plan.layout, options["random_state"])
        trained_rows = trainer.position.step * min(plan.settings.batch_size, len(table.rows))
        if not is_paper and not interrupted.is_set():
            model.layout = _calibration.calibrated(model, table.rows, trained_rows, device, plan.seed)
    if checkpoint and is_finished:
        checkpoint.path.unlink(missing_ok=True)

    rest = "; there is no checkpoint"
    if checkpoint and not is_finished:
        rest = f", and fitting again resumes from the checkpoint {checkpoint.path}"
    message = f"Fit interrupted at {trainer.progress:.0%}. The synthesizer is usable as it stands{rest}."
    facts: dict[str, Any] = {"own_decoders": table.own_decoders, "trained_rows": trained_rows}
    facts |= {} if table.label is None else {"native": [target]}
    return Fit(model, facts, [asdict(report) for report in trainer.reports], message if interrupted.is_set() else None)
