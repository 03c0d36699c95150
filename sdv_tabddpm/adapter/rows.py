"""The synthesizer of single rows: its arguments, its fit, and what it adds to SDV's methods."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, Literal

import pandas as pd
from sdv.errors import NotFittedError, SynthesizerInputError

from ..model.fitted_table import FittedTable
from ..model.fitting import fit_table
from ..model.options import Options
from ..storage.checkpoint import CheckpointFile
from ..table.preparation import Processed
from .errors import as_input_error, as_invalid_data
from .making_up import leave_nulls_to_the_model
from .metadata import without_contents
from .pickling import from_state, to_state
from .pipeline import SdvPipeline, plain_rows
from .private import PrivateSynthesizer, with_person_made_up
from .transformers import sources_of
from .versions import only_frame

KEYWORDS_OF_CTGAN_AND_TVAE = {
    *("embedding_dim", "generator_dim", "generator_lr", "generator_decay", "log_frequency", "pac"),
    *("discriminator_dim", "discriminator_lr", "discriminator_decay", "discriminator_steps"),
    *("compress_dims", "decompress_dims", "l2scale", "loss_factor"),
}


NOT_SAVED = ("_in_training", "_mender", "_entities", "_pending", "_crowd")


def check_optimize(optimize: object) -> None:
    if optimize not in ("fidelity", "speed"):
        raise ValueError(f"`optimize` must be 'fidelity' or 'speed', not {optimize!r}.")


def _also_while_training(method: Callable[..., Any]) -> Callable[..., Any]:
    """A watcher draws from a copy of the model as it stands, so that no key is spent and no random stream moves."""

    @wraps(method)
    def draw(self: RowSynthesizer, *arguments: Any, **keywords: Any) -> Any:
        return method(self._in_training() if self._in_training else self, *arguments, **keywords)

    return draw


class RowSynthesizer(PrivateSynthesizer):
    """`TabDDPMSynthesizer`, which explains the keywords, for rows that are drawn one by one.

    Saved related tables hold this path for their members, so it may not change.
    """

    person: Hashable | Literal[False] | None = None
    _in_training: Callable[[], RowSynthesizer] | None = None

    sample = _also_while_training(PrivateSynthesizer.sample)
    sample_from_conditions = _also_while_training(PrivateSynthesizer.sample_from_conditions)
    sample_remaining_columns = _also_while_training(PrivateSynthesizer.sample_remaining_columns)
    impute = _also_while_training(PrivateSynthesizer.impute)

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
        find_rules: bool = True,
        epsilon: float | None = None,
        delta: float | None = None,
        public: Mapping[Hashable, Sequence[Any]] | None = None,
        optimize: Literal["fidelity", "speed"] = "fidelity",
        decimal: Literal[".", ","] | None = None,
        person: Hashable | Literal[False] | None = None,
        max_rows_per_person: int | None = None,
        **ignored: Any,
    ) -> None:
        if unknown := ignored.keys() - KEYWORDS_OF_CTGAN_AND_TVAE:
            raise TypeError(f"{type(self).__name__}() got an unexpected keyword argument {min(unknown)!r}")
        metadata = metadata if epsilon is None else with_person_made_up(without_contents(metadata), person)
        super().__init__(metadata, enforce_min_max_values, enforce_rounding, locales)
        enable_gpu = enable_gpu if cuda is None else bool(cuda)
        checkpoint_path = None if checkpoint_path is None else os.fspath(checkpoint_path)
        with as_input_error():
            options = Options.among(locals())
            check_optimize(optimize)
            if decimal not in (None, ".", ","):
                raise ValueError(f"`decimal` must be '.' or ',', not {decimal!r}.")
        for keyword, column in ("target_column", target_column), ("person", None if person is False else person):
            if column is not None and str(column) not in self._declared():
                raise SynthesizerInputError(f"`{keyword}` must be a column of the metadata, not {column!r}.")
        # Where `get_parameters` reads them.
        self.__dict__.update(vars(options), cuda=cuda, optimize=optimize, decimal=decimal, person=person)
        self._declare_public(public)
        if self._get_table_metadata().sequence_key:
            warnings.warn(
                "The metadata has a sequence key, but this synthesizer draws each row alone. "
                "TabDDPMSequenceSynthesizer draws whole sequences.",
                stacklevel=2,
            )
        if ignored:
            warnings.warn(f"TabDDPM ignores these settings of CTGAN and TVAE: {', '.join(ignored)}.", stacklevel=2)

    def get_parameters(self) -> dict[str, Any]:
        """The arguments, apart from the metadata, that build this synthesizer again."""
        return {name: value for name, value in super().get_parameters().items() if name != "ignored"}

    def __getstate__(self) -> dict[str, Any]:
        return to_state({name: value for name, value in vars(self).items() if name not in NOT_SAVED})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(from_state(state))

    def fit_processed_data(self, processed_data: Any, *, keep_checkpoint: bool = False) -> None:
        """Learn the table. Ctrl-C leaves the synthesizer usable, and says whether there is a checkpoint.

        With `keep_checkpoint` that file outlasts the fit, for a caller that has yet to store the result.
        """
        if self._column_set is None:
            raise NotFittedError("Call `preprocess` before `fit_processed_data`.")
        frame, options, path = only_frame(processed_data), Options.among(self.__dict__), self.checkpoint_path
        self._check_released(frame)
        sources, plain = sources_of(self._data_processor), partial(plain_rows, self, frame)
        table = Processed(self._column_set, frame, sources, plain, self.enforce_rounding, crowd=self._crowd)
        checkpoint = None if path is None else CheckpointFile(path, frame, options, self._resumes_unhidden())

        def twin(as_it_stands: Callable[[], FittedTable]) -> RowSynthesizer:
            copied = copy.deepcopy(self)
            copied.optimize = "fidelity"
            copied._adopt(as_it_stands(), processed_data)
            return copied

        def let_watchers_draw(as_it_stands: Callable[[], FittedTable]) -> None:
            self._in_training = partial(twin, as_it_stands)

        try:
            with as_invalid_data():
                fit = fit_table(table, options, checkpoint, self._preprocessing_seconds, on_start=let_watchers_draw)
        finally:
            self._in_training = None
        self._adopt(fit.table, processed_data)
        if fit.is_interrupted:
            rest = f", and fitting again resumes from the checkpoint {path}" if path else "; there is no checkpoint"
            raise KeyboardInterrupt(
                f"Fit interrupted at {fit.progress:.0%}. The synthesizer is usable as it stands{rest}."
            )
        if self.optimize == "speed":
            self._speed_model()
        if checkpoint and fit.progress >= 1 and not keep_checkpoint:
            checkpoint.path.unlink(missing_ok=True)

    def _adopt(self, table: FittedTable, processed_data: Any) -> None:
        self._model, self._distilled = table, None
        self._random_state_set, self._mender = False, None
        leave_nulls_to_the_model(self._data_processor, table.network.layout)
        super().fit_processed_data(processed_data)

    def _fit(self, processed: pd.DataFrame) -> None:
        """Done by now. SDV skips this hook for a table of keys alone, and an interruption must outlast it."""

    def get_rules(self) -> pd.DataFrame:
        """The rules found in the real rows: each in words, with its columns and the share of real rows that keep it."""
        if not self._fitted:
            raise NotFittedError("There are no rules yet. Fit the synthesizer first.")
        return pd.DataFrame(SdvPipeline(self).rulebook.describe(), columns=["rule", "columns", "share"])

    def get_loss_values(self) -> pd.DataFrame:
        """The loss after each epoch, and at least every 100 steps; the held-out loss where it was taken.

        `Network` tells a teacher's lines from those of the network that is kept.
        """
        if not self._fitted:
            raise NotFittedError("There are no loss values yet. Fit the synthesizer first.")
        names = {"epoch": "Epoch", "step": "Step", "loss": "Loss", "held_out_loss": "Held-out Loss"}
        losses = pd.DataFrame(map(vars, self._model.reports), columns=list(names)).rename(columns=names)
        losses["Network"] = ["teacher" if report.is_teacher else "kept" for report in self._model.reports]
        return losses.astype({"Loss": float, "Held-out Loss": float})

    def get_loss_values_plot(self, title: str = "TabDDPM loss") -> Any:
        """A plotly figure of `get_loss_values`."""
        from plotly import express

        losses = self.get_loss_values().melt(["Step", "Network"], ["Loss", "Held-out Loss"], "Rows", "Value")
        return express.line(
            losses.dropna(),
            x="Step",
            y="Value",
            color="Rows",
            line_dash="Network",
            title=title,
            labels={"Value": "Loss"},
        )

    def export_onnx(self, path: str | os.PathLike[str], *, optimize: Literal["fidelity", "speed"] = "fidelity") -> None:
        """Write one file that `tabddpm_onnx.Sampler` draws rows from, without torch, SDV or RDT.

        With `optimize="speed"` the file holds a smaller, faster model, and a measure of what it lost.
        The graph is run and checked against torch before it replaces `path`.
        """
        from ..storage.export import export
        from .description import describe_table

        if not self._fitted:
            raise NotFittedError("There is nothing to export yet. Fit the synthesizer first.")
        check_optimize(optimize)
        export(self._table(), describe_table(self), path, self._speed_model if optimize == "speed" else lambda: None)
