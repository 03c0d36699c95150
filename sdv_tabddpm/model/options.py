"""What a user may choose about a fit, and the settings that follow for one table."""

from __future__ import annotations

import math
import numbers
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from tabddpm_onnx.core.arguments import as_count, option
from tabddpm_onnx.core.columns.layout import Layout

from ..diffusion.settings import PAPER, Settings
from ..diffusion.sizing import default_settings, shortest_stopped_fit

MINIMUMS = {"epochs": 1, "batch_size": 1, "train_steps": 1, "timesteps": 2, "random_state": 0, "min_count": 1}
DEFAULT_DELTA, DEFAULT_ROWS_PER_PERSON, MOST_ROWS_PER_PERSON = 1e-6, 1, 1000
PRIVACY_RANGES = {"epsilon": (0.001, 100), "delta": (1e-12, 0.01)}


@dataclass(frozen=True)
class Options:
    """The synthesizer's own keywords, which its docstring explains. None leaves the choice to the recipe."""

    epochs: int | None = None
    batch_size: int | None = None
    verbose: bool = False
    enable_gpu: bool = True
    recipe: Literal["default", "paper"] = "default"
    target_column: Hashable | None = None
    max_fit_seconds: float | None = None
    random_state: int | None = None
    min_count: int | None = None
    checkpoint_path: str | None = None
    layers: Sequence[int] | None = None
    learning_rate: float | None = None
    train_steps: int | None = None
    timesteps: int | None = None
    denoiser: str | None = None
    find_rules: bool = True
    epsilon: float | None = None
    delta: float | None = None
    person: Any = None  # kept only as the unit of a private fit, and then as text
    max_rows_per_person: int | None = None

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Options:
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})

    def __post_init__(self) -> None:
        chosen = {name: value for name, value in vars(self).items() if value is not None}
        for name in MINIMUMS.keys() & chosen:
            object.__setattr__(self, name, as_count(name, chosen[name], MINIMUMS[name]))
        for name in {"max_fit_seconds", "learning_rate"} & chosen.keys():
            if not (isinstance(chosen[name], numbers.Real) and 0 < float(chosen[name]) < math.inf):
                raise ValueError(f"`{name}` must be a positive number, not {chosen[name]!r}.")
        if self.layers is not None and not (isinstance(self.layers, list | tuple) and self.layers):
            raise ValueError(f"`layers` must be a list of widths, such as [256, 256], not {self.layers!r}.")
        for place, width in enumerate(self.layers or ()):
            as_count(f"layers[{place}]", width, 1)
        if not isinstance(self.find_rules, bool):
            raise ValueError(f"`find_rules` must be True or False, not {self.find_rules!r}.")
        if self.recipe not in ("default", "paper"):
            raise ValueError(f"`recipe` must be 'default' or 'paper', not {self.recipe!r}.")
        if self.epochs is not None and self.train_steps is not None:
            raise ValueError("`epochs` and `train_steps` both set the length of the fit. Give one of them.")
        if self.epsilon is not None:
            self._check_privacy()
        elif self.delta is not None:
            raise ValueError("`delta` belongs to a differentially private fit. Give `epsilon` too.")
        self._settle_person()

    def _settle_person(self) -> None:
        is_unit = self.epsilon is not None and self.person is not None and self.person is not False
        object.__setattr__(self, "person", str(self.person) if is_unit else None)
        name, rows = "max_rows_per_person", self.max_rows_per_person
        if is_unit:
            object.__setattr__(self, name, rows := as_count(name, DEFAULT_ROWS_PER_PERSON if rows is None else rows, 1))
            if rows > MOST_ROWS_PER_PERSON:
                raise ValueError(f"{option(name)} must be at most {MOST_ROWS_PER_PERSON:,}, not {rows:,}.")
        elif rows is not None:
            raise ValueError(
                f"{option(name)} belongs to a fit that is differentially private for each person. Give "
                f"{option('epsilon')} and {option('person')} too."
            )

    def _check_privacy(self) -> None:
        delta = DEFAULT_DELTA if self.delta is None else self.delta
        for name, value in ("epsilon", self.epsilon), ("delta", delta):
            low, high = PRIVACY_RANGES[name]
            if isinstance(value, bool) or not (isinstance(value, numbers.Real) and low <= float(value) <= high):
                raise ValueError(f"`{name}` must be a number from {low:g} to {high:g}, not {value!r}.")
            object.__setattr__(self, name, float(value))
        if self.checkpoint_path is not None:
            raise ValueError(
                "A fit with `epsilon` takes no checkpoint: it would draw new noise on resuming, and could not tell "
                "the same table without storing a hash of it."
            )

    @property
    def guarantee(self) -> dict[str, Any]:
        """What files state of a differentially private fit; empty for any other. Its unit is a row, or `person`."""
        stated = {name: getattr(self, name) for name in ("epsilon", "delta", "person", "max_rows_per_person")}
        return {name: value for name, value in stated.items() if value is not None}

    @property
    def is_paper(self) -> bool:
        return self.recipe == "paper"

    @property
    def label(self) -> str | None:
        """The column that the paper's model is always told."""
        return str(self.target_column) if self.is_paper and self.target_column is not None else None

    @property
    def has_teacher(self) -> bool:
        """Of its own. With `epsilon` the rows are a private teacher's already."""
        return not self.is_paper and self.epsilon is None

    def steps_for(self, rows: int, batch_size: int) -> int | None:
        """Of the network that is kept, if they are chosen."""
        return self.epochs * math.ceil(rows / batch_size) if self.epochs else self.train_steps

    def settings_for(self, rows: int, layout: Layout, *, on_gpu: bool) -> Settings:
        """Of the first network. A chosen length can shorten a teacher's fit, and never lengthen it."""
        recipe = PAPER if self.is_paper else default_settings(rows, layout.numbers, layout.level_counts, on_gpu=on_gpu)
        settings = replace(
            recipe,
            denoiser=recipe.denoiser if self.denoiser is None else str(self.denoiser),
            layers=tuple(map(int, self.layers or recipe.layers)),
            timesteps=self.timesteps or recipe.timesteps,
            learning_rate=float(self.learning_rate or recipe.learning_rate),
            batch_size=self.batch_size or recipe.batch_size,
        )
        if steps := self.steps_for(rows, settings.batch_size):
            if not self.has_teacher or steps <= shortest_stopped_fit(rows):
                return replace(settings, train_steps=steps, held_out_share=0.0)
            return replace(settings, train_steps=min(steps, settings.train_steps or steps))
        # Without held-out rows, nothing would stop the clock from memorising a tiny table.
        follows_clock = self.max_fit_seconds is not None and (self.is_paper or settings.held_out_share > 0)
        return replace(settings, train_steps=None) if follows_clock else settings
