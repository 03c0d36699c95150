"""Draw rows that agree with known cells and obey the constraints. Both samplers run this loop."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from .columns import Column, as_series
from .constraints import Cells, Constraint
from .layout import Flags, Floats, Known, Layout, Positions
from .people import agreeing

ATTEMPTS = 100
# Redrawing a row that was turned down tries this many candidates at once, at most.
MAX_CANDIDATES = 10
FLOAT_TOLERANCE = 0.01  # SDV's: how near a float must come to a condition that the model cannot take

Draw = Callable[[Known, Positions, int], dict[str, Floats]]  # (known, rows, attempt) -> processed
Columns = TypeVar("Columns", pd.DataFrame, dict[str, Any])


def companion(name: str) -> str:
    """The model's own copy of a column that a constraint rewrites. It exists to be conditioned on."""
    return f"{name}#given"


def null_flag(name: str) -> str:
    """The model's column that says where a generated column is null."""
    return f"{name}#is_null"


@dataclass
class Request:
    rows: int
    cells: Cells = field(default_factory=dict)
    not_null: dict[str, Positions] = field(default_factory=dict)


@dataclass
class Completion:
    rows: pd.DataFrame  # plain, indexed by position; rows that kept being turned down are left out
    obstacle: str | None  # what turned down the most of those

    def whole(self, rows: int) -> pd.DataFrame:
        if len(self.rows) < rows:
            obstacle = self.obstacle or "a constraint"
            raise ValueError(f"{rows - len(self.rows):,} rows still failed {obstacle} after {ATTEMPTS} attempts.")
        return self.rows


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
    ) -> None:
        self.columns = {column.name: column for column in columns}
        self.layout = layout
        # Of the generated columns whose nulls are learned. Each flag is a column of the plain frame.
        self.flags = {name: null_flag(name) for name in self.columns if null_flag(name) in layout.code_slots}
        self.plain_columns = self.columns | {
            flag: Column(flag, flag, "category", {"name": "bool"}, False, categories=[False, True])
            for flag in self.flags.values()
        }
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

    def _tell(self, request: Request) -> tuple[Known, Cells]:
        """The network's inputs, and the known cells of the columns that constraints derive."""
        cells = {name: self.plain_columns[name].nearest_seen(values) for name, values in request.cells.items()}
        derived: Cells = {}
        for constraint in self.constraints:
            derived |= constraint.derive(cells | derived)
        known = self.layout.unknown(request.rows)
        if self.native is not None:
            cells, derived = {name: cells[name] for name in self.native if name in cells}, {}
        held = {companion(name) if name in self.rewritten else name: values for name, values in cells.items()}
        for name, values in (held | derived).items():
            if len(values):
                self.layout.tell(known, values.index.to_numpy(), self.encode(name, values))
        for name, rows in request.not_null.items():
            self.layout.forbid_nulls(known, rows, self.outputs(companion(name) if name in self.rewritten else name))
        return known, derived

    def complete(self, request: Request, draw: Draw, attempts: int) -> Completion:
        known, derived = self._tell(request)
        pending, accepted = np.arange(request.rows), []
        obstacles: Counter[str] = Counter()
        for attempt in range(attempts):
            rows = np.repeat(pending, min(2**attempt, MAX_CANDIDATES))
            frame = self.decode(draw(known[rows], rows, attempt), rows)
            frame, verdicts = self._finish(frame, rows, request, derived)
            frame = frame.take(np.flatnonzero(np.all([np.ones(len(frame), dtype=bool), *verdicts.values()], axis=0)))
            frame.index = pd.Index(rows[frame.index])
            accepted.append(frame[~frame.index.duplicated()])
            pending = np.setdiff1d(pending, frame.index)
            if not len(pending):
                break
            obstacles.update({name: int((~verdict).sum()) for name, verdict in verdicts.items()})
        finished = pd.concat([frame for frame in accepted if len(frame)] or accepted[:1]).sort_index()
        return Completion(finished, max(+obstacles, key=obstacles.__getitem__, default=None))

    def _finish(
        self, frame: pd.DataFrame, rows: Positions, request: Request, derived: Cells
    ) -> tuple[pd.DataFrame, dict[str, Flags]]:
        cells, derived = _for_candidates(request.cells, rows), _for_candidates(derived, rows)
        told = {name: values for name, values in cells.items() if self.native is None or name in self.native}
        _overwrite(frame, derived | {name: values for name, values in told.items() if name not in self.rewritten})
        for constraint in reversed(self.constraints):
            constraint.reconcile(frame, told | derived)
            for name, needed in request.not_null.items():
                constraint.forbid_null(frame, name, np.isin(rows, needed))
        flags = {
            flag: frame.pop(flag).astype(bool) for flag in self.flags.values()
        }  # SDV's constraints would drop them
        frame = self.rebuild(self.with_nulls(frame, flags))
        frame = frame.assign(**{flag: values[frame.index] for flag, values in flags.items()})
        frame = pd.DataFrame(
            {name: column.snap(frame[name]) for name, column in self.plain_columns.items() if name in frame},
            frame.index,
        )
        verdicts = {
            f"the condition on {name!r}": _matches(frame[name], values.reindex(frame.index))
            for name, values in cells.items()
            if name not in told and self.plain_columns[name].kind != "generated"
        }
        _overwrite(frame, cells)
        for name, needed in request.not_null.items():
            verdicts[f"a value for {name!r}"] = frame[name].notna().to_numpy() | ~np.isin(rows[frame.index], needed)
        return frame, verdicts | self.verdicts(frame)

    def with_nulls(self, columns: Columns, flags: Any) -> Columns:
        """A frame or a dict of arrays, in which generated values give way to the nulls that `flags` ask for."""
        columns = copy.copy(columns) if self.flags else columns
        for name in self.flags.keys() & set(columns):
            values = np.where(np.asarray(flags[self.flags[name]], bool), np.nan, np.asarray(columns[name], object))
            columns[name] = values if isinstance(columns, dict) else as_series(values).set_axis(columns.index)
        return columns

    def restore(self, plain: pd.DataFrame, given: Iterable[str] = ()) -> pd.DataFrame:
        """Finished rows, with the user's column names, order and dtypes. The `given` columns hold the user's cells."""
        people = agreeing(self.columns.values(), plain, dict.fromkeys(given, True))
        plain = plain.assign(**{name: as_series(values).set_axis(plain.index) for name, values in people.items()})
        plain = self.with_nulls(plain, plain)
        return pd.DataFrame({column.header: column.restore(plain[name]) for name, column in self.columns.items()})

    def empty(self) -> pd.DataFrame:
        """No rows, but every column and dtype."""
        return pd.DataFrame({column.header: pd.Series(dtype=column.real_dtype) for column in self.columns.values()})

    def join(self, parts: list[pd.DataFrame]) -> pd.DataFrame:
        """Restored parts as one frame."""
        frame = parts[0] if len(parts) == 1 else pd.concat(parts)
        generated = [each.header for each in self.columns.values() if each.has_open_categories]
        return frame.astype(dict.fromkeys(generated, "category")) if generated else frame


def _for_candidates(cells: Cells, rows: Positions) -> Cells:
    """Re-index known cells from row positions to the candidates drawn for those rows."""
    result = {}
    for name, values in cells.items():
        sources = values.index.get_indexer(pd.Index(rows))
        result[name] = values.iloc[sources[sources >= 0]].set_axis(np.flatnonzero(sources >= 0))
    return result


def _overwrite(frame: pd.DataFrame, cells: Cells) -> None:
    for name, values in cells.items():
        if name in frame and len(values):
            is_known = frame.index.isin(values.index)
            parts = [values.reindex(frame.index[is_known]), frame[name][~is_known]]
            if parts[0].dtype != parts[1].dtype and object in (parts[0].dtype, parts[1].dtype):
                parts = [part.astype(object) for part in parts]
            frame[name] = pd.concat([part for part in parts if len(part)] or parts[:1])


def _matches(drawn: pd.Series, wanted: pd.Series) -> Flags:
    is_equal = (drawn == wanted) | (drawn.isna() & wanted.isna())
    if drawn.dtype.kind == "f" and wanted.dtype.kind == "f":
        is_equal |= (drawn - wanted).abs() <= FLOAT_TOLERANCE * wanted.abs()
    return np.asarray(is_equal)
