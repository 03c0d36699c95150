"""SDV's hooks before a fit: validation, then its constraints and RDT's transformers, on plain columns."""

from __future__ import annotations

import copy
import functools
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from rdt.transformers import AnonymizedFaker, RegexGenerator
from sdv.data_processing import DataProcessor
from sdv.errors import RefitWarning, SynthesizerInputError

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.drawing.pipeline import companion

from ..detect.columns import Evidence, as_id
from ..schema.dataset import Schema
from ..storage.checkpoint import is_of_unhidden_rows
from ..storage.clipped_rows import as_version_2_hid
from ..table.columns import Declared, to_plain
from ..table.crowd import COMMON, Crowd, Pairs, crowd_of
from ..table.guards import warn_of_emptied, warn_of_leaks, warn_of_strays, with_text_names
from ..table.min_count import Ties
from ..table.people import with_people
from ..table.preparation import ColumnSet, Prepared, hide_rare, prepare, read_plain, without_dust
from ..values.columns import TableValues
from .base import Synthesizer
from .constraints import columns_of
from .dated import with_dated_constraints
from .errors import as_invalid_data
from .extremes import round_constraint_bounds, round_processor_bounds
from .hiding import with_hiding
from .making_up import draw_at_random, makes_no_nulls
from .metadata import declared_by, for_validation
from .pipeline import as_constraint
from .scrubbing import forget_seeds_and_means
from .shortcuts import trusting_dtypes
from .transformers import fit_and_transform
from .versions import TAKES_DICTS, only_frame

SEED_LETTERS = 12


def check_one_table(data: Any) -> None:
    if isinstance(data, dict) != TAKES_DICTS or (TAKES_DICTS and len(data) != 1):
        raise SynthesizerInputError(
            "This SDV takes one table as " + ("{table name: DataFrame}." if TAKES_DICTS else "a DataFrame.")
        )


