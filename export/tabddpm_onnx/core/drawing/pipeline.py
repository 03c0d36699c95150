"""The way between the network and the user's columns, in both directions."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..columns.cells import Cells, Request, overwrite
from ..columns.column import Column, as_frame, as_series
from ..columns.constraints import Constraint
from ..columns.layout import Flags, Floats, Known, Layout, Positions
from ..rules.kinds import Rule
from ..rules.repair import NEAR
from ..rules.rulebook import Rulebook
from ..values.lexicon import Lexicon
from ..values.made_up import MadeUp

Columns = TypeVar("Columns", pd.DataFrame, dict[str, Any])
CONTEXT, OF_FAMILY, OF_COPY = "#context", "#family", "#copy"


def companion(name: str) -> str:
    """The model's own copy of a column that a constraint rewrites. It exists to be conditioned on."""
    return f"{name}#given"


def null_flag(name: str) -> str:
    """The model's column that says where a generated column is null."""
    return f"{name}#is_null"


def word_flag(name: str) -> str:
    """The model's column that says which word stands where a number or date is null. Elsewhere it means nothing."""
    return f"{name}#word"


def as_context(name: str) -> str:
    """A float that the network is always told and never draws, such as a parent's column. Rules may read it."""
    return readable(name) + CONTEXT


def of_family(name: str) -> str:
    """A column that a row draws for its family's sake, such as its number of children. The user never gets it."""
    return name + OF_FAMILY


def of_copy(name: str) -> str:
    """The model's column that says whether a copied column has its ancestor's value."""
    return name + OF_COPY


def is_unseen(name: str) -> bool:
    return name.endswith((OF_FAMILY, OF_COPY))


def is_context(name: str) -> bool:
    return name.endswith(CONTEXT)


def is_of_family(name: str) -> bool:
    return name.endswith(OF_FAMILY)


def readable(text: str) -> str:
    return text.replace(CONTEXT, "").replace(OF_FAMILY, "")


def context_columns(rules: Iterable[Rule]) -> dict[str, Column]:
    """The context that rules read. Being floats already, each passes for a number."""
    names = (name for rule in rules for name in rule.columns if is_context(name))
    return {name: Column(name, readable(name), "number", {"name": "float64"}, True) for name in names}


def flag_column(name: str) -> Column:
    return Column(null_flag(name), name, "category", {"name": "bool"}, False, categories=[False, True])


