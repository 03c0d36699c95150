"""A synthesizer for a dataset: built, trained, loaded and drawn from in the same way for one table as for several."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from sdv import cag
from sdv.utils import load_synthesizer

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.drawing.completion import ATTEMPTS
from tabddpm_onnx.core.drawing.condition_text import read_conditions
from tabddpm_onnx.core.drawing.predicates import as_predicate, is_predicate
from tabddpm_onnx.core.drawing.requests import as_conditions
from tabddpm_onnx.core.families.keys import Tables
from tabddpm_onnx.core.families.orders import Addresses, is_far
from tabddpm_onnx.core.io.output import counted
from tabddpm_onnx.core.io.progress import describe_error, say, stage
from tabddpm_onnx.core.values.mending import Requirements

from ..io.json_files import is_path, read_json
from ..related.pointers import plan_pointers
from ..related.requirements import requirements_of
from ..schema.dataset import LONE_COPY, ColumnSchema, Dataset, Schema, TableSchema
from .constraints import columns_of
from .detection import load_metadata, metadata_of
from .making_up import seed_generators
from .related import TabDDPMMultiTableSynthesizer
from .synthesizer import TabDDPMSynthesizer
from .versions import as_sdv_takes

Fitted = TabDDPMSynthesizer | TabDDPMMultiTableSynthesizer
Condition = Mapping[Hashable, Any]
ROWS_PER_CHUNK = 20_000
FLAT_ROWS_PER_CHUNK = 500_000  # each is sorted as the real rows were
CHANCE = 3  # standard deviations, by which rules that fix the sizes of families may move a small table's
# A programmed constraint is code, which a file of data must not name.
CONSTRAINTS = ("FixedCombinations", "FixedIncrements", "Inequality", "OneHotEncoding", "Range")


def _read_constraint(entry: Any, origin: object, *, is_related: bool) -> Any:
    """SDV's own loader is in version 2 only, and skips what it cannot load."""
    if not isinstance(entry, dict) or not isinstance(entry.get("parameters"), dict):
        raise ValueError(f'{origin} must hold a list of constraints, each with a "class_name" and "parameters".')
    if (name := entry.get("class_name")) not in CONSTRAINTS:
        raise ValueError(f"{origin} has the constraint {name!r}, which is not one of {', '.join(CONSTRAINTS)}.")
    try:
        # A single table is the one meant, whatever it was called where the file was written.
        return getattr(cag, name)(**entry["parameters"] | ({} if is_related else {"table_name": None}))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{origin} has a {name} that is not valid: {error}") from error


def _read_constraints(given: Any, origin: object, *, is_related: bool) -> list[Any]:
    """From SDV's objects, their JSON, or a file of it."""
    entries = read_json(given) if (is_file := is_path(given)) else given or []
    return [
        _read_constraint(each, origin, is_related=is_related) if is_file or isinstance(each, dict) else each
        for each in (entries if isinstance(entries, list | tuple) else [{}])
    ]


def _build(dataset: Dataset, settings: Mapping[str, Any], constraints: Sequence[Any]) -> Fitted:
    schema = dataset.schema
    settings = {**settings, "locales": [schema.locale]} if schema.locale else settings
    if not dataset.is_related:
        decimal = schema.tables[dataset.only_name].decimal
        single = TabDDPMSynthesizer(metadata_of(dataset), decimal=decimal, **settings)  # type: ignore[arg-type]
        if not single.epsilon and (needs := requirements_of(dataset, dataset.only_name)) != Requirements():
            single._requirements = needs
        single._entities = dataset.entities
        return single
    every = [name for table in schema.tables.values() for name in table.columns]
    description, restoration = plan_pointers(
        dataset, [name for each in constraints for name in columns_of(each) or every]
    )
    kept = [name for name in schema.references if name in description["tables"]]
    related = TabDDPMMultiTableSynthesizer(load_metadata(description), reference_tables=kept, **settings)
    for name in (name for name in schema.tables if name in description["tables"] and schema.tables[name].decimal):
        related.set_table_parameters(name, {"decimal": schema.tables[name].decimal})
    related._restoration = restoration
    return related


def _in_words(epsilon: float, delta: float, person: str | None = None, max_rows_per_person: int = 1) -> str:
    budget = f"epsilon={epsilon:g}, delta={delta:g}"
    if person is None:
        return f"Differentially private for each row: {budget}."
    return (
        f"Differentially private for each person of {person!r}, with all their rows: {budget}. At most "
        f"{max_rows_per_person:,} of each one's rows counted ({option('max_rows_per_person')}), and no row without a "
        "person. The copy's rows are drawn one by one, so its people are not kept whole."
    )


