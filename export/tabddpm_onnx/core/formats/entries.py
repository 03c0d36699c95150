"""Decoders, constraints and generators are stored as entries: a kind, and its parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...hookspecs import from_plugin
from ..columns.constraints import CONSTRAINTS, Constraint
from ..columns.layout import Flags

Entry = dict[str, Any]


def build(registry: dict[str, Any], entry: Mapping[str, Any]) -> Any:
    """The object that a `{"kind": ..., "parameters": ...}` entry stands for."""
    if entry["kind"] != "plugin":
        return registry[entry["kind"]](**entry["parameters"])
    built = from_plugin(entry["parameters"])
    return PluginConstraint(entry["name"], [], built) if registry is CONSTRAINTS else built


@dataclass(frozen=True)
class PluginConstraint(Constraint):
    plugin: Any

    def reverse(self, rows: pd.DataFrame) -> pd.DataFrame:
        rebuilt: pd.DataFrame = self.plugin.reverse(rows)
        return rebuilt

    def is_valid(self, rows: pd.DataFrame) -> Flags:
        return np.asarray(self.plugin.is_valid(rows), dtype=bool)
