"""With `epsilon`, private rows take the place of the real ones before SDV, RDT or the model sees any."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Mapping, Sequence
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sdv import cag
from sdv.errors import SynthesizerInputError
from sdv.metadata import Metadata

from ..detect.declared import person_entry
from ..model.options import Options
from ..privacy.variables import Ties, Variables
from ..table.guards import TableError, with_text_names
from ..table.preparation import read_plain
from .constraints import columns_of, name_of
from .errors import as_input_error, as_invalid_data
from .preprocessing import check_one_table
from .sampling import SamplingSynthesizer
from .shortcuts import overriding
from .versions import only_frame

FEWEST_VALID = 0.02  # of the private rows, that must meet a constraint


def with_person_made_up(metadata: Any, person: Hashable | None) -> Any:
    if person is None or person is False:
        return metadata
    description = metadata.to_dict()
    for columns in (table["columns"] for table in description["tables"].values()):
        if str(person) in columns:
            columns[str(person)] = person_entry(columns[str(person)])
    return Metadata.load_from_dict(description)


class PrivateSynthesizer(SamplingSynthesizer):
    _is_private = False  # since it was built, so that no state of it has met a real row

    _released: tuple[Any, ...] | None = None  # what tells the rows that `preprocess` gave

    _noisy_count: int | None = None  # of the real rows

    def _chosen_options(self) -> Options:
        return Options.among(vars(self))

    def _declare_public(self, public: Mapping[Hashable, Sequence[Any]] | None) -> None:
        self.public = copy.deepcopy(public)
        if self.epsilon is None:
            if public is not None:
                raise SynthesizerInputError("`public` belongs to a differentially private fit. Give `epsilon` too.")
            return
        import_module("..privacy.ledger", __package__)  # names the extra, if it is missing
        self._is_private = True
        with as_input_error():
            Variables(self._declared(), public, Ties())

    def add_constraints(self, constraints: list[Any]) -> None:
        """As in SDV. With `epsilon` they are copied, or another synthesizer could fit them to the real rows."""
        if self._is_private and isinstance(constraints, list):
            if fitted := [each for each in constraints if getattr(each, "_fitted", False)]:
                raise SynthesizerInputError(
                    f"The constraint {name_of(fitted[0])} has been fitted, so it may hold real values. With "
                    "`epsilon`, make a new one."
                )
            person = self._chosen_options().person
            if tied := [each for each in constraints if person in (columns_of(each) or ())]:
                raise SynthesizerInputError(
                    f"The constraint {name_of(tied[0])} names the `person`, {person!r}, whose column is made up."
                )
            constraints = copy.deepcopy(constraints)
        super().add_constraints(constraints)

    def _constraints_on_columns(self) -> list[Any]:
        """One on a column that an earlier constraint makes is left to SDV's own check."""
        constraints, declared = self._chained_constraints + self._reject_sampling_constraints, self._declared()
        return [each for each in constraints if set(columns_of(each) or ()) <= set(declared)]

    def _ties(self) -> Ties:
        ties = Ties()
        for constraint in self._constraints_on_columns():
            kind, names = type(constraint), columns_of(constraint) or []
            if kind in (cag.FixedCombinations, cag.OneHotEncoding):
                ties.combinations.append(names)
            elif kind in (cag.Inequality, cag.Range):
                ties.orders.extend(pairwise(names))
            elif kind is cag.FixedIncrements:
                ties.increments[names[0]] = constraint.increment_value
        return ties

    def _meeting_constraints(self, rows: pd.DataFrame) -> pd.DataFrame:
        plain, is_valid = read_plain(rows, self._declared()).plain, np.ones(len(rows), dtype=bool)
        tables, metadata = {self._table_name: plain}, self._original_metadata
        for constraint in copy.deepcopy(self._constraints_on_columns()):
            if type(constraint) is cag.FixedCombinations:
                continue  # it is met by whichever combinations there are
            if columns_of(constraint) is None:
                constraint._table_name = self._table_name  # SDV's own `fit` refuses rows that break it
                constraint._fit(tables, metadata)
            is_valid &= np.asarray(constraint._is_valid(tables, metadata)[self._table_name], dtype=bool)
            if is_valid.mean() < FEWEST_VALID:
                raise TableError(
                    f"Almost none of the private rows meet the constraint {name_of(constraint)}. Noisy marginals "
                    "keep no exact formula: leave out the derived column, and compute it from the synthetic rows."
                )
        return rows[is_valid].reset_index(drop=True)

    def _private(self, data: Any) -> Any:
        """Private rows in the form of `data`, of which only the headers are looked at here."""
        from ..privacy.release import release

        if not self._is_private:
            raise SynthesizerInputError("Give `epsilon` when you build the synthesizer.")
        check_one_table(data)
        frame, declared, options = only_frame(data), self._declared(), self._chosen_options()
        if options.person is not None and declared[options.person].kind != "generated":
            raise SynthesizerInputError(
                f"Column {options.person!r} is the `person`, so with `epsilon` its transformer must make up its values."
            )
        with as_invalid_data():
            is_frame = isinstance(frame, pd.DataFrame)
            names = with_text_names(pd.DataFrame(0, [0], frame.columns) if is_frame else frame).columns
            if differing := set(names) ^ set(declared):
                raise TableError(f"Column {min(differing)!r} is not in both the table and the metadata.")
            variables = Variables(declared, self.public, self._ties())
            released = release(frame.set_axis(names, axis=1), variables, options)
            rows = self._meeting_constraints(released.rows)[names].set_axis(frame.columns, axis=1)
        self._noisy_count = released.count
        return dict.fromkeys(data, rows) if isinstance(data, dict) else rows

    def _mark_of(self, processed: pd.DataFrame) -> tuple[Any, ...]:
        return *self._chosen_options().guarantee.values(), int(pd.util.hash_pandas_object(processed, index=False).sum())

    def _preprocess_private(self, rows: Any) -> Any:
        processed = super().preprocess(rows)
        self._released = self._mark_of(only_frame(processed))
        return processed

    def _check_released(self, processed: pd.DataFrame) -> None:
        if self.epsilon is not None and self._released != self._mark_of(processed):
            raise SynthesizerInputError(
                "With `epsilon`, `fit_processed_data` takes only the rows that this synthesizer's `preprocess` gave."
            )

    def preprocess(self, data: Any) -> Any:
        """The processed table, for `fit_processed_data`. Any earlier fit is forgotten.

        With `epsilon` its rows are the private ones, and each call spends the budget again.
        """
        return super().preprocess(data) if self.epsilon is None else self._preprocess_private(self._private(data))

    def fit(self, data: Any) -> None:
        """Learn the table."""
        if self.epsilon is None:
            super().fit(data)
            return
        rows = self._private(data)  # first, because SDV's `fit` logs the number of rows
        with overriding(self, preprocess=self._preprocess_private):
            super().fit(rows)

    def validate(self, data: Any) -> None:
        """Check the table against the metadata and the constraints. No `epsilon` covers what this says."""
        SamplingSynthesizer.validate(self if self.epsilon is None else copy.deepcopy(self), data)

    def auto_assign_transformers(self, data: Any) -> None:
        """As in SDV. With `epsilon` it is refused, for SDV would look at the rows."""
        if self.epsilon is not None:
            raise SynthesizerInputError("With `epsilon`, transformers cannot be assigned from the real rows.")
        super().auto_assign_transformers(data)

    def get_info(self) -> dict[str, Any]:
        """SDV's facts, and a private fit's `epsilon` and `delta`, with any `person` and `max_rows_per_person`."""
        return super().get_info() | (self._model.options.guarantee if self._fitted and self._model else {})
