"""Check the constructor's arguments, and turn them into settings for one table."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sdv.errors import SynthesizerInputError

from tabddpm_onnx._layout import Layout

from .diffusion.settings import PAPER, Settings
from .diffusion.sizing import default_settings

RECIPES = ("default", "paper")
MINIMUMS = {"epochs": 1, "batch_size": 1, "train_steps": 1, "timesteps": 2, "random_state": 0, "min_count": 2}


def is_whole(value: Any, minimum: int) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= minimum


def check_options(options: Mapping[str, Any], column_names: list[str]) -> None:
    def require(name: str, holds: bool, expected: str) -> None:
        if options[name] is not None and not holds:
            raise SynthesizerInputError(f"`{name}` must be {expected}, not {options[name]!r}.")

    for name, minimum in MINIMUMS.items():
        require(name, is_whole(options[name], minimum), f"a whole number of at least {minimum}")
    for name in ("max_fit_seconds", "learning_rate"):
        value = options[name]
        require(name, isinstance(value, numbers.Real) and 0 < float(value) < math.inf, "a positive number")
    layers = options["layers"]
    are_widths = isinstance(layers, list | tuple) and len(layers) > 0 and all(is_whole(width, 1) for width in layers)
    require("layers", are_widths, "a list of widths, such as [256, 256]")
    require("target_column", str(options["target_column"]) in column_names, "a column of the metadata")
    if options["recipe"] not in RECIPES:
        raise SynthesizerInputError(f"`recipe` must be 'default' or 'paper', not {options['recipe']!r}.")
    if options["epochs"] is not None and options["train_steps"] is not None:
        raise SynthesizerInputError("`epochs` and `train_steps` both set the length of the fit. Give one of them.")


def choose_settings(options: Mapping[str, Any], rows: int, layout: Layout, *, on_gpu: bool) -> Settings:
    is_paper = options["recipe"] == "paper"
    settings = PAPER if is_paper else default_settings(rows, layout.numbers, layout.level_counts, on_gpu=on_gpu)
    casts: dict[str, Any] = {
        "denoiser": str,
        "layers": lambda widths: tuple(map(int, widths)),
        "timesteps": int,
        "learning_rate": float,
        "batch_size": int,
    }
    settings = replace(
        settings, **{name: cast(options[name]) for name, cast in casts.items() if options[name] is not None}
    )
    steps = options["train_steps"]
    if options["epochs"] is not None:
        steps = options["epochs"] * math.ceil(rows / settings.batch_size)
    if steps is not None:
        return replace(settings, train_steps=int(steps), held_out_share=0.0)
    # Without held-out rows, nothing would stop the clock from memorising a tiny table.
    follows_clock = options["max_fit_seconds"] is not None and (is_paper or settings.held_out_share > 0)
    return replace(settings, train_steps=None) if follows_clock else settings
