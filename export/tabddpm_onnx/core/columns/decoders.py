"""Between one plain column and its processed columns: what RDT's transformers do, as data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from .column import object_array, positions_in
from .layout import read_values

ProcessedColumns = Mapping[str, Any]


class Decoder(Protocol):
    def decode(self, processed: ProcessedColumns) -> Any:
        """The column's values, from float arrays named as the transformer's output columns."""

    def encode(self, values: pd.Series) -> ProcessedColumns:
        """The transformer's output columns for these values; called for conditions only."""


def limit(values: Any, bounds: list[float] | None, digits: int | None) -> Any:
    """Clip, then round."""
    if bounds is not None:
        values = np.minimum(np.maximum(values, bounds[0]), bounds[1])  # np.clip is slow to start
    return values if digits is None else values.round(digits)


def nanoseconds(instants: Any) -> Any:
    instants = np.asarray(instants, dtype="datetime64[ns]")
    return np.where(np.isnat(instants), np.nan, instants.astype("int64").astype(float))


def instants_from(nanos: Any) -> Any:
    whole = np.round(np.nan_to_num(nanos)).astype("int64")
    return np.where(np.isnan(nanos), np.datetime64("NaT", "ns"), whole.view("datetime64[ns]"))


@dataclass(frozen=True)
class Number:
    source: str
    null_column: str | None = None
    bounds: list[float] | None = None
    digits: int | None = None

    def decode(self, processed: ProcessedColumns) -> Any:
        return limit(read_values(processed, self.source, self.null_column, None), self.bounds, self.digits)

    def encode(self, values: Any) -> ProcessedColumns:
        numbers = np.asarray(values, dtype=float)
        return {self.source: numbers} | ({self.null_column: np.isnan(numbers)} if self.null_column else {})


@dataclass(frozen=True)
class Timestamp(Number):
    def decode(self, processed: ProcessedColumns) -> Any:
        return instants_from(super().decode(processed))

    def encode(self, values: Any) -> ProcessedColumns:
        return super().encode(nanoseconds(values))


@dataclass(frozen=True)
class Categories:
    """Category `i` owns the values up to `edges[i]`; without edges, the value `i`."""

    source: str
    categories: list[Any]
    edges: list[float] | None = None
    null_column: str | None = None
    one_hot_columns: list[str] | None = None

    @cached_property
    def _objects(self) -> Any:
        return object_array([*self.categories, None])

    def decode(self, processed: ProcessedColumns) -> Any:
        values = read_values(processed, self.source, self.null_column, self.one_hot_columns)
        nearest = np.round(values) if self.edges is None else np.searchsorted(self.edges, values)
        positions = np.where(np.isnan(values), -1, limit(nearest, [0, len(self.categories) - 1], None))
        return self._objects[positions.astype(np.intp)]

    def encode(self, values: pd.Series) -> ProcessedColumns:
        positions = positions_in(self.categories, values)
        if self.one_hot_columns:
            return {name: positions == index for index, name in enumerate(self.one_hot_columns)}
        points = np.arange(len(self.categories), dtype=float)
        if self.edges is not None:
            points = np.array(self.edges) - np.diff(self.edges, prepend=0) / 2
        return Number(self.source, self.null_column).encode(np.append(points, np.nan)[positions])


DECODERS: dict[str, Any] = {"number": Number, "timestamp": Timestamp, "categories": Categories}
