"""Fit, time and score methods on tables. Each stage of a cell is kept in FOLDER/TABLE/METHOD.*, and never redone."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
from sdv.utils import load_synthesizer

from tabddpm_onnx import Sampler
from tabddpm_onnx.core.files import replacing

from ..measures import fidelity
from . import closeness, methods
from .coding import Coding, fingerprint
from .efficiency import Task
from .metrics import held_out
from .report import utility

FORMAT_VERSION = 1  # of a cell's JSON
EXPORTS = {"export": "fidelity", "speed-export": "speed"}


@dataclass(frozen=True)
class Table:
    name: str
    metadata: Any
    target: str | None
    real: pd.DataFrame  # what a method is fitted on
    test: pd.DataFrame
    is_validation: pd.Series  # the rows of `real` that the paper's protocol keeps for early stopping

    @cached_property
    def coding(self) -> Coding:
        return Coding(self.real, self.metadata)

    @cached_property
    def unseen(self) -> pd.DataFrame:
        return held_out(self.coding, self.test)

    @cached_property
    def task(self) -> Task | None:
        return None if self.target is None else Task(self.coding, self.target, self.unseen)


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


class Results:
    """One table's cells."""

    def __init__(self, table: Table, folder: Path, paper_seconds: float) -> None:
        self.table, self.folder, self.paper_seconds = table, folder / table.name, paper_seconds
        self.job = {
            "format_version": FORMAT_VERSION,
            "rows": fingerprint(table.coding, table.test),
            "target": table.target,
        }
        self.task = table.task

    def _stage(self, method: str, key: str, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The cell's figures, after doing `work` unless they already hold `key`."""
        path = self.folder / f"{method}.json"
        job = self.job | ({"paper_seconds": self.paper_seconds} if method == "paper" else {})
        try:
            cell: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {"job": job}
        except ValueError as error:
            raise ValueError(f"{path} is damaged. Delete it to run that cell again.") from error
        if cell.get("job") != job:
            raise ValueError(f"{path} was made from other rows or options. Delete it, or choose another folder.")
        if key not in cell:
            self.folder.mkdir(parents=True, exist_ok=True)
            cell |= work()
            with replacing(path) as scratch:
                scratch.write_text(json.dumps(cell, indent=2), "utf-8")
        return cell

    def _fit(self, method: str) -> dict[str, Any]:
        if method in EXPORTS:
            fit = self._stage("default", "fit_seconds", partial(self._fit, "default"))
            export = load_synthesizer(self.folder / "default.pkl").export_onnx
            seconds = _timed(lambda: export(self.folder / f"{method}.onnx", optimize=EXPORTS[method]))[1]
            return {"fit_seconds": fit["fit_seconds"] + seconds}
        settings = methods.base_settings(method, self.table.target)
        if method == "paper":
            settings["max_fit_seconds"] = self.paper_seconds
        synthesizer, seconds = _timed(lambda: methods.fitted(method, settings, self.table.real, self.table.metadata))
        synthesizer.save(self.folder / f"{method}.pkl")
        return {"fit_seconds": seconds}

    def _score(self, method: str) -> dict[str, Any]:
        draw: Callable[[int], pd.DataFrame]
        if method in EXPORTS:
            draw = partial(Sampler(self.folder / f"{method}.onnx").sample, seed=0)
        else:
            draw = partial(methods.drawn, load_synthesizer(self.folder / f"{method}.pkl"))
        draw(10)  # a first call pays for set-up
        rows, seconds = _timed(lambda: draw(len(self.table.real)))
        coding = self.table.coding
        sides = coding.real, coding(rows), coding.categorical
        return {
            "rows_per_second": len(rows) / seconds,
            "shape": fidelity.shape_error(*sides),
            "trend": fidelity.trend_error(*sides),
            "detection": fidelity.detect(*sides).auc,
            "utility": self.task and utility(self.task, sides[1]),
            **asdict(closeness.measure_privacy(coding.real, sides[1], self.table.unseen, coding.categorical)[0]),
        }

    def run(self, method: str) -> dict[str, Any]:
        real = self._stage(
            "real", "utility", lambda: {"utility": self.task and utility(self.task, self.table.coding.real)}
        )
        self._stage(method, "fit_seconds", partial(self._fit, method))
        cell = self._stage(method, "detection", partial(self._score, method))
        return {"table": self.table.name, "method": method, "real_utility": real["utility"], **cell}
