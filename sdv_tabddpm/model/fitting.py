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

from tabddpm_onnx.core.drawing.pipeline import is_context
from tabddpm_onnx.core.io.progress import redraw_seconds, stage

from ..diffusion.rows import Rows
from ..diffusion.settings import Settings
from ..hookspecs import plugin_manager
from ..table.context import Context
from ..table.encoding import Encoded, encode_table
from ..table.preparation import Processed
from .calibration import calibrated
from .course import Course, FitPlan
from .fitted_table import FittedTable
from .network import Network, choose_device
from .options import Options
from .signals import deferred_signals
from .taught_course import TaughtCourse, Terms

CHECKPOINT_SECONDS = 30
SECONDS_TO_ESTIMATE = 3  # the first steps are not typical
CALIBRATION_SHARE = 0.08  # of the training's cost


class Checkpoint(Protocol):
    def read(self) -> tuple[FitPlan, dict[str, Any]] | None:
        """The plan and the course's state, if any were written."""

    def write(self, plan: FitPlan, state: dict[str, Any]) -> None: ...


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


def _train(course: Course, save: Callable[[], None], signals: list[int], options: Options) -> None:
    afterwards = 0.0 if options.is_paper else CALIBRATION_SHARE
    save()  # so that a bad path fails at once
    started = saved_at = time.monotonic()
    with tqdm(
        total=1.0,
        desc=time_left(0, 0, 0, may_stop_early=False),
        bar_format="Fitting {percentage:3.0f}%|{bar}| {elapsed}, {desc}{postfix}",
        miniters=0,
        mininterval=redraw_seconds(),
        disable=not options.verbose,
    ) as bar:
        earlier, latest = course.first.position.seconds, dict[str, str]()
        for report in course.steps():
            if report:
                latest[course.phase] = f", epoch {report.epoch}, loss {report.loss:.4f}"
            bar.set_postfix_str(course.phase + latest.get(course.phase, ""), refresh=False)
            seconds = earlier + time.monotonic() - started
            bar.desc = time_left(
                seconds, course.progress, afterwards, may_stop_early=course.trainer.position.is_watching
            )
            bar.update(course.progress - bar.n)
            if (report and any(plugin_manager().hook.tabddpm_watch(report=report))) or signals:
                break
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                save()
                saved_at = time.monotonic()
        bar.desc = "trained" if course.progress >= 1 else "stopped"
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
    share: float = 1.0,
) -> Fit:
    """`spent` are the seconds of `max_fit_seconds` that have gone already. The checkpoint is left for the caller.

    `adjust` has the last word on the settings that follow from the options. Before the first step, `on_start` gets a
    function that copies the table as it stands. `share` is this table's, of a fit that has several.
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
    seconds = _training_seconds(options, time.perf_counter() - started)
    if options.has_teacher:
        steps = options.steps_for(len(rows), plan.settings.batch_size)
        chosen = steps, options.batch_size, options.learning_rate, bool(options.layers) or device.type == "cuda"
        course: Course = TaughtCourse(rows, plan, device, Terms(encoded.ordered, seconds, share, *chosen))
    else:
        course = Course(rows, plan, encoded.label, device, seconds)
    if state:
        course.resume(state)
    on_start(
        lambda: FittedTable(options, encoded.column_set, Network(copy.deepcopy(course.trainer.model), plan.layout))
    )

    def save() -> None:
        if checkpoint:
            checkpoint.write(course.plan, course.state())

    with deferred_signals() as signals:
        _train(course, save, signals, options)
        progress, network = course.progress, Network(course.finish(), plan.layout)
        if not options.is_paper and not signals:
            budget = CALIBRATION_SHARE * course.first.cost
            layout = calibrated(network, budget, device, plan.seed, course.trainer.rows, verbose=options.verbose)
            network = Network(network.diffusion, layout)
    cost = max(course.first.cost, course.trainer.cost)
    fitted = FittedTable(options, encoded.column_set, network, course.reports, cost, lesson=course.plan.lesson)
    return Fit(fitted, progress, bool(signals))
