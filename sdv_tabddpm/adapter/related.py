"""The drop-in synthesizer of related tables."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
import pandas as pd
from sdv.errors import InvalidDataError, NotFittedError, RefitWarning, SynthesizerInputError
from sdv.logging import disable_single_table_logger
from sdv.metadata import Metadata
from sdv.multi_table.base import BaseMultiTableSynthesizer

from tabddpm_onnx.core.columns.cells import Request
from tabddpm_onnx.core.drawing.completion import ATTEMPTS
from tabddpm_onnx.core.drawing.pipeline import null_flag
from tabddpm_onnx.core.drawing.requests import check_conditions, check_keys
from tabddpm_onnx.core.families.drawing import Drawing
from tabddpm_onnx.core.families.keys import ForeignKey, Tables
from tabddpm_onnx.core.families.orders import BATCH_ROWS, Order, sizes_at, with_conditions
from tabddpm_onnx.core.families.restoring import Restoration, Restored
from tabddpm_onnx.core.families.shown_rules import shown_rules
from tabddpm_onnx.core.io.progress import stage
from tabddpm_onnx.core.values.mending import Mender

from ..detect.catalogues import tables_of_people, tables_of_things, tables_with_details
from ..model.families import FittedFamilies, Interrupted, fit_families
from ..model.options import Options
from ..related.labels import labels_of_parents
from ..related.links import parent_positions, parents_first
from ..related.people import people_of
from ..related.planning import Joined, Planner, Real
from ..related.pointers import kept_cells, with_pointers
from ..schema.dataset import Schema, listed
from ..schema.metadata import foreign_keys_of, to_metadata
from ..storage.checkpoint import is_of_unhidden_rows
from ..storage.families import CheckpointFolder
from ..table.crowd import Pairs
from ..table.guards import TableError, with_text_names
from .base import SavedWhole
from .description import describe_table
from .errors import as_input_error, as_invalid_data
from .learned_tables import of_user
from .members import adopt, drawer_of, to_learn, without_links
from .pickling import from_state, to_state
from .pipeline import SdvPipeline
from .rows import RowSynthesizer, check_optimize
from .shortcuts import overriding
from .versions import as_sdv_takes, only_frame

OF_THE_SCHEMA = ("max_fit_seconds", "checkpoint_path")  # the other options go to each table
OF_GAUSSIAN_COPULA = ("default_distribution", "numerical_distributions")


def refuse_options(options: Mapping[str, Any]) -> None:
    if options.get("epsilon") is not None or options.get("delta") is not None:
        raise SynthesizerInputError(
            "`epsilon` and `delta` are for single tables. One person has many rows in related tables and sequences, "
            "and differential privacy would cover only one of them."
        )
    if options.get("person") not in (None, False):
        raise SynthesizerInputError("`person` is for one table. The keys of related tables and sequences tell theirs.")
    if options.get("recipe", "default") != "default":
        raise SynthesizerInputError("Related tables and sequences need recipe='default', which can be told a parent.")
    if options.get("optimize", "fidelity") != "fidelity":
        raise SynthesizerInputError(
            "Related tables and sequences have a speed model only in their export. Give `optimize` to `export_onnx`."
        )


def _key(name: str) -> str:
    """Where a processed table carries a real key, from which the fit finds the families."""
    return f"{name}#key"


class TabDDPMMultiTableSynthesizer(SavedWhole, BaseMultiTableSynthesizer):  # type: ignore[misc]
    """Diffusion models for related tables, with the methods of SDV's `HMASynthesizer`.

    Args:
        metadata, locales, verbose: As in SDV.
        reference_tables: Tables that are not drawn, such as a list of countries. Their real rows are copied into every
            sample, saved synthesizer and export.
        options: `TabDDPMSynthesizer`'s keywords, for every table; `set_table_parameters` changes them for one.
            `max_fit_seconds` is for all tables together, and `checkpoint_path` is a folder.
    """

    _synthesizer = RowSynthesizer
    _preprocessing_seconds = 0.0
    _dataset_schema: Schema | None = None  # if `fit` or a command read the tables
    _joined: Mapping[str, Joined] = MappingProxyType({})  # until the fit, if they were split off a flat table
    _restoration: Restoration | None = None  # then `metadata` is that of the tables with pointers

    def __init__(
        self,
        metadata: Any,
        locales: Sequence[str] = ("en_US",),
        verbose: bool = True,
        *,
        reference_tables: Sequence[str] = (),
        **options: Any,
    ) -> None:
        refuse_options(options)
        if options.get("checkpoint_path") is not None:
            options["checkpoint_path"] = os.fspath(options["checkpoint_path"])
        with as_input_error():
            Options(**{name: options.get(name) for name in OF_THE_SCHEMA})  # type: ignore[arg-type]
        names = [reference_tables] if isinstance(reference_tables, str) else reference_tables
        self.reference_tables = list(names or ())
        if unknown := [name for name in self.reference_tables if name not in metadata.tables]:
            raise SynthesizerInputError(f"`reference_tables` names {unknown[0]!r}, which is no table of the metadata.")
        if set(metadata.tables) <= set(self.reference_tables):
            raise SynthesizerInputError("There is no table to learn, apart from `reference_tables`.")
        self._options = {name: value for name, value in options.items() if name not in ("epsilon", "delta")}
        self._sequences: dict[str, str | None] = {}  # tables of sequences, each with its index
        self._families: FittedFamilies | None = None
        self._table_sizes: dict[str, int] = {}
        super().__init__(metadata, list(locales) if isinstance(locales, tuple) else locales)
        self.verbose = verbose

    def get_parameters(self) -> dict[str, Any]:
        """The arguments, apart from the metadata, that build this synthesizer again."""
        return {name: getattr(self, name) for name in ("locales", "verbose", "reference_tables")} | self._options

    def __getstate__(self) -> dict[str, Any]:
        return to_state(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(from_state(state))

    def get_metadata(self, version: str = "original") -> Any:
        """As in SDV. The `"original"` one describes the tables that `sample` gives."""
        if self._dataset_schema and version == "original":
            return Metadata.load_from_dict(to_metadata(self._dataset_schema))
        return super().get_metadata(version)

    def fit(self, data: Tables) -> None:
        """Learn the tables."""
        super().fit({name: rows for name, rows in data.items() if len(rows)} if self._restoration else data)

    def _keys(self) -> list[ForeignKey]:
        return foreign_keys_of(self._modified_multi_table_metadata.relationships)

    def _member(self, name: str, parameters: Mapping[str, Any]) -> RowSynthesizer:
        table = self._modified_multi_table_metadata.tables[name].to_dict()
        table = without_links(table, [each.columns[0] for each in self._keys() if each.child == name])
        options = {key: value for key, value in self._options.items() if key not in OF_THE_SCHEMA}
        with disable_single_table_logger():
            metadata = Metadata.load_from_dict({"tables": {name: table}})
            return RowSynthesizer(metadata, **{"locales": self.locales, **options, **parameters})

    def _initialize_models(self) -> None:
        names = self._modified_multi_table_metadata.tables
        self._table_synthesizers = {name: self._member(name, self._table_parameters[name]) for name in names}
        self._fitted = False

    def set_table_parameters(self, table_name: str, table_parameters: Mapping[str, Any]) -> None:
        """`TabDDPMSynthesizer`'s keywords, for one table. Its constraints stay."""
        self._validate_table_name(table_name)
        refuse_options(table_parameters)
        if table_parameters.get("checkpoint_path") is not None:
            raise SynthesizerInputError("`checkpoint_path` is for all tables together. Give it to the synthesizer.")
        if ignored := [name for name in table_parameters if name in OF_GAUSSIAN_COPULA]:
            warnings.warn(f"TabDDPM learns any distribution, and ignores {' and '.join(ignored)}.", stacklevel=2)
        parameters = self._table_parameters[table_name] | {
            name: value for name, value in table_parameters.items() if name not in ignored
        }
        member = self._member(table_name, parameters)
        if constraints := self._table_synthesizers[table_name].get_constraints():
            member.add_constraints(constraints)
        self._table_synthesizers[table_name], self._table_parameters[table_name] = member, parameters
        self._fitted = False

    def get_table_parameters(self, table_name: str) -> dict[str, Any]:
        """As in SDV."""
        return dict(super().get_table_parameters(table_name), synthesizer_name="TabDDPMSynthesizer")

    def auto_assign_transformers(self, data: Tables) -> None:
        for name, frame in data.items():
            self._validate_table_name(name)
            member = self._table_synthesizers[name]
            with _naming(name):
                member.auto_assign_transformers(as_sdv_takes(frame, member.metadata))

    def _linked(self, data: Tables) -> Tables:
        """The tables after the constraints that span several, once it is clear that they hang together."""
        if not isinstance(data, Mapping):
            raise SynthesizerInputError(f"The data must be {{table name: DataFrame}}, not a {type(data).__name__}.")
        tables, named = self._original_metadata.tables, {}
        if self._restoration:
            frames = with_pointers((dataset := of_user(self, data)).tables, self._restoration)
            self._restoration.cells.update({name: kept_cells(dataset, name) for name in self._restoration.cells})
            data = {name: frames[name][list(table.columns)] for name, table in tables.items()}
        problems = [f"Table {name!r} is not in the metadata." for name in data if name not in tables]
        problems += [f"Table {name!r} is in the metadata, but not in the data." for name in tables if name not in data]
        if problems:
            raise InvalidDataError(problems)
        for name, table in tables.items():
            with _naming(name):
                named[name] = with_text_names(data[name])
                if missing := [column for column in table.columns if column not in named[name]]:
                    raise TableError(f"Column {missing[0]!r} is in the metadata, but not in the data.")
        named = self._validate_transform_constraints(named, enforce_constraint_fitting=True)
        with as_invalid_data():
            parents_first(named, self._keys())
            for relationship in self._keys():
                parent_positions(relationship, named)
                keys = named[relationship.child][relationship.columns[0]]
                is_key = self._modified_multi_table_metadata.tables[relationship.child].primary_key == keys.name
                if is_key and (keys.hasnans or not keys.is_unique):
                    raise TableError(
                        f"Column {keys.name!r} is the key of table {relationship.child!r}, but is null or repeats."
                    )
        return named

    def validate(self, data: Tables) -> None:
        for name, frame in self._linked(data).items():
            member = self._table_synthesizers[name]
            with _naming(name):
                member.validate(as_sdv_takes(frame, member.metadata))

    def _people(self, tables: Tables) -> dict[str, Pairs]:
        if self._joined:
            return {name: joined.people for name, joined in self._joined.items()}
        # A lone sequence is a series in time, each of whose rows counts.
        owners = [key.parent for key in self._keys() if key.child in self._sequences and len(tables[key.parent]) > 1]
        people, kept = {*owners, *tables_of_people(tables)}, set(self.reference_tables)
        found = people_of(
            tables, self._keys(), people - kept, self._detailed() - kept, [*kept, *tables_of_things(tables)]
        )
        return {name: each.pairs for name, each in found.items()}

    def _detailed(self) -> set[str]:
        tables = self._modified_multi_table_metadata.tables
        return set(tables_with_details({name: each.columns for name, each in tables.items()}))

    def preprocess(self, data: Tables) -> Tables:
        """The processed tables, with their real keys, for `fit_processed_data`. Any earlier fit is forgotten."""
        if self._fitted:
            warnings.warn("This synthesizer was fitted. Fit it again before sampling.", RefitWarning, stacklevel=2)
        self._fitted, started, processed = False, time.perf_counter(), {}
        with stage("Preparing", shown=self.verbose), disable_single_table_logger():
            people = self._people(linked := self._linked(data))
            is_unhidden = is_of_unhidden_rows(self._options.get("checkpoint_path"))
            shared = {"_dataset_schema": self._dataset_schema, "_resumes_unhidden": lambda: is_unhidden}
            entries = {name: table.columns for name, table in self._modified_multi_table_metadata.tables.items()}
            for name, frame in linked.items():
                member = self._table_synthesizers[name]
                given, member._fitted = as_sdv_takes(frame, member.metadata), False
                own = [key for key in self._keys() if key.child == name]
                labels = cache(partial(labels_of_parents, own, linked, entries, self.reference_tables))
                with _naming(name), overriding(member, _people=people.get(name), _of_parents=labels, **shared):
                    if name in self.reference_tables:
                        member.validate(given)
                        processed[name] = frame
                        continue
                    rows = only_frame(member.preprocess(given)).reset_index(drop=True)
                foreign = [key.columns[0] for key in own]
                keys = foreign + [each.parent_columns[0] for each in self._keys() if each.parent == name]
                rows = rows.drop(columns=list(map(null_flag, foreign)), errors="ignore")
                processed[name] = rows.assign(**{_key(key): frame[key].to_numpy(object) for key in keys})
        self._original_table_columns = {name: {str(header): header for header in data[name]} for name in data}
        self._preprocessing_seconds = time.perf_counter() - started
        return processed

    def _augment_tables(self, processed_data: Tables) -> Tables:
        return processed_data

    def _model_tables(self, augmented_data: Tables) -> None:
        started, members = time.perf_counter() - self._preprocessing_seconds, self._table_synthesizers
        real, tables = {}, {}
        people = {*tables_of_people(augmented_data), *self._detailed()} if self._restoration else set()
        for name, frame in augmented_data.items():
            if name in self.reference_tables:
                prepared = members[name]._as_it_is(frame)
                real[name] = Real(prepared.plain.join(prepared.words), prepared.columns)
                continue
            if (column_set := members[name]._column_set) is None:
                raise NotFittedError("Call `preprocess` before `fit_processed_data`.")
            keys = {key: frame[_key(key)].to_numpy() for key in column_set.columns if _key(key) in frame}
            tables[name], plain = to_learn(members[name], frame.drop(columns=list(map(_key, keys))))
            index, is_sequence = self._sequences.get(name), name in self._sequences
            joined, crowd = self._joined.get(name), tables[name].crowd
            real[name] = Real(
                plain.assign(**keys), column_set.columns, index, is_sequence, joined, crowd, name in people
            )
        options = {name: replace(Options.among(vars(members[name])), verbose=self.verbose) for name in tables}
        path, seconds = self._options.get("checkpoint_path"), self._options.get("max_fit_seconds")
        checkpoints = None if path is None else CheckpointFolder(path)
        with as_invalid_data():
            planner = Planner(real, self._keys(), self.reference_tables, has_open_totals=bool(self._restoration))
            left = seconds and max(seconds / 2, seconds - (time.perf_counter() - started))
            try:
                fitted = fit_families(planner, tables, options, left, checkpoints)
            except Interrupted:
                rest = f"Fitting again resumes from the checkpoint {path}" if path else "There is no checkpoint"
                raise KeyboardInterrupt(f"Fit interrupted. {rest}.") from None
        for name, table in fitted.tables.items():
            adopt(members[name], table, tables[name].frame)
        self._families, self._table_sizes = fitted, {name: table.rows for name, table in fitted.plan.items()}
        self.reset_sampling()
        if checkpoints:
            checkpoints.remove()

    def _resize(self, rows: Mapping[str, int]) -> None:
        """The rows that a scale of 1 gives. One scale for all tables will not do after a fit on a part of some."""
        assert self._families is not None
        plan = {name: replace(table, rows=rows[name]) for name, table in self._families.plan.items()}
        self._families, self._table_sizes = replace(self._families, plan=plan), {name: rows[name] for name in plan}

    def _learned(self) -> FittedFamilies:
        if not (self._fitted and self._families):
            raise NotFittedError("This synthesizer has not been fitted. Fit it first.")
        names = [name for name in self._families.plan if name not in self._families.kept]
        return replace(self._families, tables={name: self._table_synthesizers[name]._table() for name in names})

    def _set_seed(self, seed: int) -> None:
        self._numpy_seed = int(np.random.SeedSequence(seed).generate_state(1)[0])

    def _drawing(self, attempts: int = ATTEMPTS, seeds: Sequence[int] = ()) -> Drawing:
        """Without `seeds` it continues the stream that SDV keeps for this synthesizer, in `_set_temp_numpy_seed`."""
        fitted, seeds = self._learned(), seeds or np.random.randint(2**31, size=4).tolist()  # noqa: NPY002
        random = np.random.default_rng([*seeds, self._options.get("random_state") or 0])
        drawers = {
            name: drawer_of(self._table_synthesizers[name], fitted.choosers.get(name), random, attempts)
            for name in fitted.tables
        }
        return Drawing.start(fitted.plan, fitted.kept, drawers, random)

    def _sizes(self, scale: float) -> dict[str, int]:
        """A kept row that has a drawn one to itself, as a shop has its manager, needs that row at any scale."""
        plan, late = self._learned().plan, self._restoration.late if self._restoration else []
        keys = [
            each.key for each in late if each.is_unique and each.share == 1 and each.key.child in self.reference_tables
        ]
        return sizes_at(plan, scale, {key.parent: plan[key.child].rows for key in keys})

    def _request(self, name: str, known: pd.DataFrame) -> Request:
        member = self._table_synthesizers[name]
        with as_input_error():
            request = check_conditions(
                pipeline := SdvPipeline(member), known, enforce_bounds=member.enforce_min_max_values
            )
            check_keys(pipeline, known)
        return request

    def _sample(
        self,
        scale: float,
        batch_size: int | None = None,
        max_tries_per_batch: int = ATTEMPTS,
        roots: Mapping[str, Request] = MappingProxyType({}),
        conditions: Mapping[str, Request] = MappingProxyType({}),
    ) -> Tables:
        """`roots` ask for single rows, and each of the `conditions` for all rows of its table."""
        drawing, sizes, orders = self._drawing(max_tries_per_batch), self._sizes(scale), {}
        for name, drawer in drawing.drawers.items():
            rows = roots[name].rows if name in roots else sizes[name]
            SdvPipeline(self._table_synthesizers[name]).check_stocks(dict.fromkeys(drawer.pipeline.columns, rows))
            orders[name] = Order(rows, True, given=roots.get(name), batch_rows=batch_size or BATCH_ROWS, is_firm=True)
        with stage("Sampling", shown=self.verbose):
            drawn = drawing.draw(with_conditions(drawing.database.plan, orders, conditions))
        tables = {name: drawn[name] for name in self._table_synthesizers}
        tables = self._reverse_transform_constraints(tables) if self.constraints else tables
        if not self._restoration:
            return tables
        restored = Restored.start(self._restoration)
        for name, needs in self._restoration.requirements.items():
            restored.add(name, tables, Mender(needs, drawing.drawers[name].pipeline.columns))
        restored.fill_late_keys(restored.tables)
        return {name: restored.tables[name].reset_index(drop=True) for name in self._restoration.shown}

    def _sample_given(self, scale: float, **asked: Any) -> Tables:
        """With the user's own headers, and from the stream that SDV keeps for this synthesizer."""
        with self._set_temp_numpy_seed(), disable_single_table_logger():
            tables = self._sample(scale, **asked)
        return {name: rows.rename(columns=self._original_table_columns.get(name, {})) for name, rows in tables.items()}

    def sample_from_conditions(self, conditions: Sequence[Any]) -> Tables:
        """Roots that meet SDV's `Condition`s, each with its `table_name`, and all that descends from them.

        Other tables follow in proportion.
        """
        plan, parts = self._learned().plan, dict[str, list[Request]]()
        roots = [name for name, table in plan.items() if not (table.main or table.is_kept)]
        for condition in conditions:
            name = condition.table_name or (roots[0] if len(roots) == 1 else None)
            if name not in roots:
                raise SynthesizerInputError(
                    f"A condition's `table_name` must be a root, {listed(roots)}, not {name!r}."
                )
            [known] = RowSynthesizer._make_condition_dfs([condition])
            parts.setdefault(name, []).append(self._request(name, known))
        requests = {name: Request.joined(each) for name, each in parts.items()}
        if not (scale := max((each.rows / plan[name].rows for name, each in requests.items()), default=0)):
            raise SynthesizerInputError("The conditions ask for no rows.")
        return self._sample_given(scale, roots=requests)

    def get_rules(self) -> pd.DataFrame:
        """The rules found in the real rows, as `TabDDPMSynthesizer.get_rules` gives them, with each one's table."""
        fitted, copies = self._learned(), self._restoration.copies if self._restoration else []
        rules = [
            {"table": name, **each}
            for name in fitted.tables
            for each in shown_rules(fitted.plan, name, SdvPipeline(self._table_synthesizers[name]), copies)
        ]
        return pd.DataFrame(rules, columns=["table", "rule", "columns", "share"])

    def export_onnx(self, path: str | os.PathLike[str], *, optimize: Literal["fidelity", "speed"] = "fidelity") -> None:
        """Write one file that `tabddpm_onnx.Sampler` draws whole families from, without torch, SDV or RDT.

        With `optimize="speed"` the busiest tables get smaller, faster models.
        """
        self._export(path, optimize)

    def _export(self, path: str | os.PathLike[str], optimize: str, **joining: Any) -> None:
        from ..storage.family_export import export_families

        fitted, described = self._learned(), {}
        check_optimize(optimize)
        if self.constraints:
            raise ValueError("Cannot export a constraint across tables: it is code.")
        for name in fitted.tables:
            with _naming(name):
                described[name] = describe_table(self._table_synthesizers[name])
        for table in fitted.networks.values():
            table.options = replace(table.options, verbose=self.verbose)
        export_families(fitted, described, path, self._restoration, joining, for_speed=optimize == "speed")


@contextmanager
def _naming(table: str) -> Iterator[None]:
    """An error about a column also names its table."""
    try:
        with as_invalid_data():
            yield
    except InvalidDataError as error:
        raise InvalidDataError([f"Table {table!r}: {each}" for each in error.errors]) from error


# Pickles then import the package, which imports SDV first. See `__init__.py`.
TabDDPMMultiTableSynthesizer.__module__ = "sdv_tabddpm"
