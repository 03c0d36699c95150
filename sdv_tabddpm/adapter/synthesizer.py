"""The drop-in synthesizer. A table whose people or things repeat is split, and related ones learn in its place."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from typing import Any, Literal

import numpy as np
import pandas as pd
from sdv.errors import RefitWarning, SynthesizerInputError

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.drawing.completion import ATTEMPTS
from tabddpm_onnx.core.drawing.pipeline import join
from tabddpm_onnx.core.drawing.requests import Conditions
from tabddpm_onnx.core.families.database import floats_of
from tabddpm_onnx.core.flat import given
from tabddpm_onnx.core.flat.drawing import Start, draw_rows, draw_things
from tabddpm_onnx.core.flat.joining import columns_of, row_order, sorted_by
from tabddpm_onnx.core.flat.neighbours import Pilot
from tabddpm_onnx.core.flat.plan import FLAT_PLAN, LISTED, FlatPlan
from tabddpm_onnx.core.formats.records import REQUIREMENTS
from tabddpm_onnx.core.io.progress import say
from tabddpm_onnx.core.values.mending import Mender

from ..detect.entities import find_entities
from ..model.options import Options
from ..related.flat import Split, Splitter
from ..schema.entities import Entities
from ..table.columns import Declared
from ..table.crowd import crowd_of
from ..table.preparation import ColumnSet, read_plain
from .constraints import columns_of as constrained_by
from .detection import load_metadata
from .errors import as_invalid_data
from .extremes import round_processor_bounds
from .pipeline import SdvPipeline
from .preprocessing import check_one_table
from .related import TabDDPMMultiTableSynthesizer
from .rows import RowSynthesizer
from .shortcuts import overriding
from .versions import as_sdv_takes, only_frame

OF_EVERY_TABLE = ("enforce_min_max_values", "enforce_rounding", "decimal")


class TabDDPMSynthesizer(RowSynthesizer):
    """A diffusion model for one table, with the methods of SDV's own synthesizers.

    Args:
        metadata, enforce_min_max_values, enforce_rounding, locales: As in SDV.
        epochs: Passes over as many rows as the table has. The network that is kept learns only a teacher's rows, so
            no length makes it copy real ones. By default the length follows from the table.
        batch_size: Rows in a training step.
        verbose: Show a progress bar while fitting.
        enable_gpu: Use CUDA where there is one. `cuda` is SDV 1's older name for it.
        recipe: "default", or "paper" for TabDDPM as published.
        target_column: The paper recipe's label. The default recipe needs none.
        max_fit_seconds: Train for this long, with a schedule that fits. Such a fit is not reproducible.
        random_state: Seeds fitting and sampling, keys and PII included.
        min_count: The people who must share a label, a number or an extreme for it to be kept: 5 by default.
        checkpoint_path: A file that the fit keeps up to date, resumes from, and removes at its end. It holds the
            teacher, which has seen the real rows, so only its owner may read it.
        layers, learning_rate, timesteps: Each layer's width, the peak learning rate, and the number of noise levels.
        train_steps: That length in batches.
        denoiser: The network: "residual", "mlp", or one that a plugin supplies.
        find_rules: Find the rules that the real rows keep, such as sums and opening hours, and keep them too.
        epsilon, delta: Fit with (ε, δ)-differential privacy for each row, or each `person`. δ is 1e-6 by default. The
            guarantee comes from noisy marginals; the diffusion learns only rows that are drawn from those. Each fit
            spends it again.
        public: With `epsilon`, what is known without the rows: a column's [lowest, highest], or its categories.
        optimize: With "speed", the fit ends by teaching a smaller model, which `sample` then draws from: much faster,
            and a little less faithful. Rows with given values still come from the full model.
        decimal: The decimal mark, where numbers that are text leave it open, as `1,234` does.
        person: The column that tells whose each row is, or False to learn single rows. By default the people and
            things that repeat are found, and drawn whole. With `epsilon` nothing is found, and rows are drawn one by
            one: the guarantee covers each person of this column with all their rows, and the column is made up.
        max_rows_per_person: With `epsilon` and `person`, how many of each one's rows are learned; 1 by default. The
            noise grows in step with it. Rows without a person are left out.
        ignored: CTGAN's and TVAE's own keywords, such as `embedding_dim`, have no effect but a warning.
    """

    _flat: FlatPlan | None = None
    _related: TabDDPMMultiTableSynthesizer
    _entities: Entities | None = None  # until `preprocess`, if they were found among more rows than it gets
    _pending: tuple[pd.DataFrame, Any] | None = None  # what `preprocess` gave, and the processed tables behind that
    _seed = 0  # of the things

    def _find_entities(self, frame: Any) -> Entities:
        """None in a table that validation is about to refuse, nor in private rows."""
        entities, self._entities, entries = (
            self._entities,
            None,
            self._original_metadata.tables[self._table_name].columns,
        )
        is_table = isinstance(frame, pd.DataFrame) and sorted(map(str, frame)) == sorted(entries)
        if entities is not None or not is_table or self.epsilon is not None:
            return entities or Entities()
        with as_invalid_data():
            entities = find_entities(frame, entries, self.person, self.decimal)
        if entities and self.verbose:
            say(entities.summary(frame))
        return entities

    def _splits(self, entities: Entities) -> bool:
        """The paper draws single rows, and so did the fit of a checkpoint that is one file."""
        tied = {name for each in self._all_constraints() for name in constrained_by(each) or ()}
        is_resumed = os.path.isfile(self.checkpoint_path or "")
        return bool(entities) and self.recipe == "default" and not is_resumed and tied.isdisjoint(entities.entries)

    def _all_constraints(self) -> list[Any]:
        return self._chained_constraints + self._reject_sampling_constraints

    def _split(self, frame: pd.DataFrame, entities: Entities, declared: dict[str, Declared]) -> Split:
        table, read = self._original_metadata.tables[self._table_name], read_plain(frame, declared)
        measures = {name: column for name, column in read.columns.items() if column.kind in ("number", "date")}
        keys = [each for each in [table.primary_key, *table.alternate_keys] if each]
        closed = (
            [] if self._dataset_schema else [name for name, each in self._declared().items() if each.kind == "category"]
        )
        tied = [constrained_by(each) or list(declared) for each in self._all_constraints()]
        return Splitter(frame, table.columns, keys, entities, floats_of(read.plain, measures), tied).split(
            self._min_count(), closed
        )

    def _related_for(self, split: Split) -> TabDDPMMultiTableSynthesizer:
        options = vars(replace(Options.among(vars(self)), target_column=None))
        options |= {name: getattr(self, name) for name in OF_EVERY_TABLE}
        related = TabDDPMMultiTableSynthesizer(load_metadata(split.description), self.locales, **options)
        for name, constraint in zip(split.constrained, self.get_constraints(), strict=True):
            constraint.table_name = name
            related._table_synthesizers[name].add_constraints([constraint])
        for key, transformer in copy.deepcopy(self._chosen_transformers).items():
            member = related._table_synthesizers[split.plan.homes[key[0] if isinstance(key, tuple) else key]]
            member._chosen_transformers[key] = transformer
        related._joined = split.joined
        return related

    def preprocess(self, data: Any) -> Any:
        """The processed table, for `fit_processed_data`. Any earlier fit is forgotten.

        With `epsilon` its rows are the private ones, and each call spends the budget again.
        """
        check_one_table(data)
        entities, self._flat, self._pending = self._find_entities(frame := only_frame(data)), None, None
        self.__dict__ = {name: value for name, value in vars(self).items() if name != "_related"}
        people = (np.arange(len(frame)), entities.people(frame)) if entities else None
        if not self._splits(entities):
            with overriding(self, _people=people):
                return super().preprocess(data)
        if self._fitted:
            warnings.warn("This synthesizer was fitted. Fit it again before sampling.", RefitWarning, stacklevel=2)
        self._fitted, self._model, declared = False, None, self._declared()
        declared |= {name: replace(declared[name], kind="generated") for name in entities.entries}
        with as_invalid_data():
            split = self._split(frame, entities, declared)
        related = self._related_for(split)
        with overriding(self, _declared=lambda: declared, _people=people):
            prepared, constrained = self._constrain(data)
            self._renew_transformers(constrained)
        round_processor_bounds(self._data_processor, constrained, crowd_of(constrained, prepared.crowd))
        with overriding(related, _dataset_schema=self._dataset_schema):
            tables = related.preprocess(split.tables)
        members = {name: member._columns() for name, member in related._table_synthesizers.items()}
        self._flat, self._related, self._column_set = split.plan, related, ColumnSet(columns_of(split.plan, members))
        self._pending = tables[split.plan.rows].copy(), tables
        return as_sdv_takes(tables[split.plan.rows].copy(), self.metadata)

    @wraps(RowSynthesizer.fit_processed_data)
    def fit_processed_data(self, processed_data: Any, *, keep_checkpoint: bool = False) -> None:
        if not self._flat:
            return super().fit_processed_data(processed_data, keep_checkpoint=keep_checkpoint)
        if not (self._pending and self._pending[0].equals(only_frame(processed_data))):
            raise SynthesizerInputError(
                "People or things repeat in this table, so `fit_processed_data` takes only what `preprocess` has just "
                f"given. To learn single rows, pass {option('person', False)}."
            )
        if self.optimize == "speed":
            cause = "A table whose people or things repeat has a speed model only in its export"
            warnings.warn(f"{cause}, so `sample` uses the full one. Give `optimize` to `export_onnx`.", stacklevel=2)
        self._related.verbose = self.verbose
        self._related.fit_processed_data(self._pending[1])
        del self._related._joined
        self._mender = self._pending = None
        super(RowSynthesizer, self).fit_processed_data(processed_data)

    @wraps(RowSynthesizer.get_rules)
    def get_rules(self) -> pd.DataFrame:
        if not (self._flat and self._fitted):
            return super().get_rules()
        rules = self._related.get_rules().drop(columns="table")
        return (
            rules[[LISTED not in columns for columns in rules["columns"]]].reset_index(drop=True)
            if len(rules)
            else rules
        )

    @wraps(RowSynthesizer.get_loss_values)
    def get_loss_values(self) -> pd.DataFrame:
        if not (self._flat and self._fitted):
            return super().get_loss_values()
        return self._related._table_synthesizers[self._flat.rows].get_loss_values()

    @wraps(RowSynthesizer.get_transformers)
    def get_transformers(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        transformers: dict[str, Any] = super().get_transformers(*arguments, **options)
        for name, home in self._flat.homes.items() if self._flat and self._fitted else ():
            transformers[name] = self._related.get_transformers(home).get(name)
        return transformers

    def reset_sampling(self) -> None:
        """As in SDV: the next rows, keys included, are the first ones again."""
        super().reset_sampling()
        if self._flat:
            self._seed = 0
            self._related.reset_sampling()

    def _set_random_state(self, random_state: int) -> None:
        if not self._flat:
            return super()._set_random_state(random_state)
        self._seed = random_state
        self._related._set_seed(random_state)

    @contextmanager
    def _drawings(self, attempts: int) -> Iterator[tuple[FlatPlan, Start]]:
        """The things are the same in every call, since they come from the start of their own streams."""
        flat, related = self._flat, self._related
        assert flat
        for name, member in related._table_synthesizers.items():
            member.enable_gpu = self.enable_gpu
            if name in flat.things:
                member._data_processor.reset_sampling()
        things = draw_things(flat, related._drawing(attempts, [self._seed]))
        with related._set_temp_numpy_seed():
            yield flat, lambda: related._drawing(attempts).beside(things)

    @wraps(RowSynthesizer.export_onnx)
    def export_onnx(self, path: str | os.PathLike[str], *, optimize: Literal["fidelity", "speed"] = "fidelity") -> None:
        if not (self._flat and self._fitted):
            return super().export_onnx(path, optimize=optimize)
        needs = self._requirements and REQUIREMENTS.write(self._requirements)
        self._related.verbose = self.verbose
        self._related._export(path, optimize, flat=FLAT_PLAN.write(self._flat), requirements=needs)

    def _mended(self, rows: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
        if self._requirements:
            self._mender = self._mender or Mender(self._requirements, self._columns())
        return self._mender.mend(rows, given=list(map(str, known))) if self._mender else rows

    def _flat_rows(self, known: pd.DataFrame, attempts: int = ATTEMPTS, first: int = 0) -> pd.DataFrame:
        """Indexed by their position in `known`. `first` is their place in a series."""
        with self._drawings(attempts) as (flat, start):
            if known.shape[1]:
                rows = given.completed(flat, start(), Pilot.drawn(flat, start()), known, first)
                is_one_condition = isinstance(known, Conditions) and not known.map(repr).nunique().gt(1).any()
                order = (
                    sorted_by(flat, self._columns(), rows)
                    if is_one_condition and flat.order.by
                    else np.arange(len(rows))
                )
            else:
                parts, entities = draw_rows(flat, start, len(known), first)
                rows = join(self._columns().values(), parts).reset_index(drop=True)
                order = row_order(flat, self._columns(), rows, entities, start().random)
        return self._mended(rows.take(order).set_axis(rows.index), known)

    def _sample_frame(
        self,
        known: pd.DataFrame,
        attempts: int,
        batch_size: int | None,
        progress_bar: Any,
        output_file_path: str | None,
    ) -> pd.DataFrame:
        """Families cannot be cut into batches."""
        if not self._flat or not len(known):
            return super()._sample_frame(known, attempts, batch_size, progress_bar, output_file_path)
        return self._given_out(self._flat_rows(known, attempts), progress_bar, output_file_path)

    def _pipelines(self) -> dict[str, SdvPipeline]:
        return {name: SdvPipeline(member) for name, member in self._related._table_synthesizers.items()}

    def _check_keys(self, conditions: list[pd.DataFrame]) -> None:
        if not self._flat:
            return super()._check_keys(conditions)
        self._validate_fit_before_sample()
        homes, rows = self._flat.homes, self._flat.rows
        own = [each[[header for header in each if homes.get(str(header)) == rows]] for each in conditions]
        self._related._table_synthesizers[rows]._check_keys(own)

    def _check_conditions(self, conditions: pd.DataFrame) -> None:
        if not self._flat:
            return super()._check_conditions(conditions)
        given.asked_of(self._flat, self._pipelines(), conditions, enforce_bounds=self.enforce_min_max_values)

    def impute(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A copy of `frame` with a value drawn for each null, given the rest of its row.

        Every other cell is left exactly as it is. `frame` may hold any of the real table's columns.
        """
        if not self._flat or not self._fitted:
            return super().impute(frame)
        with self._drawings(ATTEMPTS) as (flat, start):
            return given.imputed(flat, start(), lambda: Pilot.drawn(flat, start()), frame, self._requirements)


# Pickles then import the package, which imports SDV first. See `__init__.py`.
TabDDPMSynthesizer.__module__ = "sdv_tabddpm"
