"""The drop-in synthesizer of sequences. It splits the table in two, and leaves the rest to that of related tables."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from sdv.cag._utils import _validate_constraints_single_table
from sdv.errors import InvalidDataError, SamplingError, SynthesizerInputError
from sdv.metadata import Metadata
from sdv.single_table.base import BaseSynthesizer

from tabddpm_onnx.core.arguments import as_count
from tabddpm_onnx.core.drawing.requests import check_conditions, check_keys
from tabddpm_onnx.core.families.keys import ForeignKey, Tables
from tabddpm_onnx.core.families.orders import Order
from tabddpm_onnx.core.families.sequences import context_table, joined

from ..related.planning import MAX_IN_TURN
from ..schema.metadata import as_description
from ..table.guards import with_text_names
from .base import SavedWhole
from .constraints import columns_of, name_of
from .errors import as_input_error, as_invalid_data
from .related import TabDDPMMultiTableSynthesizer, refuse_options
from .versions import TAKES_DICTS, as_sdv_takes, only_frame


class TabDDPMSequenceSynthesizer(SavedWhole, BaseSynthesizer):  # type: ignore[misc]
    """Diffusion models for a table of sequences, with the methods of SDV's `PARSynthesizer`.

    Args:
        metadata: One table, with a `sequence_key`, and a `sequence_index` if its rows are not in order already.
        enforce_min_max_values, enforce_rounding, locales, verbose: As in SDV.
        context_columns: Columns that have one value in each sequence.
        segment_size, sample_size: PAR's own. They have no effect but a warning.
        epochs, cuda, options: `TabDDPMSynthesizer`'s keywords. `checkpoint_path` is a folder.
    """

    _fitted: bool

    def __init__(
        self,
        metadata: Any,
        enforce_min_max_values: bool = True,
        enforce_rounding: bool = True,
        locales: Sequence[str] = ("en_US",),
        context_columns: Sequence[Hashable] | None = None,
        segment_size: int | None = None,
        epochs: int | None = None,
        sample_size: int = 1,
        cuda: bool | None = None,
        verbose: bool = False,
        **options: Any,
    ) -> None:
        refuse_options(options)
        if len(metadata.tables) != 1:
            raise SynthesizerInputError("Sequences are one table. For several, use TabDDPMMultiTableSynthesizer.")
        locales = list(locales) if isinstance(locales, tuple) else locales
        super().__init__(metadata, enforce_min_max_values, enforce_rounding, locales)
        table = self._get_table_metadata()
        self.context_columns = list(context_columns or ())
        if not table.sequence_key:
            raise SynthesizerInputError("The metadata has no sequence key. Name one with `set_sequence_key`.")
        for name in map(str, self.context_columns):
            if name not in table.columns or name in (table.sequence_key, table.sequence_index):
                is_known = name in table.columns
                cause = "it is the sequence key or index" if is_known else "the metadata has no such column"
                raise SynthesizerInputError(f"{name!r} cannot be a context column: {cause}.")
        if segment_size is not None or sample_size != 1:
            warnings.warn("TabDDPM ignores these settings of PAR: segment_size, sample_size.", stacklevel=2)
        self.segment_size, self.epochs, self.sample_size, self.cuda = segment_size, epochs, sample_size, cuda
        self.verbose, self._options, self._headers = verbose, options, list[Hashable]()
        shared = {"enforce_min_max_values": enforce_min_max_values, "enforce_rounding": enforce_rounding, **options}
        self._related = TabDDPMMultiTableSynthesizer(
            self._two_tables(), self.locales, verbose, epochs=epochs, cuda=cuda, **shared
        )
        self._related._sequences = {self._table_name: table.sequence_index}

    @property
    def _key(self) -> str:
        return str(self._original_metadata.tables[self._table_name].sequence_key)

    def _table_of(self, column: Hashable) -> str:
        is_context = str(column) in (self._key, *map(str, self.context_columns))
        return context_table(self._table_name) if is_context else self._table_name

    def _two_tables(self) -> Any:
        name, key, table = self._table_name, self._key, self._get_table_metadata()
        parent, keys = context_table(name), [each for each in [table.primary_key, *table.alternate_keys] if each]
        tables: dict[str, Any] = {parent: {"columns": {}, "primary_key": key}}
        tables[name] = {"columns": {key: table.columns[key]}}
        for column, entry in table.columns.items():
            own = tables[self._table_of(column)]
            own["columns"][column] = entry
            if column in keys and column != key:
                own.setdefault("alternate_keys", []).append(column)
        link = ForeignKey(name, (key,), parent, (key,))
        return Metadata.load_from_dict(as_description(copy.deepcopy(tables), [link]))

    def get_parameters(self) -> dict[str, Any]:
        """The arguments, apart from the metadata, that build this synthesizer again."""
        return {name: value for name, value in super().get_parameters().items() if name != "options"} | self._options

    def add_constraints(self, constraints: list[Any]) -> None:
        """Each is on context columns alone, or on none. A programmed one sees the columns that are not context."""
        for constraint in _validate_constraints_single_table(constraints, self._fitted):
            own, tables = copy.deepcopy(constraint), set(map(self._table_of, columns_of(constraint) or ()))
            if len(tables) > 1:
                raise SynthesizerInputError(f"The constraint {name_of(constraint)} mixes context and other columns.")
            own.table_name = tables.pop() if tables else self._table_name
            self._related._table_synthesizers[own.table_name].add_constraints([own])
            self._reject_sampling_constraints.append(constraint)  # for `get_constraints`
        self._fitted = False

    def validate_constraints(self, synthetic_data: Any) -> None:
        self._related.validate_constraints(self._split(synthetic_data))

    def _split(self, data: Any) -> Tables:
        with as_invalid_data():
            frame, key = with_text_names(only_frame(data)).reset_index(drop=True), self._key
        if differing := set(map(str, frame)) ^ set(self._get_table_metadata().columns):
            raise InvalidDataError([f"Column {min(differing)!r} must be in both the data and the metadata."])
        if frame[key].hasnans:
            raise InvalidDataError([f"Column {key!r} is the sequence key, but it holds a null."])
        context = frame[[name for name in frame if self._table_of(name) != self._table_name]]
        changes = context.groupby(key, observed=True).nunique(dropna=False) > 1
        if changing := [name for name in changes if changes[name].any()]:
            where = (f"{name!r} is changing inside sequence {key}={changes[name].idxmax()}" for name in changing)
            raise InvalidDataError([f"Context column {each}." for each in where])
        rows = frame.drop(columns=list(changes.columns))
        distinct = context.drop_duplicates(key, ignore_index=True)
        return {context_table(self._table_name): distinct, self._table_name: rows}

    def validate(self, data: Any) -> None:
        self._related.validate(self._split(data))

    def auto_assign_transformers(self, data: Any) -> None:
        self._related.auto_assign_transformers(self._split(data))

    def get_transformers(self, table_name: str | None = None) -> dict[str, Any]:
        self._validate_table_name(table_name or self._table_name)
        names = self._table_name, context_table(self._table_name)
        return self._related.get_transformers(names[0]) | self._related.get_transformers(names[1])

    def update_transformers(self, column_name_to_transformer: dict[Any, Any], table_name: str | None = None) -> None:
        self._validate_table_name(table_name or self._table_name)
        for column, transformer in column_name_to_transformer.items():
            self._related.update_transformers(self._table_of(column), {column: transformer})

    def _store_and_convert_original_cols(self, data: pd.DataFrame) -> bool:
        return False  # SDV would rename the columns of the user's own frame

    def preprocess(self, data: Any) -> Any:
        """The processed context and rows, for `fit_processed_data`."""
        self._fitted, processed = False, self._related.preprocess(self._split(data))
        self._headers = [each.item() if isinstance(each, np.generic) else each for each in only_frame(data)]
        return processed

    def fit_processed_data(self, processed_data: Tables) -> None:
        self._related.verbose = self.verbose
        self._related.fit_processed_data(processed_data)
        super().fit_processed_data(as_sdv_takes(processed_data[self._table_name], self.metadata))

    def _fit(self, processed: pd.DataFrame) -> None:
        """Done by now."""

    def reset_sampling(self) -> None:
        self._related.reset_sampling()

    def _sequences(self, count: int, length: int | None, context: pd.DataFrame | None = None) -> Any:
        if not self._fitted:
            raise SamplingError("This synthesizer has not been fitted. Fit it before sampling.")
        with as_input_error():
            length = None if length is None else as_count("sequence_length", length, 1)
        if length and length > MAX_IN_TURN:
            raise SynthesizerInputError(f"`sequence_length` is {length:,}; the limit is {MAX_IN_TURN:,}.")
        with self._related._set_temp_numpy_seed():
            drawing = self._related._drawing()
        name, table = self._table_name, drawing.database.plan[self._table_name]
        assert table.main
        pipeline = drawing.drawers[table.main.parent].pipeline
        known = pd.DataFrame(index=pd.RangeIndex(count)) if context is None else context
        check_keys(pipeline, known)
        given = check_conditions(pipeline, known, enforce_bounds=self.enforce_min_max_values)
        if length:
            usual = np.clip(length, *pipeline.columns[table.main.count].bounds or ())
            given = replace(given, cells=given.cells | {table.main.count: pd.Series(np.full(count, usual))})
            rulebook = drawing.drawers[name].pipeline.rulebook
            for ranges in (rulebook.bounds, rulebook.ends):
                ranges |= {each: (low, np.inf) for each, (low, _) in ranges.items() if each == table.order}
        drawn = drawing.draw({table.main.parent: Order(count, given=given), name: Order(0, family_size=length)})
        return as_sdv_takes(joined(drawn, name, self._key, self._headers), self.metadata)

    def sample_sequences(self, num_sequences: int, sequence_length: int | None = None) -> Any:
        """New sequences, each in the order of its index. By default their lengths are drawn too."""
        with as_input_error():
            count = as_count("num_sequences", num_sequences)
        return self._sequences(count, sequence_length)

    def sample(self, num_sequences: int, sequence_length: int | None = None) -> Any:
        """SDV 1's name for `sample_sequences`."""
        if TAKES_DICTS:
            raise NotImplementedError("`sample` would count rows in this SDV. Use `sample_sequences`.")
        return self.sample_sequences(num_sequences, sequence_length)

    def sample_sequential_columns(self, context_columns: pd.DataFrame, sequence_length: int | None = None) -> Any:
        """A sequence for each row of the frame, which may hold the sequence key and any of the context columns."""
        if not self.context_columns:
            raise SamplingError("This synthesizer has no context columns. Use `sample_sequences`.")
        context = only_frame(context_columns)
        if others := [header for header in context if self._table_of(header) == self._table_name]:
            raise SynthesizerInputError(f"Column {others[0]!r} is not a context column.")
        return self._sequences(len(context), sequence_length, context)

    def get_loss_values(self) -> pd.DataFrame:
        """Of the sequences' rows, as `TabDDPMSynthesizer.get_loss_values` gives them."""
        return self._related.get_loss_values(self._table_name)

    def get_loss_values_plot(self, title: str = "TabDDPM loss") -> Any:
        """A plotly figure of `get_loss_values`."""
        return self._related._table_synthesizers[self._table_name].get_loss_values_plot(title)

    def get_rules(self) -> pd.DataFrame:
        """The rules found in the real rows: each in words, with its columns and the share of real rows that keep it."""
        return self._related.get_rules().drop(columns="table")

    def export_onnx(self, path: str | os.PathLike[str], *, optimize: Literal["fidelity", "speed"] = "fidelity") -> None:
        """Write one file that `tabddpm_onnx.Sampler` draws whole sequences from, without torch, SDV or RDT."""
        self._related._export(
            path, optimize, joined={"name": self._table_name, "key": self._key, "headers": self._headers}
        )


# Pickles then import the package, which imports SDV first. See `__init__.py`.
TabDDPMSequenceSynthesizer.__module__ = "sdv_tabddpm"
