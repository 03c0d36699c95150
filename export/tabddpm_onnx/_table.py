"""The pipeline of an export, built from its JSON description."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ._columns import Column, as_series, dtype_from
from ._completion import Pipeline
from ._constraints import CONSTRAINTS, Constraint
from ._decoders import DECODERS, Decoder, limit
from ._generators import GENERATORS, Generator
from ._layout import Field, Flags, Floats, Layout, Positions
from .hookspecs import plugin_manager


def build(registry: dict[str, Any], entry: Mapping[str, Any]) -> Any:
    """The object that a `{"kind": ..., "parameters": ...}` entry stands for."""
    if entry["kind"] != "plugin":
        return registry[entry["kind"]](**entry["parameters"])
    built = plugin_manager().hook.tabddpm_decoder(description=entry["parameters"])
    if built is None:
        raise ImportError(f"it needs the plugin {entry['parameters']['plugin']!r}, which is not installed")
    return PluginConstraint(entry["name"], [], built) if registry is CONSTRAINTS else built


@dataclass(frozen=True)
class PluginConstraint(Constraint):
    plugin: Any

    def reverse(self, rows: pd.DataFrame) -> pd.DataFrame:
        rebuilt: pd.DataFrame = self.plugin.reverse(rows)
        return rebuilt

    def is_valid(self, rows: pd.DataFrame) -> Flags:
        return np.asarray(self.plugin.is_valid(rows), dtype=bool)


class ExportedTable(Pipeline):
    def __init__(self, description: Mapping[str, Any]) -> None:
        super().__init__(
            [Column(**column) for column in description["columns"]],
            Layout([Field(**field) for field in description["fields"]]),
            [build(CONSTRAINTS, entry) for entry in description["constraints"]],
            [build(CONSTRAINTS, entry) for entry in description["checks"]],
            description["rewritten"],
            description["native"],
        )
        self.entries = {entry["column"]: entry for entry in description["decoders"]}
        self.decoders: dict[str, Decoder] = {name: build(DECODERS, entry) for name, entry in self.entries.items()}
        self.generators: list[Generator] = [build(GENERATORS, entry) for entry in description["generators"]]
        self.random_nulls: dict[str, float] = description["random_nulls"]
        self.enforce_bounds: bool = description["enforce_bounds"]
        for column in self.columns.values():
            dtype_from(column.dtype)  # fail on opening, not on sampling, if it needs pyarrow

    def encode(self, name: str, values: pd.Series) -> Mapping[str, Any]:
        return self.decoders[name].encode(values) if name in self.decoders else {}

    def outputs(self, name: str) -> list[str]:
        return list(self.entries[name]["outputs"]) if name in self.entries else []

    def decode_arrays(self, processed: dict[str, Floats]) -> dict[str, NDArray[Any]]:
        columns = {}
        for name, decoder in self.decoders.items():
            values, limits = np.asarray(decoder.decode(processed)), self.entries[name]["limits"]
            columns[name] = limit(values, **limits) if limits else values
        return columns

    def decode(self, processed: dict[str, Floats], rows: Positions) -> pd.DataFrame:
        columns = {name: as_series(values) for name, values in self.decode_arrays(processed).items()}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), copy=False)

    def rebuild(self, frame: pd.DataFrame) -> pd.DataFrame:
        for constraint in reversed(self.constraints):
            frame = constraint.reverse(frame)
        return frame
