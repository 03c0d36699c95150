"""What a fitted model's weights and listed contents say of each row. Rows come as the values of its fields."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtr

from tabddpm_onnx.core.columns.layout import UNKNOWN, Field, Floats, Layout, Positions
from tabddpm_onnx.core.drawing.pipeline import is_context
from tabddpm_onnx.core.formats.records import write_layout

from ..diffusion.model import Diffusion
from ..diffusion.rows import Rows
from ..model.course import Course, FitPlan
from ..model.fitted_table import FittedTable
from ..model.network import Network, choose_device, known_context
from ..model.taught_course import TaughtCourse, Terms
from ..schema.entities import NOBODY
from ..table.encoding import intervals_and_codes
from ..table.fields import FieldSource, fit_layout
from ..table.ranges import step_of
from .crowding import crowding, many
from .people import comparable_text

NOISE_LEVELS = (0.05, 0.1, 0.2, 0.35, 0.5)  # as shares of the timesteps
NOISES, FEWEST_NOISES = 32, 4  # at each level
ROWS_AT_ALL_NOISES = 6_000  # more are the rows of families, whose noise evens out when they are pooled
MOST_EVIDENCE = 2.0  # in nats, from one value
TEACHERS_ERROR, DEVIATIONS = 0.2, 4  # in the share of a level; a half-trained teacher's is off by up to 0.12


def as_rows(table: FittedTable, values: pd.DataFrame) -> Rows:
    """A category that the model lacks counts as the commonest."""
    fields = {str(name): column.to_numpy() for name, column in values.items()}
    low, high, codes = intervals_and_codes(table.network.layout, fields, len(values), as_paper=table.options.is_paper)
    for column in codes.T:
        column[column == UNKNOWN] = np.bincount(column[column != UNKNOWN], minlength=1).argmax()
    layout = table.network.layout
    told = [sum(map(is_context, slots)) for slots in (layout.number_slots, layout.code_slots)]
    return Rows(torch.from_numpy(low), torch.from_numpy(high), torch.from_numpy(codes), told[0], told[1])


def has_other_shares(table: FittedTable, real: pd.DataFrame, fields: list[str]) -> bool:
    """Whether the levels of those fields are more or less common in these rows than in those that were learned."""
    model, layout = table.network.diffusion, table.network.layout
    if not layout.code_fields:
        return False
    recounted = copy.deepcopy(model)
    recounted.count_levels(as_rows(table, real).codes)
    marks = [torch.full([field.states], float(field.column in fields)) for field in layout.code_fields]
    shares, stored = recounted.log_frequencies.exp(), model.log_frequencies.exp()
    slack = torch.full_like(shares, 1e-5)
    if table.lesson:  # a student has counted the rows of a teacher
        slack = TEACHERS_ERROR + DEVIATIONS * (shares * (1 - shares) * (1 / len(real) + 1 / table.lesson.rows)).sqrt()
    return bool(((shares - stored).abs() > slack)[model.levels.flatten(marks) > 0].any())


def _reference(table: FittedTable, known: Rows, share: float, device: torch.device) -> Diffusion:
    """The same course, whose first network sees each of the `known` rows as often as the model's saw its own."""
    model, layout, lesson = table.network.diffusion, table.network.layout, table.lesson
    first = lesson.teacher_settings if lesson else replace(model.settings, train_steps=table.reports[-1].step)
    first = replace(first, train_steps=max(1, math.ceil((first.train_steps or 0) * share)), held_out_share=0.0)
    if lesson:
        lesson = replace(lesson, settings=replace(lesson.settings, train_steps=table.reports[-1].step))
        course: Course = TaughtCourse(known, FitPlan(layout, first, 1, lesson), device, Terms(lesson.ordered))
    else:
        course = Course(known, FitPlan(layout, first, 1), model.shape.label, device, None)
    list(course.steps())
    return course.finish()


def reference_of(table: FittedTable, known: pd.DataFrame, owners: Positions, share: float) -> FittedTable:
    """The table as the `known` rows alone would have taught it. Those are that `share` of its own rows."""
    rows, layout = as_rows(table, known), table.network.layout
    if any(is_context(field.column) for field in layout.fields):
        families = pd.factorize(np.where(owners == NOBODY, -1 - np.arange(len(owners)), owners))[0]
        rows = replace(rows, families=torch.from_numpy(families))
    model = _reference(table, rows, share, choose_device(table.options.enable_gpu))
    return replace(table, options=replace(table.options, verbose=False), network=Network(model, layout))


