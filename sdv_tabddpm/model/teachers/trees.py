"""The teacher of trees. It draws a row's fields one after another, each given those before it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from tabddpm_onnx.core.columns.layout import Field, Flags, Floats, Layout, Positions
from tabddpm_onnx.core.drawing.pipeline import is_context

from ...diffusion.rows import Rows
from ...diffusion.sizing import USUAL_COST
from ...table.curves import scores_of
from .conditionals import Conditional, Examples, Number, commonest_of, label_given, on_one_thread, one_hot

ANCHORS = np.linspace(-1.5, 1.5, 7)  # the normal scores at which drawn scores are matched to real ones
FEWEST_RANKED = 4  # levels of a number
NULL, LEVEL, CURVE = range(3)


@dataclass(frozen=True)
class _Label:
    conditional: Conditional
    commonest: Floats

    def draw(self, features: Any, random: np.random.Generator) -> Floats:
        return self.conditional.draw(features, random)


@dataclass(frozen=True)
class _Score:
    """A row has one only where its field's state is `gate`."""

    conditional: Conditional
    gate: int
    shifts: Floats | None  # of the real scores from the anchors. A mean plus a residual has too long tails

    def draw(self, features: Any, random: np.random.Generator) -> Floats:
        drawn = self.conditional.draw(features, random)
        if self.shifts is None:
            return drawn
        normal = ndtri((rankdata(drawn, "ordinal") - 0.5) / len(drawn))
        return np.asarray(normal + np.interp(normal, ANCHORS, self.shifts))


class _FieldModel:
    """A field is its state, and a score for its place on the curve. Many levels of a number get a score too."""

    def __init__(self, field: Field, codes: Positions, *, is_ordered: bool) -> None:
        self.field, self.variables = field, dict[str, _Label | _Score]()
        self.is_ranked = is_ordered and len(field.levels) >= FEWEST_RANKED
        first, count = int(field.nullable), len(field.levels)
        counts = np.bincount(codes, minlength=field.states)[first : first + count]
        self.shares = np.append(0, counts.cumsum()) / max(1, counts.sum())

    def parts(self, codes: Positions, scores: Floats | None, random: np.random.Generator) -> dict[str, Floats]:
        field, parts = self.field, {"state": codes.astype(float)}
        if self.is_ranked:
            place = codes - field.nullable
            state = np.select([place < 0, place < len(field.levels)], [NULL, LEVEL], CURVE)
            share = np.interp(place + random.random(len(codes)), np.arange(len(self.shares)), self.shares)
            parts = {"state": state.astype(float), "level": np.where(state == LEVEL, scores_of(share), np.nan)}
        if scores is not None:
            parts["curve"] = scores
            if field.states == 1:  # a context's number may be absent, with no state for that
                parts["state"] = np.isnan(scores) * 1.0
        return parts

    def _level_at(self, scores: Any) -> Positions:
        return np.searchsorted(self.shares[1:-1], ndtr(scores))

    def codes(self, parts: dict[str, Floats]) -> Floats:
        if not self.is_ranked:
            return parts["state"]
        levels = self._level_at(parts.get("level", 0)) + self.field.nullable
        return np.select([parts["state"] == NULL, parts["state"] == LEVEL], [0, levels], self.field.states - 1)

    def interval(self, scores: Floats) -> tuple[Floats, Floats]:
        """The scores that give the same value."""
        ends = self.field.interval_of(np.interp(scores, *self.field.curve))
        low, high = (np.where(np.isnan(end), scores, end) for end in ends)
        return low, high

    def features(self, name: str, values: Floats) -> Any:
        """For later fields. Where a score lies within a tie is luck, so they see the tie's middle."""
        if isinstance(label := self.variables[name], _Label):
            return one_hot(values, label.commonest[1:] if len(label.commonest) == 2 else label.commonest)
        place = self._level_at(values)
        ends = (self.shares[place], self.shares[place + 1]) if name == "level" else map(ndtr, self.interval(values))
        return np.where(np.isnan(values), 0, scores_of(np.add(*ends) / 2))[:, None].astype(np.float32)


class TreeTeacher:
    """`ordered` are the fields whose levels are numbers. A context is drawn first, and only roughly."""

    cost_of_a_row = USUAL_COST  # in rows of a network's training

    def __init__(self, rows: Rows, layout: Layout, ordered: Collection[str] = ()) -> None:
        self.rows, self.layout, self.ordered = rows, layout, ordered
        self.models: list[_FieldModel] = []

    @staticmethod
    @on_one_thread
    def _variable(name: str, examples: Examples, state: float, *, is_rough: bool) -> _Label | _Score:
        if name == "state":
            return _Label(label_given(examples, is_rough=is_rough), commonest_of(examples.values))
        shifts = None if is_rough else np.quantile(examples.values, ndtr(ANCHORS)) - ANCHORS
        return _Score(Number(examples, is_rough=is_rough), int(state), shifts)

    def learn(self, fields: Sequence[Field]) -> Iterator[float]:
        """One field after another, with the share that is done."""
        rows, layout, random = self.rows, self.layout, np.random.default_rng(0)
        families = random.permutation(len(rows)) if rows.families is None else rows.families.numpy()
        scores, features = (
            rows.scores(torch.Generator().manual_seed(0)).double().numpy(),
            np.ones((len(rows), 1), np.float32),
        )
        for field in sorted(fields, key=lambda field: not is_context(field.column)):
            code, number = layout.code_slots.get(field.column), layout.number_slots.get(field.column)
            codes = np.zeros(len(rows), np.int64) if code is None else rows.codes[:, code].long().numpy()
            self.models.append(model := _FieldModel(field, codes, is_ordered=field.column in self.ordered))
            parts = model.parts(codes, None if number is None else scores[:, number], random)
            for name, values in parts.items():
                if (has := ~np.isnan(values)).any():
                    examples = Examples(features[has], values[has], families[has])
                    model.variables[name] = self._variable(
                        name, examples, parts["state"][has][0], is_rough=is_context(field.column)
                    )
                    features = np.hstack([features, model.features(name, values)])
            yield len(self.models) / len(fields)

    @on_one_thread
    def draw(self, count: int, random: np.random.Generator) -> Rows:
        """Other fields are left absent."""
        layout, features = self.layout, np.ones((count, 1), np.float32)
        low, high = np.full((2, count, layout.numbers), np.nan, np.float32)
        codes = np.zeros((count, len(layout.level_counts)), np.int32)
        for model in self.models:
            parts, column = dict[str, Floats](), model.field.column
            for name, variable in model.variables.items():
                has: Flags = parts["state"] == variable.gate if isinstance(variable, _Score) else np.full(count, True)
                parts[name] = values = np.full(count, np.nan)
                if has.any():
                    values[has] = variable.draw(features[has], random)
                features = np.hstack([features, model.features(name, values)])
            if column in layout.code_slots:
                codes[:, layout.code_slots[column]] = model.codes(parts)
            if "curve" in parts:
                low[:, layout.number_slots[column]], high[:, layout.number_slots[column]] = model.interval(
                    parts["curve"]
                )
        return Rows(
            torch.from_numpy(low),
            torch.from_numpy(high),
            torch.from_numpy(codes),
            self.rows.context_numbers,
            self.rows.context_codes,
        )
