"""Related tables, learned: a network for each table, and one for the choice of its further parents."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd

from tabddpm_onnx.core.columns.layout import Layout
from tabddpm_onnx.core.drawing.pipeline import is_of_family, null_flag
from tabddpm_onnx.core.families.choosing import trait, traits
from tabddpm_onnx.core.families.database import NO_PARENT
from tabddpm_onnx.core.families.kept import write_kept
from tabddpm_onnx.core.families.plan import Plan, TablePlan
from tabddpm_onnx.core.formats.records import Data
from tabddpm_onnx.core.io.progress import say

from ..diffusion.settings import Settings
from ..related.planning import Planner
from ..table.columns import Declared
from ..table.context import Context
from ..table.preparation import Processed, prepare
from .fitted_table import FittedTable
from .fitting import Checkpoint, Fit, fit_table
from .options import Options

TRAINING_ROWS = 3_000_000  # over all steps of all networks, unless they stop sooner
LEAST_SHARE = 400  # steps, however many networks share those
FEWEST_STEPS, ROWS_PER_STEP, SMALL_TABLE = 65, 12, 5_000
BATCH = 512
CHOICE_WEIGHT, CHOICE_WIDTH = 0.4, 128  # beside its table's network

Checkpoints = Callable[[str, pd.DataFrame, Options], Checkpoint]  # for a network's name, its rows and its options


@dataclass
class FittedFamilies:
    plan: Plan
    tables: dict[str, FittedTable] = field(default_factory=dict)
    choosers: dict[str, FittedTable] = field(default_factory=dict)
    kept: dict[str, Data] = field(default_factory=dict)

    @property
    def networks(self) -> dict[tuple[str, str], FittedTable]:
        """By their table, and what they draw of it."""
        jobs = {"rows": self.tables, "wishes": self.choosers}
        return {(name, job): table for job, tables in jobs.items() for name, table in tables.items()}


class Interrupted(KeyboardInterrupt):
    pass


def _beside(table: Processed, more: Processed | None) -> Processed:
    if more is None:
        return table
    added = more.column_set
    column_set = replace(
        table.column_set,
        columns=table.column_set.columns | added.columns,
        decoders=table.column_set.decoders | added.decoders,
    )
    plain = table.plain or (lambda: table.frame)
    frame = pd.concat([table.frame.reset_index(drop=True), more.frame], axis=1)
    return replace(table, column_set=column_set, frame=frame, plain=lambda: pd.concat([plain(), more.frame], axis=1))


def _choices(planner: Planner, table: TablePlan, context: Context, layout: Layout) -> Processed | None:
    """The traits of each row's further parents, as a table of its own."""
    parents = planner.database.tables[table.name].parents
    inherited = planner.database.inherit(table.name, {link.column: parents[link.column] for link in table.others})
    columns = {name: values for link in table.others for name, values in traits(table, link, layout, inherited).items()}
    numbers = {trait(field.column) for field in layout.number_fields}
    for key in (link.column for link in table.others):
        if (is_null := parents[key] == NO_PARENT).any():
            columns[trait(null_flag(key))] = is_null * 1.0
    if not columns:
        return None
    declared = {name: Declared("number" if name in numbers else "category") for name in columns}
    earlier = {name: values for name, values in context.values.items() if name not in inherited}
    choices = prepare(pd.DataFrame(columns), declared, planner.crowds[table.name]).without_transformers()
    return replace(choices, context=replace(context, values=earlier, order=None))


def _longest_fit(table: Processed) -> int:
    """In steps. A small table gets fewer than it would alone: what each table recalls of a family adds up."""
    rows = len(table.frame)
    families = table.context.families.max() + 1 if table.context else rows
    return int(FEWEST_STEPS + math.sqrt(rows * families) / ROWS_PER_STEP * max(1, rows / SMALL_TABLE))


def _economical(settings: Settings, options: Options, rows: float, longest: int, width: int | None) -> Settings:
    """Within a share of the schema's training, wherever the user has left the choice open."""
    batch = options.batch_size or min(BATCH, settings.batch_size)
    settings = replace(settings, batch_size=batch)
    if width and not options.layers:
        settings = replace(settings, layers=(width,) * len(settings.layers))
    if (options.epochs or options.train_steps) and not options.has_teacher:
        return settings
    if settings.train_steps:  # or else it follows the clock
        longest = min(longest, settings.train_steps, max(LEAST_SHARE, int(rows / batch)))
    return replace(settings, train_steps=longest)


class _Budget:
    """Shares out the training by weight. What one network leaves unused goes to the later ones."""

    def __init__(self, weight: float, seconds: float | None) -> None:
        self.whole, self.weight, self.rows = weight or 1.0, weight, float(TRAINING_ROWS)
        self.deadline = None if seconds is None else time.perf_counter() + seconds

    def fit(
        self, table: Processed, options: Options, checkpoint: Checkpoint | None, weight: float, width: int | None
    ) -> Fit:
        share, self.weight = weight / max(weight, self.weight), self.weight - weight
        if self.deadline is not None and options.max_fit_seconds is None:
            options = replace(options, max_fit_seconds=max(1e-3, share * (self.deadline - time.perf_counter())))
        adjust = partial(_economical, options=options, rows=share * self.rows, longest=_longest_fit(table), width=width)
        fit = fit_table(table, options, checkpoint, adjust=adjust, share=weight / self.whole)
        self.rows -= min(share * self.rows, fit.table.training_cost)
        if fit.is_interrupted:
            raise Interrupted
        return fit


def _everything(table: Processed) -> pd.DataFrame:
    context = pd.DataFrame(table.context.values if table.context else {})
    return pd.concat([table.frame.reset_index(drop=True), context], axis=1)


def fit_families(
    planner: Planner,
    tables: Mapping[str, Processed],
    options: Mapping[str, Options],
    seconds: float | None = None,
    checkpoints: Checkpoints | None = None,
) -> FittedFamilies:
    """`tables` are all but the reference tables. `seconds` are for those whose options name none."""
    fitted = FittedFamilies(planner.plan)
    weights = {name: math.sqrt(len(table.frame) * (1 + table.frame.shape[1])) for name, table in tables.items()}
    budget = _Budget(
        sum(weights[name] * (1 + CHOICE_WEIGHT * bool(planner.plan[name].others)) for name in tables), seconds
    )

    def learn(name: str, table: Processed, options: Options, weight: float, width: int | None = None) -> FittedTable:
        if options.verbose:
            say(f"Learning {name}")
        checkpoint = checkpoints and checkpoints(name, _everything(table), options)
        return budget.fit(table, options, checkpoint, weight, width).table

    for name, table in planner.plan.items():
        if table.is_kept:
            columns = {each: column for each, column in planner.columns[name].items() if not is_of_family(each)}
            fitted.kept[name] = write_kept(table, planner.database.tables[name], columns)
            continue
        context = planner.context(name)
        own = replace(_beside(tables[name], planner.of_family(name)), context=context)
        fitted.tables[name] = learn(f"table {name!r}", own, options[name], weights[name])
        if context and (choices := _choices(planner, table, context, fitted.tables[name].network.layout)):
            plainly, weight = replace(options[name], find_rules=False), CHOICE_WEIGHT * weights[name]
            fitted.choosers[name] = learn(f"the parents of {name!r}", choices, plainly, weight, CHOICE_WIDTH)
    return fitted