@torch.no_grad()
def _losses(model: Diffusion, rows: Rows, device: torch.device) -> Floats:
    """For each row and level of noise. Any model gets the same noise."""
    model, generator, columns = copy.deepcopy(model).to(device), torch.Generator(device).manual_seed(0), []
    noises = min(NOISES, max(FEWEST_NOISES, NOISES * ROWS_AT_ALL_NOISES // len(rows)))
    for level in NOISE_LEVELS:
        timestep = torch.full((len(rows), 1), math.ceil(level * model.settings.timesteps), device=device)
        draws = [model.loss(rows.to(device), generator, timestep=timestep) for _ in range(noises)]
        columns.append(torch.stack(draws).mean(0))
    return torch.stack(columns, dim=1).cpu().double().numpy()


def loss_clues(table: FittedTable, reference: FittedTable, suspects: Rows) -> Floats:
    """How much better the model denoises each suspect than the `reference` does."""
    device = choose_device(table.options.enable_gpu)
    own, usual = (np.log(_losses(each.network.diffusion, suspects, device) + 1e-6) for each in (table, reference))
    return usual - own


def _drawn(table: FittedTable, told: Rows) -> pd.DataFrame:
    """A row in each of those contexts."""
    layout, device = table.network.layout, choose_device(table.options.enable_gpu)
    raw = table.network.draw_raw(known_context(layout, told), device, np.random.default_rng(0), is_rough=True)
    processed = layout.decode(*raw)
    return pd.DataFrame({field.column: field.read(processed) for field in layout.fields_in(processed)})


def crowding_clues(table: FittedTable, reference: FittedTable, suspects: pd.DataFrame, real_rows: int) -> Floats:
    """Drawing costs no more than the fit did. A table with parents is drawn in the suspects' own contexts."""
    turns = np.arange(many(real_rows, table.training_cost / table.network.cost_of_a_row)) % len(suspects)
    told, suspects = as_rows(table, suspects).take(torch.from_numpy(turns)), suspects.dropna(axis=1, how="all")
    contexts = suspects[[name for name in map(str, suspects) if is_context(name)]].iloc[turns].reset_index(drop=True)
    own, usual = (_drawn(each, told).assign(**contexts)[list(suspects)] for each in (table, reference))
    labels = [field.column for field in table.network.layout.fields if field.column in suspects and not field.scores]
    return crowding(suspects, own, usual, labels)


def _leaves(data: Any) -> Iterator[Any]:
    if isinstance(data, dict | list | tuple):
        for each in data.values() if isinstance(data, dict) else data:
            yield from _leaves(each)
    else:
        yield data


def listed_numbers(layout: Layout, origins: dict[str, str], suspects: pd.DataFrame) -> Floats:
    """How many of each row's numbers and dates stand in their fields or rules. `origins` names each field's column."""
    stored, counts = write_layout(layout), np.zeros(len(suspects))
    for field in layout.fields:
        if field.column in origins:
            rules = [rule for rule in stored["rules"] if origins[field.column] in rule["columns"]]
            in_rules = np.array([each for each in _leaves(rules) if isinstance(each, int | float)], float)
            # Rules count a date in seconds.
            counts += suspects[field.column].isin([*field.levels, *field.quantiles, *in_rules, *in_rules * 1e9])
    return np.asarray(counts, dtype=float)


def listed_labels(description: Any, suspects: pd.DataFrame, known: pd.DataFrame) -> Floats:
    """How many of each row's texts stand anywhere in it, although none of the `known` rows has them."""
    texts = suspects.select_dtypes(object)
    is_listed = texts.isin(set(comparable_text(pd.Series(list(_leaves(description)), dtype=object))))
    return identifying_categories(list(texts.columns), texts.where(is_listed), known)


def _share_near(field: Field, values: Floats, reach: Floats) -> Floats:
    scores, quantiles = field.curve
    return np.subtract(*(np.interp(values + sign * reach, quantiles, ndtr(scores), 0, 1) for sign in (1, -1)))


def curve_evidence(table: FittedTable, numbers: list[str], suspects: pd.DataFrame, known: pd.DataFrame) -> Floats:
    """How much likelier the model's curves make each row's numbers than curves of the `known` rows alone do."""
    own = {field.column: field for field in table.network.layout.number_fields if field.column in numbers}
    sources = [FieldSource(name, name, is_discrete=False) for name in own]
    evidence = np.zeros(len(suspects))
    for usual in fit_layout(
        {name: known[name] for name in own}, sources, as_paper=table.options.is_paper
    ).number_fields:
        field, values = own[usual.column], suspects[usual.column].to_numpy()
        distinct = np.unique(known[field.column].dropna())
        reach = np.full(len(values), max(step_of(distinct), np.diff(distinct).min(initial=np.ptp(distinct))) / 2)
        ratios = np.divide(*(_share_near(each, values, reach) + 1e-12 for each in (field, usual)))
        is_on_curves = ~np.isnan(values) & ~np.isin(values, [*field.levels, *usual.levels])
        evidence += np.where(is_on_curves, np.log(ratios).clip(-MOST_EVIDENCE, MOST_EVIDENCE), 0)
    return evidence


def identifying_categories(categories: list[str], suspects: pd.DataFrame, known: pd.DataFrame) -> Floats:
    """How many of each row's categories the model lists, although none of the `known` rows has them."""
    counts = (suspects[name].notna() & ~suspects[name].isin(known[name]) for name in categories)
    return np.asarray(sum(counts, np.zeros(len(suspects))), dtype=float)
