"""Between a processed frame and the network's numbers and codes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Positions = NDArray[np.int64]

CHANCE = "#chance"  # beside the processed columns of a draw: a uniform number for each row
UNKNOWN = -1
NOT_NULL = -2  # unknown, but not level 0, which is null in a field that can be null


@dataclass(frozen=True)
class Field:
    """One processed column. Its states are, in order: null, each of `levels`, and "on the curve".

    It takes a code if it has several states, and a number if it has a curve. The curve is the
    piecewise linear map from a standard normal `scores` to `quantiles`; a tied value is a flat piece.
    """

    column: str
    nullable: bool
    levels: list[float]
    scores: list[float]
    quantiles: list[float]
    null_column: str | None = None  # a 0/1 column in which the transformer expects its nulls
    one_hot_columns: list[str] | None = None  # the 0/1 columns whose position `column` holds
    drawn_scores: list[float] | None = None  # where `scores` lie among the numbers that the model draws
    identity: dict[str, Any] | None = None  # only in format version 1: which sum an earlier field equals

    @property
    def states(self) -> int:
        return self.nullable + len(self.levels) + bool(self.scores)

    @cached_property
    def curve(self) -> tuple[Floats, Floats]:
        return np.array(self.scores, dtype=float), np.array(self.quantiles, dtype=float)

    @cached_property
    def _drawn_scores(self) -> Floats:
        return np.array(self.drawn_scores or self.scores, dtype=float)

    @cached_property
    def _state_values(self) -> Floats:
        return np.array([np.nan] * self.nullable + self.levels + [np.nan] * bool(self.scores))

    def read(self, processed: Mapping[str, Any]) -> Floats:
        """This field's values in a processed frame, with NaN for null."""
        return read_values(processed, self.column, self.null_column, self.one_hot_columns)

    def codes_of(self, values: Floats) -> NDArray[np.int64]:
        """A value that is no level lies on the curve or, without one, takes the nearest level."""
        codes = np.full(len(values), self.states - 1)
        if self.levels:
            levels = np.array(self.levels)
            nearest = np.searchsorted(levels[:-1] + np.diff(levels) / 2, values)
            is_level = levels[nearest] == values if self.scores else True
            codes = np.where(is_level, self.nullable + nearest, codes)
        return np.where(np.isnan(values), 0 if self.nullable else UNKNOWN, codes)

    def interval_of(self, values: Floats) -> tuple[Floats, Floats]:
        """The lowest and highest score that decode to each value; NaN for one that is off the curve."""
        scores, quantiles = self.curve
        inside = np.clip(values, quantiles[0], quantiles[-1])
        first, last = np.searchsorted(quantiles, inside), np.searchsorted(quantiles, inside, "right") - 1
        between = np.interp(inside, quantiles, scores)
        is_knot, is_off = first <= last, self.codes_of(values) != self.states - 1
        low, high = (
            np.where(is_off, np.nan, np.where(is_knot, scores.take(end, mode="clip"), between)) for end in (first, last)
        )
        return low, high

    def values_of(self, numbers: NDArray[np.float32], codes: NDArray[np.int64]) -> Floats:
        if not self.scores:
            return self._state_values[codes]
        # In ascending order `interp` need not search, which saves more than the sorting costs.
        rows = np.flatnonzero(codes == self.states - 1)
        rows, values = rows[numbers[rows].argsort()], self._state_values[codes]
        values[rows] = np.interp(numbers[rows], self._drawn_scores, self.curve[1])
        return values

    def write(self, values: Floats) -> dict[str, Floats]:
        """The inverse of `read`."""
        if self.one_hot_columns:
            return {name: (values == index).astype(float) for index, name in enumerate(self.one_hot_columns)}
        if self.null_column:
            return {self.column: np.nan_to_num(values), self.null_column: np.isnan(values).astype(float)}
        return {self.column: values}


def read_values(
    processed: Mapping[str, Any], column: str, null_column: str | None, one_hot_columns: list[str] | None
) -> Floats:
    if one_hot_columns:
        return np.column_stack([processed[name] for name in one_hot_columns]).argmax(1).astype(float)
    values = np.asarray(processed[column], dtype=float)
    return np.where(np.asarray(processed[null_column]) > 0.5, np.nan, values) if null_column else values


