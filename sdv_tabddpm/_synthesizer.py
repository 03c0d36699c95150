"""The adapter between SDV and the diffusion."""

from __future__ import annotations

import copy
import functools
import os
import time
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import asdict
from typing import Any, Literal

import numpy as np
import pandas as pd
from sdv.data_processing import DataProcessor
from sdv.errors import NotFittedError, RefitWarning, SynthesizerInputError

from tabddpm_onnx._completion import companion
from tabddpm_onnx._sampler import check_count

from ._base import check_format_version
from ._fitting import fit_model
from ._model import FittedModel
from ._options import check_options
from ._sampling import SamplingSynthesizer
from ._sdv_versions import TAKES_DICTS, only_frame
from .table.guards import warn_of_leaks, with_text_names
from .table.preparation import Prepared, find_rewritten, prepare
from .table.transformers import set_date_formats

FORMAT_VERSION = 1  # of our part of a saved synthesizer


class TabDDPMSynthesizer(SamplingSynthesizer):
    """A diffusion model for one table, with the methods of SDV's own synthesizers.

    Args:
        metadata, enforce_min_max_values, enforce_rounding, locales: As in SDV.
        epochs: Passes over the table. By default the length follows from the table, and the fit
            stops early where held-out rows show memorising.
        batch_size: Rows in a training step.
        verbose: Show a progress bar while fitting.
        enable_gpu: Use CUDA where there is one. `cuda` is SDV 1's older name for it.
        recipe: "default", or "paper" for TabDDPM as published.
        target_column: The paper recipe's label. The default recipe needs none.
        max_fit_seconds: Train for this long, with a schedule that fits. Such a fit is not reproducible.
        random_state: Seeds both fitting and sampling.
        min_count: Leave out categories that fewer rows have, and each number's more extreme values.
        checkpoint_path: A file that the fit keeps up to date, resumes from, and removes at its end.
        layers, learning_rate, train_steps, timesteps: What the paper searches.
        denoiser: "residual", "mlp", or a network that a plugin supplies.
    """

    def __init__(
        self,
        metadata: Any,
        enforce_min_max_values: bool = True,
        enforce_rounding: bool = True,
        locales: Sequence[str] = ("en_US",),
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        verbose: bool = False,
        enable_gpu: bool = True,
        cuda: bool | None = None,
        recipe: Literal["default", "paper"] = "default",
        target_column: Hashable | None = None,
        max_fit_seconds: float | None = None,
        random_state: int | None = None,
        min_count: int | None = None,
        checkpoint_path: str | os.PathLike[str] | None = None,
        layers: Sequence[int] | None = None,
        learning_rate: float | None = None,
        train_steps: int | None = None,
        timesteps: int | None = None,
        denoiser: str | None = None,
    ) -> None:
        super().__init__(
            metadata, enforce_min_max_values, enforce_rounding, list(locales) if isinstance(locales, tuple) else locales
        )
        self.epochs, self.batch_size, self.verbose = epochs, batch_size, verbose
        self.enable_gpu, self.cuda = enable_gpu if cuda is None else bool(cuda), cuda
        self.recipe, self.target_column = recipe, target_column
        self.max_fit_seconds, self.random_state, self.min_count = max_fit_seconds, random_state, min_count
        self.checkpoint_path = None if checkpoint_path is None else os.fspath(checkpoint_path)
        self.layers, self.learning_rate, self.train_steps = layers, learning_rate, train_steps
        self.timesteps, self.denoiser = timesteps, denoiser
        check_options(self.__dict__, list(self._original_table.columns))
        self._chosen_transformers: dict[Any, Any] = {}  # unfitted copies, for each later fit
        self._table: dict[str, Any] = {}  # plain data about the fitted table
        self._reports: list[dict[str, Any]] = []
        self._model: FittedModel | None = None
        self._in_hand: dict[str, Any] = {}  # lives only while one call runs, and is never saved

    @property
    def _original_table(self) -> Any:
        return self._original_metadata._convert_to_single_table()

    def __getstate__(self) -> dict[str, Any]:
        model = self._model.to_data() if self._model else None
        return self.__dict__ | {"_format_version": FORMAT_VERSION, "_model": model, "_in_hand": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format_version(state, FORMAT_VERSION)
        self.__dict__ = state | {"_model": FittedModel.from_data(state["_model"]) if state["_model"] else None}

    def add_constraints(self, constraints: list[Any]) -> None:
        super().add_constraints(constraints)
        self._fitted = False  # SDV has just dropped the fitted transformers

    @functools.wraps(SamplingSynthesizer.update_transformers)
    def update_transformers(self, column_name_to_transformer: dict[Any, Any], *arguments: Any, **options: Any) -> None:
        named = {
            key if isinstance(key, tuple) else str(key): value for key, value in column_name_to_transformer.items()
        }
        super().update_transformers(named, *arguments, **options)
        self._chosen_transformers |= copy.deepcopy(named)

    def _like(self, data: Any, frame: pd.DataFrame) -> Any:
        return dict.fromkeys(data, frame) if isinstance(data, dict) and len(data) == 1 else frame

    def _store_and_convert_original_cols(self, data: pd.DataFrame) -> bool:
        return False  # SDV would rename the columns of the user's own frame

    def validate(self, data: Any) -> None:
        if isinstance(data, dict) != TAKES_DICTS or (TAKES_DICTS and len(data) != 1):
            raise SynthesizerInputError(
                "This SDV takes one table as " + ("{table name: DataFrame}." if TAKES_DICTS else "a DataFrame.")
            )
        fitted = self._chained_constraints, self._reject_sampling_constraints
        if self._fitted:
            # SDV validates by fitting the constraints, which must not disturb a fitted synthesizer's.
            self._chained_constraints, self._reject_sampling_constraints = copy.deepcopy(fitted)
        users_stream = np.random.get_state()  # noqa: NPY002 (SDV draws from it to spot-check dates)
        try:
            super().validate(self._like(data, with_text_names(only_frame(data))))
        finally:
            self._chained_constraints, self._reject_sampling_constraints = fitted
            np.random.set_state(users_stream)  # noqa: NPY002

    def validate_constraints(self, synthetic_data: Any) -> None:
        frame = only_frame(synthetic_data)
        super().validate_constraints(self._prepare(frame, None).plain if self.get_constraints() else frame)

    def _prepare(self, frame: pd.DataFrame, min_count: int | None) -> Prepared:
        constraints = self._chained_constraints + self._reject_sampling_constraints
        return prepare(frame, self._original_table, self._chosen_transformers, constraints, min_count)

    def _validate_transform_constraints(self, data: pd.DataFrame, enforce_constraint_fitting: bool = False) -> Any:
        prepared = self._in_hand.get("prepared") or self._prepare(self._in_hand.get("frame", data), self.min_count)
        if "frame" in self._in_hand:
            self._in_hand["prepared"] = prepared
        return super()._validate_transform_constraints(prepared.plain, enforce_constraint_fitting)

    def preprocess(self, data: Any) -> Any:
        """The processed table, for `fit_processed_data`. Any earlier fit is forgotten."""
        if self._fitted:
            warnings.warn("This synthesizer was fitted. Fit it again before sampling.", RefitWarning, stacklevel=2)
        self._fitted = False
        self._in_hand["frame"] = only_frame(data)
        try:
            return super().preprocess(data)
        finally:
            self._in_hand.pop("frame")
            self._in_hand.pop("prepared", None)

    def _preprocess(self, constrained: pd.DataFrame) -> pd.DataFrame:
        prepared: Prepared = self._in_hand["prepared"]
        warn_of_leaks(prepared.plain, prepared.columns, self._original_table)
        self._renew_transformers(constrained)
        set_date_formats(self._data_processor, "%Y-%m-%d %H:%M:%S.%f")
        processed: pd.DataFrame = super()._preprocess(constrained)
        set_date_formats(self._data_processor, None)
        rewritten, copied = find_rewritten(prepared, constrained, self._chained_constraints)
        if self.recipe == "default":
            processed = processed.assign(**{companion(name): prepared.plain[name].to_numpy() for name in copied})
        self._model, self._reports = None, []
        self._table = {
            "columns": [asdict(column) for column in prepared.columns.values()],
            "rewritten": rewritten,
            "native": None if self.recipe == "default" else [],
            "own_decoders": {},
        }
        return processed

    def _renew_transformers(self, constrained: pd.DataFrame) -> None:
        """A fitted RDT transformer carries parts of one fit into the next, so each fit gets new ones."""
        processor = self._data_processor
        is_assigned = bool(processor._hyper_transformer.field_transformers)
        if (
            is_assigned
            and not processor.fitted
            and not any(each and each.columns for each in processor._hyper_transformer.field_transformers.values())
        ):
            return
        self._data_processor = DataProcessor(
            self.metadata._convert_to_single_table(),
            self.enforce_rounding,
            self.enforce_min_max_values,
            locales=self.locales,
        )
        self._update_default_transformers()
        self._data_processor.prepare_for_fitting(constrained)
        for key, transformer in copy.deepcopy(self._chosen_transformers).items():
            if set(key if isinstance(key, tuple) else [key]) <= set(constrained):
                self._data_processor.update_transformers({key: transformer})
            else:
                warnings.warn(
                    f"The transformer for {key!r} is not used: a constraint rewrites that column.", stacklevel=2
                )

    def fit(self, data: Any) -> None:
        """Learn the table. Ctrl-C leaves the synthesizer usable, and says whether there is a checkpoint."""
        self._in_hand["started"] = time.perf_counter()
        try:
            super().fit(data)
        finally:
            self._in_hand.clear()

    def fit_processed_data(self, processed_data: Any) -> None:
        if not self._table:
            raise NotFittedError("Call `preprocess` before `fit_processed_data`.")
        self._random_state_set = False
        super().fit_processed_data(processed_data)
        if message := self._in_hand.pop("interruption", None):
            raise KeyboardInterrupt(message)

    def _fit(self, processed: pd.DataFrame) -> None:
        labels = {column["name"] for column in self._table["columns"] if column["kind"] == "label"}
        started = self._in_hand.get("started", time.perf_counter())
        fit = fit_model(processed, self._data_processor, labels, self.__dict__, started)
        self._model, self._reports, self._in_hand["interruption"] = fit.model, fit.reports, fit.interruption
        self._table |= fit.table

    @functools.wraps(SamplingSynthesizer.sample)
    def sample(self, num_rows: int, *arguments: Any, **options: Any) -> Any:
        if num_rows is not None:
            check_count("num_rows", num_rows)
        return super().sample(num_rows, *arguments, **options)

    def get_loss_values(self) -> pd.DataFrame:
        """The loss after each epoch, and at least every 100 steps; the held-out loss where it was taken."""
        if not self._fitted:
            raise NotFittedError("There are no loss values yet. Fit the synthesizer first.")
        names = {"epoch": "Epoch", "step": "Step", "loss": "Loss", "held_out_loss": "Held-out Loss"}
        losses = pd.DataFrame(self._reports, columns=list(names)).rename(columns=names)
        return losses.astype({"Loss": float, "Held-out Loss": float})

    def get_loss_values_plot(self, title: str = "TabDDPM loss") -> Any:
        """A plotly figure of `get_loss_values`."""
        from plotly import express

        losses = self.get_loss_values().melt("Step", ["Loss", "Held-out Loss"], var_name="Rows", value_name="Value")
        return express.line(losses.dropna(), x="Step", y="Value", color="Rows", title=title, labels={"Value": "Loss"})

    def export_onnx(self, path: str | os.PathLike[str], *, optimize: Literal["fidelity", "speed"] = "fidelity") -> None:
        """Write one file that `tabddpm_onnx.Sampler` draws rows from, without torch, SDV or RDT.

        With `optimize="speed"` the file holds a smaller, faster model, and a measure of what it lost.
        The graph is run and checked against torch before it replaces `path`.
        """
        from .exporting import export

        if not self._fitted:
            raise NotFittedError("There is nothing to export yet. Fit the synthesizer first.")
        if optimize not in ("fidelity", "speed"):
            raise ValueError(f"`optimize` must be 'fidelity' or 'speed', not {optimize!r}.")
        export(self, path, for_speed=optimize == "speed")


# Pickles then import the package, which imports SDV first. See `__init__.py`.
TabDDPMSynthesizer.__module__ = "sdv_tabddpm"
