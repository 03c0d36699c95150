"""One fit from start to end: its plan, progress, watchers and checkpoints."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from tqdm.auto import tqdm

from tabddpm_onnx.core.columns.layout import Layout
from tabddpm_onnx.core.drawing.pipeline import is_context
from tabddpm_onnx.core.io.progress import redraw_seconds, stage

from ..diffusion.rows import Rows
from ..diffusion.settings import Settings
from ..diffusion.training import Trainer
from ..hookspecs import plugin_manager
from ..table.context import Context
from ..table.encoding import Encoded, encode_table
from ..table.preparation import Processed
from .calibration import calibrated
from .fitted_table import FittedTable
from .network import Network, build_diffusion, choose_device
from .options import Options
from .signals import deferred_signals

CHECKPOINT_SECONDS = 30
SECONDS_TO_ESTIMATE = 3  # the first steps are not typical
CALIBRATION_SHARE = 0.08  # of the training's cost


@dataclass(frozen=True)
class FitPlan:
    """What a fit decided at its start. A checkpoint holds it, so that a release with other defaults can resume."""

    layout: Layout
    settings: Settings
    seed: int


class Checkpoint(Protocol):
    def read(self) -> tuple[FitPlan, dict[str, Any]] | None:
        """The plan and the trainer's state, if any were written."""

    def write(self, plan: FitPlan, trainer_state: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Fit:
    table: FittedTable
    progress: float  # below 1 if a watcher or a signal ended it
    is_interrupted: bool


def time_left(seconds: float, progress: float, afterwards: float, *, may_stop_early: bool) -> str:
    """From the mean pace of the whole fit, since the pace of the last steps swings with the machine's load.

    `afterwards` is the work that follows training, as a share of it.
    """
    if seconds < SECONDS_TO_ESTIMATE or not progress:
        return "estimating the time"
    left = tqdm.format_interval(math.ceil(seconds / progress * (1 + afterwards - progress)))
    return f"about {left} left" + ", or less" * may_stop_early


def _train(trainer: Trainer, save: Callable[[], None], signals: list[int], options: Options) -> None:
    saved_at, is_stopped, afterwards = -float("inf"), False, 0.0 if options.is_paper else CALIBRATION_SHARE
    with tqdm(
        total=1.0,
        initial=trainer.progress,
        desc=time_left(0, 0, 0, may_stop_early=False),
        bar_format="Fitting {percentage:3.0f}%|{bar}| {elapsed}, {desc}{postfix}",
        miniters=0,
        mininterval=redraw_seconds(),
        disable=not options.verbose,
    ) as bar:
        while trainer.progress < 1 and not is_stopped and not signals:
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                save()  # also before the first step, so that a bad path fails at once
                saved_at = time.monotonic()
            if report := trainer.step():
                bar.set_postfix_str(f"epoch {report.epoch}, loss {report.loss:.4f}", refresh=False)
                is_stopped = any(plugin_manager().hook.tabddpm_watch(report=report))
            position = trainer.position
            bar.desc = time_left(position.seconds, trainer.progress, afterwards, may_stop_early=position.is_watching)
            bar.update(min(trainer.progress - bar.n, 1 - bar.n))
        bar.desc = "trained" if trainer.progress >= 1 else "stopped"
    save()


def _training_seconds(options: Options, spent: float) -> float | None:
    if options.max_fit_seconds is None:
        return None
    left = max(options.max_fit_seconds - spent, options.max_fit_seconds / 2)
    return left if options.is_paper else left / (1 + CALIBRATION_SHARE)


def _training_rows(encoded: Encoded, context: Context | None) -> Rows:
    low, high, states = map(torch.from_numpy, (encoded.low, encoded.high, encoded.codes))
    if context is None:
        return Rows(low, high, states)
    numbers, codes = (sum(map(is_context, slots)) for slots in (encoded.layout.number_slots, encoded.layout.code_slots))
    return Rows(low, high, states, numbers, codes, torch.from_numpy(context.families))


def fit_table(
    table: Processed,
    options: Options,
    checkpoint: Checkpoint | None = None,
    spent: float = 0.0,
    adjust: Callable[[Settings], Settings] = lambda settings: settings,
    on_start: Callable[[Callable[[], FittedTable]], object] = lambda _: None,
) -> Fit:
    """`spent` are the seconds of `max_fit_seconds` that have gone already. The checkpoint is left for the caller.

    `adjust` has the last word on the settings that follow from the options. Before the first step, `on_start` gets a
    function that copies the table as it stands.
    """
    if table.frame.empty:
        context = table.context.fields() if table.context else []
        return Fit(FittedTable.of_nothing(options, table.column_set, context), 1.0, False)
    started, device = time.perf_counter() - spent, choose_device(options.enable_gpu)
    plan, state = (checkpoint and checkpoint.read()) or (None, None)
    layout, wants_rules = plan.layout if plan else None, options.find_rules and not options.is_paper
    with stage("Finding rules" if wants_rules else "Encoding", shown=options.verbose):
        encoded = encode_table(table, options.label, layout, as_paper=options.is_paper, wants_rules=wants_rules)
    rows = _training_rows(encoded, table.context)
    if plan is None:
        # As in SDV's own synthesizers, `torch.manual_seed` decides an unseeded fit.
        seed = int(torch.randint(2**62, ()) if options.random_state is None else options.random_state)
        settings = options.settings_for(len(rows), encoded.layout, on_gpu=device.type == "cuda")
        plan = FitPlan(encoded.layout, adjust(settings), seed)
    diffusion = build_diffusion(plan.settings, plan.layout, encoded.label, plan.seed)
    trainer = Trainer(diffusion, rows, plan.seed, device, _training_seconds(options, time.perf_counter() - started))
    if state:
        trainer.resume(state)
    on_start(lambda: FittedTable(options, encoded.column_set, Network(copy.deepcopy(diffusion), plan.layout)))

    def save() -> None:
        if checkpoint:
            checkpoint.write(plan, trainer.state())

    with deferred_signals() as signals:
        _train(trainer, save, signals, options)
        network = Network(diffusion, plan.layout)
        cost = trainer.position.step * min(plan.settings.batch_size, len(rows))
        if not options.is_paper and not signals:
            budget = CALIBRATION_SHARE * cost
            told = rows if table.context else None
            layout = calibrated(network, budget, device, plan.seed, verbose=options.verbose, context=told)
            network = Network(diffusion, layout)
    return Fit(
        FittedTable(options, encoded.column_set, network, trainer.reports, cost), trainer.progress, bool(signals)
    )