class Training:
    """Making one prepares the tables, which refuses what cannot be learned. `fitted_on` are `real`, or a part of it."""

    def __init__(self, real: Dataset, fitted_on: Tables, settings: Mapping[str, Any], constraints: Any) -> None:
        origin = constraints if is_path(constraints) else option("constraints")
        constraints = _read_constraints(constraints, origin, is_related=real.is_related)
        self.synthesizer, self._real = _build(real, settings, constraints), real
        self.synthesizer._dataset_schema, self._checkpoint = real.schema, settings.get("checkpoint_path")
        try:
            if constraints:
                self.synthesizer.add_constraints(constraints)
        except Exception as error:  # SDV has several classes for this
            raise ValueError(f"{origin} does not suit the table{'s' * real.is_related}: {error}") from error
        data = {name: rows.set_axis(real.headers.get(name, rows.columns), axis=1) for name, rows in fitted_on.items()}
        with stage("Preparing", shown=settings["verbose"] and not real.is_related), warnings.catch_warnings():
            # Of a database's dates, SDV warns both with a format and without one.
            warnings.filterwarnings("ignore", "The datetime format for column .* could not be verified")
            given = data if real.is_related else as_sdv_takes(data[real.only_name], self.synthesizer.metadata)
            self._processed = self.synthesizer.preprocess(given)

    @property
    def _has_checkpoint(self) -> bool:
        return bool(self._checkpoint) and os.path.exists(self._checkpoint or "")

    def _train(self, partly_trained: str | None) -> None:
        synthesizer, resume = self.synthesizer, f"Run it again to resume from {self._checkpoint}."
        try:
            if isinstance(synthesizer, TabDDPMSynthesizer):
                return synthesizer.fit_processed_data(self._processed, keep_checkpoint=True)
            synthesizer.fit_processed_data(self._processed)
            synthesizer._resize({name: len(rows) for name, rows in self._real.with_shared_ids().tables.items()})
        except SystemExit:
            if self._has_checkpoint:
                say(f"Terminated. {resume}")
            raise
        except KeyboardInterrupt:
            # A half-trained model must not pass for a finished one, so only the checkpoint is kept.
            message = f", and nothing was written. With {option('checkpoint')} a fit can be resumed."
            if self._has_checkpoint:
                message = f". {resume}"
            elif partly_trained and synthesizer._fitted:
                synthesizer.save(partly_trained)
                message = f". The partly trained synthesizer is in {partly_trained}."
            raise KeyboardInterrupt(f"interrupted{message}") from None

    def _say_what_was_learned(self) -> None:
        epsilon, found = getattr(self.synthesizer, "epsilon", None), self.synthesizer.get_rules()
        if rules := (found["table"] + ": " + found["rule"] if "table" in found else found["rule"]).tolist():
            source = "private" if epsilon else "real"
            say("\n  ".join([f"Rules found in the {source} rows, which synthetic rows keep too:", *rules]))
        if epsilon:
            say(_in_words(**self.synthesizer._chosen_options().guarantee))

    def _way_on(self) -> str:
        if os.path.isfile(self._checkpoint or ""):
            return f"The finished fit is in {self._checkpoint}: run it again, and it goes on from there."
        try:
            # In a new folder that only this user can read: a model holds real categories.
            self.synthesizer.save(rescued := Path(tempfile.mkdtemp(prefix="sdv-tabddpm-"), "model.pkl"))
        except OSError as error:
            return f"The fit could not be saved either ({describe_error(error)}). {option('checkpoint')} would keep it."
        return f"The finished fit is saved: go on with `sdv-tabddpm sample {rescued}`."

    @contextmanager
    def finished(self, partly_trained: str | None = None) -> Iterator[Fitted]:
        """Train, and keep the fit safe until the block has stored what it makes of it."""
        self._train(partly_trained)
        try:
            self._say_what_was_learned()
            yield self.synthesizer
        except BrokenPipeError:  # the reader has all that it wanted
            raise
        except Exception as error:
            raise RuntimeError(f"{describe_error(error).rstrip('.')}. {self._way_on()}") from error
        except BaseException:
            say(self._way_on())
            raise
        if os.path.isfile(self._checkpoint or ""):
            os.remove(self._checkpoint or "")


def load(path: str) -> Fitted:
    try:
        synthesizer = load_synthesizer(path)
    except OSError:
        raise
    except Exception as error:  # unpickling can fail in any way
        hint = " To sample an export, use `tabddpm-onnx sample`." if path.endswith(".onnx") else ""
        raise ValueError(f"Cannot load {path} as a saved synthesizer: {str(error).rstrip('.')}.{hint}") from error
    if not isinstance(synthesizer, Fitted):
        raise ValueError(f"{path} holds a {type(synthesizer).__name__}, not a synthesizer of one or related tables.")
    return synthesizer


