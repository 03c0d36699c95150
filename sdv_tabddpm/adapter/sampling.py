"""SDV's sampling hooks, all through one batched loop that takes different conditions on every row."""

from __future__ import annotations

import os
import warnings
from dataclasses import replace
from typing import Any

import pandas as pd
from sdv.sampling import Condition
from sdv.single_table.base import FIXED_RNG_SEED

from tabddpm_onnx.core.columns.cells import Request
from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.columns.layout import CHANCE, Floats, Known, Positions
from tabddpm_onnx.core.drawing.completion import ATTEMPTS, PILOT_ROWS, Completion, complete
from tabddpm_onnx.core.drawing.imputation import fill_in
from tabddpm_onnx.core.drawing.pipeline import empty, join
from tabddpm_onnx.core.drawing.requests import (
    as_conditions,
    check_conditions,
    check_keys,
    for_conditions,
    for_imputation,
)
from tabddpm_onnx.core.values.mending import Mender, Requirements

from ..model.fitted_table import FittedTable
from ..storage.distilled import Distilled
from .pipeline import SdvPipeline
from .preprocessing import PreprocessingSynthesizer

BATCH_ROWS = 50_000  # bounds the working memory when the caller gives no batch size


class SamplingSynthesizer(PreprocessingSynthesizer):
    _distilled: Distilled | None = None
    _requirements: Requirements | None = None  # of that schema
    _mender: Mender | None = None  # which remembers the keys that were given out

    def reset_sampling(self) -> None:
        """As in SDV: the next rows, keys included, are the first ones again."""
        self._mender = None
        super().reset_sampling()

    def _table(self) -> FittedTable:
        """The fitted table, with what may be changed on the synthesizer after a fit."""
        self._validate_fit_before_sample()
        table: FittedTable = self._model
        table.options = replace(table.options, verbose=self.verbose, enable_gpu=self.enable_gpu)
        return table

    def _speed_model(self) -> Distilled | None:
        """Taught at its first use, and kept until the next fit. A table of keys and fakes alone needs none."""
        from ..storage.speed_export import distil

        layout = self._table().network.layout
        if not self._distilled and (layout.number_fields or layout.code_fields):
            self._distilled = distil(self._table())
        return self._distilled

    def _draw(self, known: Known, rows: Positions | None = None, attempt: int = 0) -> dict[str, Floats]:
        if not self._random_state_set:
            self._set_random_state(FIXED_RNG_SEED)
        table, fast = self._table(), self._speed_model() if self.optimize == "speed" and known.is_blank else None
        return fast.draw(len(known), table.random) if fast else table.draw(known)

    def _sample(self, num_rows: int, conditions: dict[str, Any] | None = None) -> pd.DataFrame:
        """Processed rows, for SDV's code that asks for them directly."""
        if conditions:
            raise NotImplementedError("Conditions go through `_sample_with_conditions`.")
        pipeline = SdvPipeline(self)
        drawn = pd.DataFrame(pipeline.from_numbers(self._draw(pipeline.layout.unknown(num_rows))))
        return drawn.drop(columns=[CHANCE, *pipeline.rulebook.rewrites])

    def _complete(self, pipeline: SdvPipeline, request: Request, attempts: int) -> Completion:
        """Finished plain rows. Keys are drawn once for each row, however many attempts it takes."""
        given = {name: values for name, values in request.cells.items() if len(values) == request.rows}
        names = list(pipeline.generators)
        fresh = [name for name in names if name not in given]
        if pipeline.needs_generated:
            pipeline.generated = pipeline.generate(request.rows, fresh).assign(
                **{name: given[name] for name in names if name in given}
            )

        def pilot() -> pd.DataFrame:
            return self._complete(SdvPipeline(self), Request(PILOT_ROWS), attempts).rows

        return complete(pipeline, request, self._draw, attempts, pilot)

    def _sample_frame(
        self,
        known: pd.DataFrame,
        attempts: int,
        batch_size: int | None,
        progress_bar: Any,
        output_file_path: str | None,
    ) -> pd.DataFrame:
        """Rows indexed by their position in `known`. As in SDV, ones that keep failing are left out."""
        if not len(known):
            return empty(self._columns().values())
        pipeline, parts = SdvPipeline(self), []
        step = int(batch_size or BATCH_ROWS)
        for first in range(0, len(known), step):
            request = for_conditions(pipeline, known.iloc[first : first + step])
            plain = self._complete(pipeline, request, attempts).rows
            absent = [name for name in pipeline.columns if name not in plain]
            fresh = pipeline.generate(len(plain), [name for name in absent if name not in request.cells])
            for name in absent:
                plain[name] = request.cells[name] if name in request.cells else fresh[name].set_axis(plain.index)
            parts.append(pipeline.restore(plain, request.cells).set_axis(plain.index + first))
            if self._requirements:
                self._mender = self._mender or Mender(self._requirements, pipeline.columns)
                parts[-1] = self._mender.mend(parts[-1], given=request.cells.keys() | request.predicates)
            self._given_out(parts[-1], progress_bar, output_file_path)
        columns = self._columns().values()
        return join(columns, [part for part in parts if len(part)] or parts[:1])

    @staticmethod
    def _given_out(rows: pd.DataFrame, progress_bar: Any, output_file_path: str | None) -> pd.DataFrame:
        if output_file_path:
            is_new = not os.path.exists(output_file_path) or not os.path.getsize(output_file_path)
            rows.to_csv(output_file_path, mode="a", header=is_new, index=False)
        if progress_bar is not None:
            progress_bar.update(len(rows))
        return rows

    def _columns(self) -> dict[str, Column]:
        assert self._column_set is not None
        return self._column_set.columns

    def _check_conditions(self, conditions: pd.DataFrame) -> None:
        check_conditions(SdvPipeline(self), conditions, enforce_bounds=self.enforce_min_max_values)

    def _check_keys(self, conditions: list[pd.DataFrame]) -> None:
        """Refuse the frames of one call if their rows cannot all have keys."""
        self._validate_fit_before_sample()
        pipeline, named = SdvPipeline(self), [frame.rename(columns=str) for frame in conditions]
        for name in pipeline.columns.keys() & pipeline.generators:
            given = [frame[[name]] for frame in named if name in frame]
            pipeline.check_stocks({name: sum(map(len, named)) - sum(map(len, given))})
            if given:
                check_keys(pipeline, pd.concat(given))

    def _sample_with_progress_bar(self, num_rows: Any, *arguments: Any, **options: Any) -> Any:
        self._check_keys([pd.DataFrame(index=pd.RangeIndex(num_rows or 0))])
        if num_rows == 0:
            return empty(self._columns().values())
        return super()._sample_with_progress_bar(num_rows, *arguments, **options)

    def _sample_in_batches(
        self,
        num_rows: int,
        batch_size: int,
        max_tries_per_batch: int,
        progress_bar: Any = None,
        output_file_path: str | None = None,
    ) -> pd.DataFrame:
        nothing_known = pd.DataFrame(index=pd.RangeIndex(num_rows))
        step = min(batch_size, BATCH_ROWS)
        rows = self._sample_frame(nothing_known, max_tries_per_batch, step, progress_bar, output_file_path)
        if len(rows) < num_rows:
            warnings.warn(
                f"Only {len(rows):,} of {num_rows:,} rows met the keys and constraints. Raise `max_tries_per_batch`.",
                stacklevel=2,
            )
        return rows.reset_index(drop=True)

    @staticmethod
    def _make_condition_dfs(conditions: list[Any]) -> list[pd.DataFrame]:
        """SDV's own would spread a set over the rows. As there, conditions on the same columns share a frame."""
        groups: dict[tuple[Any, ...], list[pd.DataFrame]] = {}
        for each in conditions:
            if isinstance(each, Condition):
                frame = as_conditions(each.get_column_values(), each.get_num_rows())
            else:
                [frame] = PreprocessingSynthesizer._make_condition_dfs([each])
            groups.setdefault(tuple(frame.columns), []).append(frame)
        return [pd.concat(frames, ignore_index=True) for frames in groups.values()]

    def _validate_conditions_unseen_columns(self, conditions: pd.DataFrame) -> None:
        # Every check is here because SDV rewords errors that are raised once sampling has begun.
        self._validate_fit_before_sample()
        super()._validate_conditions_unseen_columns(
            pd.DataFrame(columns=[str(header) for header in conditions.columns])
        )
        self._check_conditions(conditions)

    def _validate_conditions(self, conditions: list[pd.DataFrame]) -> None:
        super()._validate_conditions(conditions)
        self._check_keys(conditions)

    def _validate_known_columns(self, conditions: pd.DataFrame) -> None:
        super()._validate_known_columns(conditions)
        self._check_keys([conditions])

    def _sample_with_conditions(
        self,
        conditions: pd.DataFrame,
        max_tries_per_batch: int,
        batch_size: int | None,
        progress_bar: Any = None,
        output_file_path: str | None = None,
        keep_extra_columns: bool = False,
    ) -> pd.DataFrame:
        rows = self._sample_frame(conditions, max_tries_per_batch, batch_size, progress_bar, output_file_path)
        return rows.set_axis(conditions.index[rows.index]) if len(rows) else rows

    def impute(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A copy of `frame` with a value drawn for each null, given the rest of its row.

        Every other cell is left exactly as it is. `frame` may hold any of the real table's columns.
        """
        self._validate_fit_before_sample()
        pipeline = SdvPipeline(self)
        request = for_imputation(pipeline, frame)
        if not request.rows:
            return frame.copy()
        plain = self._complete(pipeline, request, ATTEMPTS).whole(request.rows)

        def generate(name: str, count: int) -> pd.Series:
            return pipeline.generate(count, [name])[name]

        return fill_in(frame, pipeline, plain, generate, self._requirements)
