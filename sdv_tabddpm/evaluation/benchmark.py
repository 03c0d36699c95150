"""Fit, time and score methods on tables. Each stage of a cell is kept in FOLDER/TABLE/METHOD.*, and never redone."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
from sdv.utils import load_synthesizer

from tabddpm_onnx import Sampler
from tabddpm_onnx.core.io.files import replacing, write_json

from ..measures import fidelity
from . import closeness, methods
from .coding import Coding, fingerprint
from .efficiency import Task
from .metrics import held_out
from .report import utility
from .rivals import Rival
from .timing import timed, timed_sample, write_parquet

FORMAT_VERSION = 1  # of a cell's JSON
EXPORTS = {"export": "fidelity", "speed-export": "speed"}
REAL = "real"  # the cell that holds the utility of the real rows


@dataclass(frozen=True)
class BenchmarkTable:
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


@dataclass(frozen=True)
class MethodLimits:
    paper_seconds: float
    rivals: Mapping[str, Rival]
    rival_seconds: float | None


def _read_cell(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged. Delete it to run that cell again.") from error


def _row(path: Path, cell: dict[str, Any]) -> dict[str, Any]:
    real = _read_cell(path.with_stem(REAL))
    return {"table": path.parent.name, "method": path.stem, "real_utility": real["utility"], **cell}


def finished_cells(folder: Path) -> Iterator[dict[str, Any]]:
    """Of every table in the folder, whichever run made them."""
    for real in sorted(folder.glob(f"*/{REAL}.json")):
        for path in sorted(real.parent.glob("*.json")):
            try:
                if "detection" in (cell := _read_cell(path)):
                    yield _row(path, cell)
            except ValueError as error:
                warnings.warn(str(error), stacklevel=2)


class Results:
    """One table's cells."""

    def __init__(self, table: BenchmarkTable, folder: Path, options: MethodLimits) -> None:
        self.table, self.folder, self.options = table, folder / table.name, options
        rows = fingerprint(table.coding, table.test)
        self.job = {"format_version": FORMAT_VERSION, "rows": rows, "target": table.target}
        self.task = table.task

    def _job(self, method: str) -> dict[str, Any]:
        """All that a stored cell must share with this run."""
        if rival := self.options.rivals.get(method):
            settings = json.loads(json.dumps(dict(rival.settings)))  # as they are read back
            return self.job | {"rival_seconds": self.options.rival_seconds, "settings": settings}
        return self.job | ({"paper_seconds": self.options.paper_seconds} if method == "paper" else {})

    def _stage(self, method: str, key: str, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The cell's figures, after doing `work` unless they already hold `key`."""
        path, job = self.folder / f"{method}.json", self._job(method)
        cell = _read_cell(path) if path.exists() else {"job": job}
        if cell.get("job") != job:
            raise ValueError(f"{path} was made from other rows or options. Delete it, or choose another folder.")
        if key not in cell:
            self.folder.mkdir(parents=True, exist_ok=True)
            cell |= work()
            write_json(cell, path)
        return cell

    def _fit(self, method: str) -> dict[str, Any]:
        if method in EXPORTS:
            fit = self._stage("default", "fit_seconds", partial(self._fit, "default"))
            synthesizer, path = load_synthesizer(self.folder / "default.pkl"), self.folder / f"{method}.onnx"
            spent = timed("fit", lambda: synthesizer.export_onnx(path, optimize=EXPORTS[method]))[1]
            if EXPORTS[method] == "speed":  # apart, so that the next export has to teach a speed model too
                synthesizer.save(path.with_suffix(".pkl"))
            return {key: fit[key] + spent[key] for key in spent if key in fit}  # older cells have no CPU seconds
        settings = methods.base_settings(method, self.table.target)
        if method == "paper":
            settings["max_fit_seconds"] = self.options.paper_seconds
        synthesizer, spent = timed(
            "fit", lambda: methods.fitted(method, settings, self.table.real, self.table.metadata)
        )
        synthesizer.save(self.folder / f"{method}.pkl")
        return spent

    def _sample(self, method: str) -> dict[str, Any]:
        draw: Callable[[int], pd.DataFrame]
        if method in EXPORTS:
            draw = partial(Sampler(self.folder / f"{method}.onnx").sample, seed=0)
        else:
            draw = partial(methods.drawn, load_synthesizer(self.folder / f"{method}.pkl"))
        rows, spent = timed_sample(draw, len(self.table.real))
        with replacing(self.folder / f"{method}.parquet") as scratch:
            write_parquet(rows, scratch)
        return spent

    def _run_rival(self, method: str) -> dict[str, Any]:
        columns = next(iter(self.table.metadata.tables.values())).columns
        arguments = {"columns": columns, "target": self.table.target, "seconds": self.options.rival_seconds}
        return self.options.rivals[method].run(self.table.real, arguments, self.folder / f"{method}.parquet")

    def _score(self, method: str) -> dict[str, Any]:
        coding = self.table.coding
        sides = coding.real, coding(pd.read_parquet(self.folder / f"{method}.parquet")), coding.categorical
        return {
            "shape": fidelity.shape_error(*sides),
            "trend": fidelity.trend_error(*sides),
            "detection": fidelity.detect(*sides).auc,
            "utility": self.task and utility(self.task, sides[1]),
            **asdict(closeness.measure_privacy(coding.real, sides[1], self.table.unseen, coding.categorical)[0]),
        }

    def run(self, method: str) -> dict[str, Any]:
        self._stage(REAL, "utility", lambda: {"utility": self.task and utility(self.task, self.table.coding.real)})
        if method in self.options.rivals:
            self._stage(method, "rows_per_second", partial(self._run_rival, method))
        else:
            self._stage(method, "fit_seconds", partial(self._fit, method))
            self._stage(method, "rows_per_second", partial(self._sample, method))
        return _row(self.folder / f"{method}.json", self._stage(method, "detection", partial(self._score, method)))