class Pipeline:
    """What lies between the network and the user's columns. Subclasses say who decodes."""

    def __init__(
        self,
        columns: list[Column],
        layout: Layout,
        constraints: list[Constraint],
        checks: list[Constraint],
        rewritten: list[str],
        native: list[str] | None,
        lexicon: Lexicon | None = None,
    ) -> None:
        self.columns = {column.name: column for column in columns}
        self.layout = layout
        # Of the generated columns whose nulls are learned. Each flag is a column of the plain frame.
        self.flags = {name: null_flag(name) for name in self.columns if null_flag(name) in layout.code_slots}
        self.plain_columns = self.columns | {flag: flag_column(name) for name, flag in self.flags.items()}
        self.words = {name: word_flag(name) for name in self.columns if word_flag(name) in layout.code_slots}
        self.plain_columns |= {
            flag: Column(flag, name, "category", {"name": "object"}, False, categories=self.columns[name].words)
            for name, flag in self.words.items()
        }
        self.rulebook = Rulebook(layout.rules, self.plain_columns | context_columns(layout.rules))
        self.made_up = MadeUp(columns, lexicon or Lexicon())
        self.constraints = constraints  # these rewrite columns, in this order
        self.checks = checks  # these only turn rows down
        self.rewritten = rewritten  # columns that reach the model only in another form
        self.native = native  # columns that the model can be told; None for all

    def encode(self, name: str, values: pd.Series) -> Mapping[str, Any]:
        """The processed columns for some values of one column; none if the model does not hold it."""
        raise NotImplementedError

    def outputs(self, name: str) -> list[str]:
        """The names of a column's processed columns."""
        raise NotImplementedError

    def decode(self, processed: dict[str, Floats], rows: Positions) -> pd.DataFrame:
        """Undo the transformers. The frame has a default index; `rows` are the positions it is for."""
        raise NotImplementedError

    def rebuild(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Undo the constraints. It may drop rows."""
        raise NotImplementedError

    def verdicts(self, frame: pd.DataFrame) -> dict[str, Flags]:
        """Which finished rows each constraint accepts."""
        return {
            f"the constraint {constraint.name}": constraint.is_valid(frame)
            for constraint in self.constraints + self.checks
            if set(constraint.columns) <= set(frame)
        }

    def can_be_told(self, name: str) -> bool:
        return self.native is None or name in self.native

    def as_held(self, cells: Cells) -> tuple[Cells, Cells]:
        """Known cells under the names that the model holds them by, and those that constraints derive from them."""
        cells = {name: self.plain_columns[name].nearest_seen(values) for name, values in cells.items()}
        derived: Cells = {}
        for constraint in self.constraints:
            derived |= constraint.derive(cells | derived)
        return {self.held_as(name): values for name, values in cells.items()}, derived

    def tell(self, request: Request) -> tuple[Known, Cells]:
        """The network's inputs, and the known cells of the columns that constraints derive."""
        held, derived = self.as_held({name: values for name, values in request.cells.items() if self.can_be_told(name)})
        known, derived = self.layout.unknown(request.rows), derived if self.native is None else {}
        for name, values in (held | derived).items():
            if len(values):
                self.layout.tell(known, values.index.to_numpy(), self.encode(name, values))
        for name, rows in request.not_null.items():
            self.layout.forbid_nulls(known, rows, self.outputs(self.held_as(name)))
        return known, derived

    def condition_on(self, name: str) -> str:
        """For messages, in which a flag goes by its column's name."""
        return f"the condition on {self.plain_columns[name].header!r}"

    def held_as(self, name: str) -> str:
        return companion(name) if name in self.rewritten else name

    def finish(self, frame: pd.DataFrame, request: Request, derived: Cells) -> tuple[pd.DataFrame, dict[str, Flags]]:
        """Undo the constraints so that they lead to the known cells, and judge the cells that could not be told."""
        told = {name: values for name, values in request.cells.items() if self.can_be_told(name)}
        overwrite(frame, derived | {name: values for name, values in told.items() if name not in self.rewritten})
        for constraint in reversed(self.constraints):
            constraint.reconcile(frame, told | derived)
            for name, needed in request.not_null.items():
                constraint.forbid_null(frame, name, frame.index.isin(needed))
        # Set aside, because SDV's constraints would drop them.
        flags = {flag: frame.pop(flag).astype(bool) for flag in self.flags.values()}
        aside = flags | {name: frame.pop(name) for name in [*filter(is_of_family, self.columns), *self.words.values()]}
        frame = self.rebuild(self.with_nulls(frame, flags))
        tied = {name: told[name] for each in self.constraints for name in each.columns if name in told}
        is_within = {f"the range of {name!r}": self.columns[name].fit_within(frame, tied) for name in self.rewritten}
        frame = self.snap(frame, {name: values[frame.index] for name, values in aside.items()})
        verdicts: dict[str, Flags] = {}
        for name, values in request.cells.items():
            if name not in told and self.plain_columns[name].kind != "generated":
                is_met = _matches(frame[name], values.reindex(frame.index)) | ~frame.index.isin(values.index)
                verdicts[self.condition_on(name)] = is_met & verdicts.get(self.condition_on(name), True)
        overwrite(frame, request.cells)
        return frame, verdicts | is_within

    def snap(self, frame: pd.DataFrame, more: Cells | None = None) -> pd.DataFrame:
        """The plain columns among those of `frame` and `more`."""
        cells = {str(name): values for name, values in frame.items()} | (more or {})
        columns = {name: column.snap(cells[name]) for name, column in self.plain_columns.items() if name in cells}
        return as_frame(columns, frame.index)

    def with_nulls(self, columns: Columns, flags: Any) -> Columns:
        """A frame or a dict of arrays, in which generated values give way to the nulls that `flags` ask for."""
        columns = copy.copy(columns) if self.flags else columns
        for name in self.flags.keys() & set(columns):
            values = np.where(np.asarray(flags[self.flags[name]], bool), np.nan, np.asarray(columns[name], object))
            columns[name] = values if isinstance(columns, dict) else as_series(values).set_axis(columns.index)
        return columns

    def restore(self, plain: pd.DataFrame, given: Cells | None = None, names: Collection[str] = ()) -> pd.DataFrame:
        """Finished rows, with the user's column names, order and dtypes. `given` are the user's cells."""
        is_given = {name: plain.index.isin(cells.index) for name, cells in (given or {}).items()}
        plain = self.with_nulls(plain, plain)
        if made := self.made_up.cells(plain, is_given, names):
            plain = plain.assign(**{name: as_series(values).set_axis(plain.index) for name, values in made.items()})
        columns = {
            each.header: each.restore_cells(plain[name], plain.get(word_flag(name)))
            for name, each in self.columns.items()
        }
        return as_frame(columns, plain.index)


def empty(columns: Iterable[Column]) -> pd.DataFrame:
    """No rows, but every column and dtype."""
    return pd.DataFrame({column.header: pd.Series(dtype=column.real_dtype) for column in columns})


def join(columns: Iterable[Column], parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Restored parts as one frame."""
    frame = parts[0] if len(parts) == 1 else pd.concat(parts)
    generated = [each.header for each in columns if each.has_open_categories]
    return frame.astype(dict.fromkeys(generated, "category")) if generated else frame


def _matches(drawn: pd.Series, wanted: pd.Series) -> Flags:
    is_equal = (drawn == wanted) | (drawn.isna() & wanted.isna())
    if drawn.dtype.kind == "f" and wanted.dtype.kind == "f":
        is_equal |= (drawn - wanted).abs() <= NEAR * wanted.abs()
    return np.asarray(is_equal)