@dataclass(frozen=True)
class Known:
    """What the network is told about each row."""

    numbers: NDArray[np.float32]  # (rows, numbers); NaN where unknown
    codes: NDArray[np.int64]  # (rows, codes); UNKNOWN or NOT_NULL where unknown

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Known:
        return Known(self.numbers[rows], self.codes[rows])

    @property
    def is_blank(self) -> bool:
        return bool((self.codes == UNKNOWN).all() and np.isnan(self.numbers).all())


class Layout:
    """Gives each field its slots. There is always one number and one code, so no tensor is empty."""

    def __init__(self, fields: list[Field], rules: Sequence[Any] = ()) -> None:
        self.fields, self.rules = fields, rules  # some of the fields hold the rules' residuals
        self.number_fields = [field for field in fields if field.scores]
        self.code_fields = [field for field in fields if field.states > 1]
        self.number_slots = {field.column: slot for slot, field in enumerate(self.number_fields)}
        self.code_slots = {field.column: slot for slot, field in enumerate(self.code_fields)}
        self.has_identities = any(field.identity for field in fields)
        self.numbers = max(1, len(self.number_fields))
        self.level_counts = tuple(field.states for field in self.code_fields) or (1,)

    def unknown(self, rows: int) -> Known:
        return Known(
            np.full((rows, self.numbers), np.nan, dtype=np.float32),
            np.full((rows, len(self.level_counts)), UNKNOWN, dtype=np.int64),
        )

    def tell(self, known: Known, rows: Positions, processed: Mapping[str, Any]) -> None:
        """Mark as known, in those rows, every field whose columns `processed` holds."""
        for field in self.fields_in(processed):
            values = field.read(processed)
            if field.column in self.code_slots:
                known.codes[rows, self.code_slots[field.column]] = field.codes_of(values)
            if field.column in self.number_slots:
                low, high = field.interval_of(values)
                # The end intervals reach far into the tails, where training saw few values.
                low, high = np.maximum(low, np.minimum(high, 0) - 1), np.minimum(high, np.maximum(low, 0) + 1)
                known.numbers[rows, self.number_slots[field.column]] = (low + high) / 2

    def forbid_nulls(self, known: Known, rows: Positions, columns: list[str]) -> None:
        for field in self.fields_in(dict.fromkeys(columns)):
            if field.nullable and field.states > 1:
                # With one other state, "not null" names it, and the network can be told.
                known.codes[rows, self.code_slots[field.column]] = 1 if field.states == 2 else NOT_NULL

    def fields_in(self, columns: Mapping[str, Any]) -> list[Field]:
        return [field for field in self.fields if (field.one_hot_columns or [field.column])[0] in columns]

    def decode(
        self, numbers: NDArray[np.float32], codes: NDArray[np.int64], known: Known | None = None
    ) -> dict[str, Floats]:
        """The processed columns. Given `known`, identities work from the known numbers, and leave them alone."""
        values: dict[str, Floats] = {}
        given: dict[str, Floats] = {}
        if known is not None and self.has_identities and not np.isnan(known.numbers).all():
            given = {
                field.column: np.interp(known.numbers[:, slot], *field.curve)
                for slot, field in enumerate(self.number_fields)
            }
        only_state = np.zeros(len(codes), dtype=np.int64)
        for field in self.fields:
            slot = self.code_slots.get(field.column)
            field_numbers = numbers[:, self.number_slots.get(field.column, 0)]
            values[field.column] = field.values_of(field_numbers, only_state if slot is None else codes[:, slot])
            if field.identity:
                _make_exact(values, values.pop(field.column), **field.identity)
            name = field.identity["target"] if field.identity else field.column
            if name in given:
                values[name] = np.where(np.isnan(given[name]), values[name], given[name])
        parts = (field.write(values[field.column]) for field in self.fields if not field.identity)
        return {name: column for part in parts for name, column in part.items()}


def _make_exact(
    values: dict[str, Floats], choice: Floats, target: str, sums: list[list[str]], digits: dict[str, int | None]
) -> None:
    """Where `choice` is n, make `target` the sum of the columns `sums[n - 1]`."""
    for number, terms in enumerate(sums, 1):
        # The terms are rounded later on, and the sum must still hold then.
        total = np.sum(
            [values[name] if digits[name] is None else values[name].round(digits[name] or 0) for name in terms], axis=0
        )
        values[target] = np.where((choice == number) & ~np.isnan(total + values[target]), total, values[target])
