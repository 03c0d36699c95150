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

from tabddpm_onnx.core.columns.layout import UNKNOWN, Field, Floats, Layout
from tabddpm_onnx.core.formats.records import write_layout

from ..diffusion.model import Diffusion
from ..diffusion.rows import Rows
from ..diffusion.training import Trainer
from ..model.fitted_table import FittedTable
from ..model.network import build_diffusion, choose_device
from ..table.encoding import intervals_and_codes
from ..table.fields import FieldSource, fit_layout
from ..table.ranges import step_of
from .people import comparable_text

NOISE_LEVELS = (0.05, 0.1, 0.2, 0.35, 0.5)  # as shares of the timesteps
NOISES = 32  # at each level
MOST_EVIDENCE = 2.0  # in nats, from one value


def _as_rows(table: FittedTable, values: pd.DataFrame) -> Rows:
    """A category that the model lacks counts as the commonest."""
    fields = {str(name): column.to_numpy() for name, column in values.items()}
    low, high, codes = intervals_and_codes(table.network.layout, fields, len(values), as_paper=table.options.is_paper)
    for column in codes.T:
        column[column == UNKNOWN] = np.bincount(column[column != UNKNOWN], minlength=1).argmax()
    return Rows(torch.from_numpy(low), torch.from_numpy(high), torch.from_numpy(codes))


def has_other_shares(table: FittedTable, real: pd.DataFrame, fields: list[str]) -> bool:
    """Whether the levels of those fields are more or less common in these rows than in those that were learned."""
    model, layout = table.network.diffusion, table.network.layout
    if not layout.code_fields:
        return False
    recounted = copy.deepcopy(model)
    recounted.count_levels(_as_rows(table, real).codes)
    marks = [torch.full([field.states], float(field.column in fields)) for field in layout.code_fields]
    gaps = (recounted.log_frequencies.exp() - model.log_frequencies.exp()).abs()
    return bool((gaps[model.levels.flatten(marks) > 0] > 1e-5).any())


def _reference(table: FittedTable, known: pd.DataFrame, share: float, device: torch.device) -> Diffusion:
    """The same network, which sees each of the `known` rows as often as the model saw its own."""
    model = table.network.diffusion
    steps = math.ceil(table.reports[-1].step * share)
    settings = replace(model.settings, train_steps=steps, held_out_share=0.0)
    reference = build_diffusion(settings, table.network.layout, model.shape.label, seed=1)
    trainer = Trainer(reference, _as_rows(table, known), 1, device, None)
    while trainer.progress < 1:
        trainer.step()
    return reference


@torch.no_grad()
def _losses(model: Diffusion, rows: Rows, device: torch.device) -> Floats:
    """For each row and level of noise. Any model gets the same noise."""
    model, generator, columns = model.to(device).eval(), torch.Generator(device).manual_seed(0), []
    for level in NOISE_LEVELS:
        timestep = torch.full((len(rows), 1), math.ceil(level * model.settings.timesteps), device=device)
        draws = [model.loss(rows.to(device), generator, timestep=timestep) for _ in range(NOISES)]
        columns.append(torch.stack(draws).mean(0))
    return torch.stack(columns, dim=1).cpu().double().numpy()


def loss_clues(table: FittedTable, suspects: pd.DataFrame, known: pd.DataFrame, share: float) -> Floats:
    """How much better the model denoises each suspect than one does that was fitted on the `known` rows alone.

    Those are that `share` of the model's own rows.
    """
    device, rows = choose_device(table.options.enable_gpu), _as_rows(table, suspects)
    models = copy.deepcopy(table.network.diffusion), _reference(table, known, share, device)
    own, usual = (np.log(_losses(model, rows, device) + 1e-6) for model in models)
    return usual - own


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