def schema_of(synthesizer: Fitted) -> Schema:
    """One that was fitted through SDV's methods knows only its columns."""
    tables = synthesizer.get_metadata().tables
    columns = {
        name: {each: ColumnSchema(entry=entry) for each, entry in tables[name].columns.items()} for name in tables
    }
    schema = synthesizer._dataset_schema or Schema({name: TableSchema(each) for name, each in columns.items()})
    is_lone = isinstance(synthesizer, TabDDPMSynthesizer) and (schema.lone_name or not synthesizer._dataset_schema)
    return replace(schema, lone_name=LONE_COPY) if is_lone else schema


def noisy_count(synthesizer: Fitted) -> int:
    """Of a private fit's real rows, apart from any that lack their person. Known once the table is preprocessed."""
    return int(synthesizer._noisy_count or 0)


def _addresses(related: TabDDPMMultiTableSynthesizer) -> Addresses:
    drawn = {name: each for name, each in related._table_synthesizers.items() if name not in related.reference_tables}
    return Addresses({name: each._columns().values() for name, each in drawn.items()}, related._keys())


def checked_condition(synthesizer: Fitted, condition: Condition | Sequence[str]) -> Condition:
    """Values that no row could have are refused here, which needs no trained model."""
    if not condition:
        return {}
    if isinstance(synthesizer, TabDDPMSynthesizer):
        columns, enforce_bounds = synthesizer._columns(), synthesizer.enforce_min_max_values
    else:
        columns, enforce_bounds = _addresses(synthesizer).columns, True
    condition = condition if isinstance(condition, Mapping) else read_conditions(condition, columns)
    for header, asked in condition.items():
        if (column := columns.get(str(header))) is None:
            raise ValueError(f"The table has no column {header!r} for {option('condition')}.")
        if is_predicate(column, asked):
            as_predicate(column, asked, enforce_bounds=enforce_bounds)
        else:
            column.check_condition(column.to_plain(pd.Series([asked])), enforce_bounds=enforce_bounds)
    return condition


def reseed(synthesizer: Fitted, seed: int) -> None:
    """The seed decides keys and PII too."""
    if isinstance(synthesizer, TabDDPMSynthesizer):
        synthesizer._validate_fit_before_sample()
        synthesizer._set_random_state(seed)
        members = list(synthesizer._related._table_synthesizers.values()) if synthesizer._flat else [synthesizer]
    else:
        synthesizer._set_seed(seed)
        members = list(synthesizer._table_synthesizers.values())
    for member in members:
        seed_generators(member._data_processor, member._table_name, seed, member.random_state)


def _frames(synthesizer: Fitted, rows: int, condition: Condition) -> Iterator[pd.DataFrame]:
    synthesizer._check_keys([pd.DataFrame(index=pd.RangeIndex(rows))])
    step = FLAT_ROWS_PER_CHUNK if synthesizer._flat else ROWS_PER_CHUNK
    for first in range(0, max(rows, 1), step):
        known = as_conditions(condition, size := min(step, rows - first))
        if condition and size:
            synthesizer._validate_conditions([known])
        if synthesizer._flat and size:
            frame = synthesizer._flat_rows(known, first=first)
        elif condition and size:
            frame = synthesizer._sample_with_conditions(known, ATTEMPTS, None)
        else:
            frame = synthesizer._sample_with_progress_bar(size, show_progress_bar=False)
        if len(frame) < size:
            raise ValueError("Too few rows met the keys, constraints and conditions, so nothing was written.")
        yield frame


def draw(synthesizer: Fitted, rows: int, scale: float, condition: Condition) -> Iterator[Tables]:
    """So many `rows` of one table, in chunks; or related tables at that `scale`, in one."""
    if isinstance(synthesizer, TabDDPMSynthesizer):
        frames = counted(_frames(synthesizer, rows, condition), rows, quiet=not synthesizer.verbose)
        yield from (dict.fromkeys(synthesizer.metadata.tables, frame) for frame in frames)
        return
    asked = _addresses(synthesizer).by_table(condition)
    conditions = {name: synthesizer._request(name, as_conditions(own, 1)) for name, own in asked.items()}
    drawn = synthesizer._sample_given(float(scale), conditions=conditions)
    for name, wanted in () if condition else synthesizer._sizes(scale).items():
        got = len(drawn[name]) if name in drawn else wanted
        if is_far(got, wanted) and (not got or abs(got - wanted) > CHANCE * wanted**0.5):
            raise ValueError(
                f"{name!r} would have {got:,} rows in place of {wanted:,}, since no more fit its keys, constraints and "
                "rules. Nothing was written."
            )
    yield drawn
