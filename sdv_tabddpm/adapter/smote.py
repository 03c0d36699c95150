"""The paper's baseline: rows between a real row and one of its neighbours."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sdv.errors import SynthesizerInputError

from tabddpm_onnx.core.arguments import as_count

from ..measures.neighbours import min_max_scaled, nearest
from ..storage.records import refuse_newer
from ..table.encoder import CategoryEncoder
from .base import Synthesizer
from .errors import as_input_error
from .transformers import routes_of

FORMAT_VERSION = 1  # of our part of a saved synthesizer
SNAPPED_VALUES = 32


class SMOTESynthesizer(Synthesizer):
    """Interpolation between real rows. It is a yardstick: its rows are near-copies, and it stores the real ones.

    Args:
        metadata, enforce_min_max_values, enforce_rounding, locales: As in SDV.
        target_column: Neighbours share its class, or for a number its side of the median.
        neighbors: How many nearest rows a row may move towards. Categories go by their vote.
        margin: The share of the way, from 0 to 1, that is ruled out at its two ends together.
        random_state: Seeds the sampling.
    """

    def __init__(
        self,
        metadata: Any,
        enforce_min_max_values: bool = True,
        enforce_rounding: bool = True,
        locales: Sequence[str] = ("en_US",),
        *,
        target_column: Hashable | None = None,
        neighbors: int = 5,
        margin: float = 0.0,
        random_state: int | None = None,
    ) -> None:
        super().__init__(metadata, enforce_min_max_values, enforce_rounding, locales)
        with as_input_error():
            self.neighbors = as_count("neighbors", neighbors, 1)
        if not 0 <= margin <= 1:
            raise SynthesizerInputError(f"`margin` must be from 0 to 1, not {margin!r}.")
        self.target_column = target_column
        self.margin = margin
        self.random_state = random_state
        self._model: dict[str, Any] = {}  # plain data and arrays
        self._format_version = FORMAT_VERSION

    def __setstate__(self, state: dict[str, Any]) -> None:
        refuse_newer(state["_format_version"], FORMAT_VERSION, "This synthesizer")
        self.__dict__ = state

    def _classes(self, rows: pd.DataFrame, categorical: list[str]) -> pd.Series:
        if self.target_column is None:
            return pd.Series(0, rows.index)
        if (target := str(self.target_column)) not in rows:
            raise SynthesizerInputError(f"`target_column` {target!r} is not a column that the synthesizer learns.")
        return rows[target] if target in categorical else rows[target] > rows[target].median()

    def _fit(self, processed: pd.DataFrame) -> None:
        firsts = {name: route.transformers[0] for route in routes_of(self._data_processor) for name in route.outputs}
        categorical = [
            name for name in firsts if isinstance(firsts[name], CategoryEncoder) or name.endswith(".is_null")
        ]
        rows = processed.reset_index(drop=True).astype(float)
        scaled = min_max_scaled(rows, rows, categorical)
        neighbours = np.empty((len(rows), self.neighbors), int)
        for _, members in scaled.groupby(self._classes(rows, categorical)):
            # As in SMOTE-NC, a category that differs counts as a typical number's standard deviation.
            deviation = members.drop(columns=categorical).std().median()
            count = min(self.neighbors + 1, len(members))
            found = nearest(members, members, categorical, deviation**2 if deviation > 0 else 1.0, count)[1]
            others = found[:, 1:] if count > 1 else found
            neighbours[members.index] = members.index.to_numpy()[others[:, np.arange(self.neighbors) % others.shape[1]]]
        columns = {name: values.to_numpy() for name, values in rows.items()}
        self._model = {"columns": columns, "categorical": categorical, "neighbours": neighbours}

    def _set_random_state(self, random_state: int) -> None:
        self._model["random"] = np.random.default_rng([random_state, self.random_state or 0]).bit_generator.state
        self._random_state_set = True

    def _sample(self, num_rows: int, conditions: dict[str, Any] | None = None) -> pd.DataFrame:
        if conditions:
            raise NotImplementedError("SDV meets conditions by rejection.")
        random = np.random.default_rng()
        random.bit_generator.state = self._model["random"]
        starts = random.integers(len(self._model["neighbours"]), size=num_rows)
        around = random.permuted(self._model["neighbours"][starts], axis=1)  # so the first is any, and wins ties
        way = random.uniform(self.margin / 2, 1 - self.margin / 2, num_rows)
        self._model["random"] = random.bit_generator.state
        drawn = {}
        for name, values in self._model["columns"].items():
            if name in self._model["categorical"]:
                votes = values[around]
                tallies = np.stack([(votes == vote[:, None]).sum(1) for vote in votes.T], axis=1)
                drawn[name] = votes[np.arange(num_rows), tallies.argmax(1)]
                continue
            drawn[name] = values[starts] + way * (values[around[:, 0]] - values[starts])
            if len(distinct := np.unique(values)) <= SNAPPED_VALUES and (distinct % 1 == 0).all():
                drawn[name] = distinct[np.searchsorted((distinct[1:] + distinct[:-1]) / 2, drawn[name])]
        return pd.DataFrame(drawn)


# Pickles then import the package, which imports SDV first.
SMOTESynthesizer.__module__ = "sdv_tabddpm"