class PreprocessingSynthesizer(Synthesizer):
    _chained_constraints: list[Any]
    _reject_sampling_constraints: list[Any]
    _data_processor: Any
    _preprocessing_seconds = 0.0
    _dataset_schema: Schema | None = None  # if `fit` or a command read the table
    _people: Pairs | None = None  # during `preprocess`, if a row is not simply a person
    _of_parents: Callable[[], dict[str, pd.Series]] = dict  # during `preprocess`: their labels, row by row
    _crowd: Crowd | None = None  # behind the rows that `preprocess` gave
    decimal: str | None = None

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._chosen_transformers: dict[Any, Any] = {}  # unfitted copies, for each later fit
        self._column_set: ColumnSet | None = None
        self._model: Any = None

    def add_constraints(self, constraints: list[Any]) -> None:
        super().add_constraints(constraints)
        self._fitted = False  # SDV has just dropped the fitted transformers

    @functools.wraps(Synthesizer.update_transformers)
    def update_transformers(self, column_name_to_transformer: dict[Any, Any], *arguments: Any, **options: Any) -> None:
        named = {
            key if isinstance(key, tuple) else str(key): value for key, value in column_name_to_transformer.items()
        }
        super().update_transformers(named, *arguments, **options)
        self._chosen_transformers |= copy.deepcopy(named)

    def _store_and_convert_original_cols(self, data: pd.DataFrame) -> bool:
        return False  # SDV would rename the columns of the user's own frame

    def _declared(self) -> dict[str, Declared]:
        return declared_by(self._original_metadata, self._chosen_transformers, self.decimal)

    def _resumes_unhidden(self) -> bool:
        return is_of_unhidden_rows(self.checkpoint_path)

    def _min_count(self) -> int:
        """Private rows are nobody's, and a fit resumes on the rows that it began with."""
        return 1 if self._resumes_unhidden() else self.min_count or (COMMON if self.epsilon is None else 1)

    def _values(self, rows: pd.DataFrame, crowd: Crowd) -> TableValues:
        sdtypes = {name: str(each.sdtype) for name, each in self._declared().items() if name in rows}
        locale = self._dataset_schema.locale if self._dataset_schema else None
        return TableValues(rows.reset_index(drop=True), sdtypes, crowd, locale, self._of_parents)

    def _free_columns(self) -> list[str]:
        """The made-up ones whose values are ours to choose. Keys stay as they are made, and so do values from a
        chosen transformer, or that a constraint may read.
        """
        if None in map(columns_of, self._chained_constraints + self._reject_sampling_constraints):
            return []
        made_up = (name for name, each in self._declared().items() if each.kind == "generated" and not each.is_key)
        return [name for name in made_up if name not in self._chosen_transformers]

    def _with_common_values(
        self, declared: dict[str, Declared], rows: pd.DataFrame, crowd: Crowd
    ) -> dict[str, Declared]:
        if self.epsilon is not None or self.recipe != "default" or self._resumes_unhidden():
            return declared
        values, declared = self._values(rows, crowd), dict(declared)
        for name in (name for name in self._free_columns() if name in rows):
            declared[name] = replace(declared[name], words=values.common_words(name))
        for name in (name for name, each in declared.items() if each.rare_labels == "made up"):
            declared[name] = replace(declared[name], stand_ins=functools.partial(values.stand_ins, name))
        return declared

    def _read(self, frame: pd.DataFrame) -> tuple[Prepared, dict[str, Declared]]:
        """Every row as it is, with its people; and what is to become of each column."""
        with as_invalid_data():
            named = with_text_names(frame)
            crowd = Crowd.of(len(named), self._people, self._min_count())
            declared = with_hiding(self._declared(), named, crowd, self._dataset_schema, self._chosen_transformers)
            declared = self._with_common_values(declared, named, crowd)
            return replace(read_plain(frame, declared), crowd=crowd), declared

    def _hidden(self, read: Prepared, declared: dict[str, Declared]) -> Prepared:
        groups = [columns_of(each) for each in self._chained_constraints + self._reject_sampling_constraints]
        ties = Ties(list(filter(None, groups)), None in groups)
        if self.min_count and self._resumes_unhidden():
            read = as_version_2_hid(read, ties, self.min_count)
        if self.enforce_rounding and self.epsilon is None and not (ties.is_whole_row or self._resumes_unhidden()):
            read = without_dust(read, {name for group in ties.groups for name in group})
        with as_invalid_data():
            return prepare(hide_rare(read, declared, ties), declared)

    def _as_it_is(self, frame: pd.DataFrame) -> Prepared:
        with as_invalid_data():
            return prepare(frame, self._declared(), Crowd.of(len(frame), min_count=1))

    def _constrain(self, data: Any) -> tuple[Prepared, pd.DataFrame]:
        """Validate the table, and fit the constraints to it."""
        check_one_table(data)
        declared, read = self._declared(), None
        with as_invalid_data():
            named = with_text_names(only_frame(data))
        if set(named) == set(declared):  # else SDV says which columns differ
            read, declared = self._read(only_frame(data))
            named = for_validation(named, read)
        users_stream = np.random.get_state()  # noqa: NPY002 (SDV draws from it to spot-check dates)
        try:
            with trusting_dtypes(self._original_metadata):
                super().validate(dict.fromkeys(data, named) if TAKES_DICTS else named)
            assert read
            prepared = self._hidden(read, declared)
            fitting = with_dated_constraints(self, prepared.columns, declared)
            constrained = Synthesizer._validate_transform_constraints(fitting, prepared.plain, True)
            round_constraint_bounds(self._chained_constraints, prepared.plain, prepared.crowd)
            self._constraints_fitted = True
            return prepared, constrained
        finally:
            np.random.set_state(users_stream)  # noqa: NPY002

    def _validate_transform_constraints(self, data: pd.DataFrame, enforce_constraint_fitting: bool = False) -> Any:
        if enforce_constraint_fitting:
            return data  # `_constrain` fits them, once the columns are plain
        plain = self._hidden(*self._read(data)).plain
        return Synthesizer._validate_transform_constraints(with_dated_constraints(self), plain)

    def reverse_transform_constraints(self, sampled: pd.DataFrame) -> Any:
        return Synthesizer.reverse_transform_constraints(with_dated_constraints(self), sampled)

    def validate(self, data: Any) -> None:
        fitted = self._chained_constraints, self._reject_sampling_constraints
        if self._fitted:
            # SDV validates by fitting the constraints, which must not disturb a fitted synthesizer's.
            self._chained_constraints, self._reject_sampling_constraints = copy.deepcopy(fitted)
        try:
            self._constrain(data)
        finally:
            self._chained_constraints, self._reject_sampling_constraints = fitted

    def validate_constraints(self, synthetic_data: Any) -> None:
        frame = only_frame(synthetic_data)
        if self.get_constraints():
            named = with_text_names(frame)
            frame = to_plain(named, self._column_set.columns) if self._column_set else self._as_it_is(frame).plain
        Synthesizer.validate_constraints(with_dated_constraints(self), frame)

    def preprocess(self, data: Any) -> Any:
        """The processed table, for `fit_processed_data`. Any earlier fit is forgotten."""
        if self._fitted:
            warnings.warn("This synthesizer was fitted. Fit it again before sampling.", RefitWarning, stacklevel=2)
        self._fitted, started = False, time.perf_counter()
        prepared, constrained = self._constrain(data)
        warn_of_strays(only_frame(data), prepared.columns)
        warn_of_emptied([prepared.columns[name] for name in prepared.emptied], prepared.crowd.min_count)
        if prepared.crowd.min_count == 1:
            warn_of_leaks(prepared.plain, prepared.columns, self._declared())
        self._renew_transformers(constrained)
        self._make_up_ids(prepared)
        values = self._values(prepared.plain, prepared.crowd)
        prepared = self._with_makers(prepared, values)
        processed = fit_and_transform(self._data_processor, constrained)
        if self._dataset_schema:
            draw_at_random(self._data_processor, self._chosen_transformers)
        self._crowd = crowd_of(constrained, prepared.crowd)
        round_processor_bounds(self._data_processor, constrained, self._crowd)
        forget_seeds_and_means(self._data_processor, self._table_name)
        rewritten, copied = _find_rewritten(prepared, constrained, self._chained_constraints)
        if self.recipe == "default":
            processed = processed.assign(**{companion(name): prepared.plain[name].to_numpy() for name in copied})
        flags = prepared.null_flags([name for name, each in self._chosen_transformers.items() if makes_no_nulls(each)])
        flags = flags.join(prepared.word_flags())
        processed = pd.concat([processed, flags.set_axis(processed.index)], axis=1) if flags.size else processed
        self._model, self._column_set = None, ColumnSet(self._with_people(prepared, values), rewritten)
        self._preprocessing_seconds = time.perf_counter() - started
        return dict.fromkeys(data, processed) if TAKES_DICTS else processed

    def _make_up_ids(self, prepared: Prepared) -> None:
        """Of ids that are no key and have no pattern, SDV would learn the real ones."""
        for name, column in self._declared().items():
            if column.kind != prepared.columns[name].kind:
                pattern = as_id(Evidence(name, prepared.plain[name].drop_duplicates())).get("regex_format")
                generator = RegexGenerator(
                    pattern or "[a-z]{8}", cardinality_rule="unique", generation_order="scrambled"
                )
                self._data_processor.update_transformers({name: generator})

    def _with_makers(self, prepared: Prepared, values: TableValues) -> Prepared:
        """Their generators then give only seeds."""
        columns, schema = dict(prepared.columns), self._dataset_schema
        for name in self._free_columns() if self.epsilon is None else ():
            if maker := values.maker(name, is_detected=bool(schema)):
                columns[name], is_id = replace(columns[name], maker=maker), values.sdtypes[name] == "id"
                faker = AnonymizedFaker(function_name="lexify", function_kwargs={"text": "?" * SEED_LETTERS})
                self._data_processor.update_transformers(
                    {name: RegexGenerator(f"[a-z]{{{SEED_LETTERS}}}") if is_id else faker}
                )
        return replace(prepared, columns=columns)

    def _with_people(self, prepared: Prepared, values: TableValues) -> dict[str, Column]:
        sdtypes = {name: values.sdtypes[name] for name in self._free_columns()}
        locales = [self.locales] if isinstance(self.locales, str) else list(self.locales or ["en_US"])
        columns = with_people(prepared.plain, prepared.columns, sdtypes, locales)
        for name, column in columns.items():
            if column.person and column.maker:
                columns[name] = replace(column, person=column.person | {"places": values.places})
        return columns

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
        # SDV sizes a made-up number by Python's `max` of the real ones, which cannot compare nulls.
        unknown = [name for name, each in self._declared().items() if each.sdtype == "unknown" and name in constrained]
        numbers = constrained[unknown].select_dtypes("number").ffill().bfill().fillna(0)
        self._data_processor.prepare_for_fitting(constrained.assign(**numbers))
        for key, transformer in copy.deepcopy(self._chosen_transformers).items():
            if set(key if isinstance(key, tuple) else [key]) <= set(constrained):
                self._data_processor.update_transformers({key: transformer})
            else:
                warnings.warn(
                    f"The transformer for {key!r} is not used: a constraint rewrites that column.", stacklevel=2
                )


def _find_rewritten(prepared: Prepared, constrained: pd.DataFrame, chained: list[Any]) -> tuple[list[str], list[str]]:
    """The columns that constraints drop or change, and those of them that the model needs a copy of."""
    rewritten = [
        name
        for name, column in prepared.columns.items()
        if chained
        and column.kind != "generated"
        and not (name in constrained and constrained[name].equals(prepared.plain[name]))
    ]
    carried = {name for constraint in chained for name in as_constraint(constraint).carried()}
    return rewritten, [name for name in rewritten if name not in carried or prepared.columns[name].nullable]
