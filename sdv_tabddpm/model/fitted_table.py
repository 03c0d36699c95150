"""One table, learned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tabddpm_onnx.core.columns.layout import CHANCE, Field, Floats, Known, Layout, Positions
from tabddpm_onnx.core.formats.records import COLUMN, write_layout

from ..diffusion.settings import DEFAULT
from ..diffusion.sizing import steps_to_reveal
from ..diffusion.training import TrainingReport
from ..table.preparation import ColumnSet
from .course import Lesson
from .network import Network, build_diffusion, choose_device
from .options import Options


@dataclass
class FittedTable:
    """It has a random stream, which each draw continues."""

    options: Options
    column_set: ColumnSet
    network: Network
    reports: list[TrainingReport] = field(default_factory=list)
    training_cost: int = 0  # every row of every step; work that follows the fit is budgeted as a share of it
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    lesson: Lesson | None = None  # None for a network that had no teacher

    @classmethod
    def of_nothing(cls, options: Options, column_set: ColumnSet, context: Sequence[Field] = ()) -> FittedTable:
        """For a table of keys and fakes alone, so that nothing else needs a special case."""
        layout = Layout(list(context))
        settings = replace(DEFAULT, layers=(2,), sampling_steps=steps_to_reveal(layout.level_counts))
        return cls(options, column_set, Network(build_diffusion(settings, layout, None, seed=0), layout))

    @property
    def saw_real_rows(self) -> bool:
        """The paper's network does, and so did those of formats 1 and 2."""
        return bool(self.reports) and self.lesson is None and self.options.epsilon is None

    @property
    def native(self) -> list[str] | None:
        """The columns that the network can be told; None for all."""
        if self.network.diffusion.settings.known_row_share:
            return None
        return [] if self.network.diffusion.shape.label is None else [str(self.options.target_column)]

    def set_random_state(self, seed: int) -> None:
        own = self.options.random_state
        self.random = np.random.default_rng([seed] if own is None else [seed, own])

    def draw(self, known: Known, rows: Positions | None = None, attempt: int = 0) -> dict[str, Floats]:
        """Processed columns for each row of `known`."""
        # From the stream's state, without moving it: tables stored in format version 1 keep their rows.
        chances = np.random.default_rng([self.random.bit_generator.state["state"]["state"]]).random(len(known))
        return self.network.draw(known, choose_device(self.options.enable_gpu), self.random) | {CHANCE: chances}

    def describe(self) -> dict[str, Any]:
        """What `DescribedPipeline` is built from. Whoever transformed or constrained columns must add those."""
        return {
            "columns": [COLUMN.write(column) for column in self.column_set.columns.values()],
            "layout": write_layout(self.network.layout),
            "decoders": [
                entry | {"column": name, "outputs": [name], "limits": None}
                for name, entry in self.column_set.decoders.items()
            ],
            "generators": [],
            "random_nulls": {},
            "constraints": [],
            "checks": [],
            "rewritten": self.column_set.rewritten,
            "native": self.native,
            "enforce_bounds": True,
        }
