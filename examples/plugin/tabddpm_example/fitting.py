"""The hooks of the synthesizer and the benchmark."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

from sdv_tabddpm import hookimpl

from .components import OneLayer, SquareRoot, SumAtMost

NAME = "tabddpm-example-plugin"


@hookimpl
def tabddpm_describe(component: Any) -> dict[str, Any] | None:
    if type(component) is SquareRoot:
        return {"plugin": NAME, "kind": "square_root", "source": component.get_output_columns()[0]}
    if type(component) is SumAtMost:
        return {"plugin": NAME, "kind": "sum_at_most", "columns": component.columns, "limit": component.limit}
    return None


@hookimpl
def tabddpm_denoiser(name: str, shape: Any) -> OneLayer | None:
    return OneLayer(shape) if name == "one-layer" else None


@hookimpl
def tabddpm_text_model(column: str) -> dict[str, Any] | None:
    return {"plugin": NAME, "kind": "tagged", "tag": "group"} if column == "ticket" else None


@hookimpl
def tabddpm_watch(report: Any) -> None:
    logging.getLogger(__name__).info("step %d: loss %.4f", report.step, report.loss)


@hookimpl
def tabddpm_rival(name: str) -> dict[str, Any] | None:
    return {"file": Path(__file__).with_name("shuffling.py")} if name == "shuffler" else None
