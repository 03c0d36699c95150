"""Draw rows that agree with known cells and obey the constraints. Both samplers run this loop."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ._columns import Column
from ._constraints import Cells, Constraint
from ._layout import Flags, Floats, Known, Layout, Positions

ATTEMPTS = 100
# Redrawing a row that was turned down tries this many candidates at once, at most.
MAX_CANDIDATES = 10
FLOAT_TOLERANCE = 0.01  # SDV's: how near a float must come to a condition that the model cannot take

Draw = Callable[[Known, Positions, int], dict[str, Floats]]  # (known, rows, attempt) -> processed


def companion(name: str) -> str:
    """The model's own copy of a column that a constraint rewrites. It exists to be conditioned on."""
    return f"{name}#given"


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

    def _cells(self, frame: pd.DataFrame) -> Cells:
        if not frame.columns.is_unique:
            raise ValueError(f"Column {frame.columns[frame.columns.duplicated()][0]!r} is given twice.")
        for label in frame.columns:
            if str(label) not in self.columns:
                raise ValueError(f"Unexpected column name {label!r}. Use a column of the real data.")
        frame = frame.reset_index(drop=True)
        return {str(label): self.columns[str(label)].to_plain(values) for label, values in frame.items()}

    def _refuse_contradictions(self, cells: Cells) -> None:
        for constraint in self.constraints + self.checks:
            if not constraint.columns:
                continue
            known = constraint.fully_known(cells)
            if len(known) and not (is_valid := constraint.is_valid(known)).all():
                values = known[~is_valid].iloc[0].to_dict()
                raise ValueError(f"The given values {values} break the constraint {constraint.name}.")

    def conditions(self, frame: pd.DataFrame, *, enforce_bounds: bool) -> Request:
        """A request in which every cell of `frame` is known, nulls included."""
        cells = self._cells(frame)
        for name, values in cells.items():
            self.columns[name].check_condition(values, enforce_bounds=enforce_bounds)
        self._refuse_contradictions(cells)
        return Request(len(frame), cells)

    def imputation(self, frame: pd.DataFrame) -> Request:
        """A request in which the nulls of `frame` are unknown, and must get a value."""
        if self.native is not None:
            raise ValueError("Imputing needs recipe='default': the paper's model cannot be told other columns.")
        request = Request(len(frame))
        for name, values in self._cells(frame).items():
            column = self.columns[name]
            request.cells[name] = values.dropna()
            if values.notna().all() or column.kind == "generated":
                continue
            if column.bounds is None and column.labels in (None, [None]):
                warnings.warn(f"Column {column.label!r} stays null: it had no value in the real data.", stacklevel=3)
            else:
                request.not_null[name] = np.flatnonzero(values.isna())
        self._refuse_contradictions(request.cells)
        return request

    def _tell(self, request: Request) -> tuple[Known, Cells]:
        """The network's inputs, and the known cells of the columns that constraints derive."""
        cells = {name: self.columns[name].nearest_seen(values) for name, values in request.cells.items()}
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
        frame = self.rebuild(frame)
        frame = pd.DataFrame(
            {name: column.snap(frame[name]) for name, column in self.columns.items() if name in frame}, frame.index
        )
        verdicts = {
            f"the condition on {name!r}": _matches(frame[name], values.reindex(frame.index))
            for name, values in cells.items()
            if name not in told and self.columns[name].kind != "generated"
        }
        _overwrite(frame, cells)
        for name, needed in request.not_null.items():
            verdicts[f"a value for {name!r}"] = frame[name].notna().to_numpy() | ~np.isin(rows[frame.index], needed)
        return frame, verdicts | self.verdicts(frame)

    def restore(self, plain: pd.DataFrame) -> pd.DataFrame:
        """Finished rows, with the user's column names, order and dtypes."""
        return pd.DataFrame({column.label: column.restore(plain[name]) for name, column in self.columns.items()})

    def empty(self) -> pd.DataFrame:
        """No rows, but every column and dtype."""
        return pd.DataFrame({column.label: pd.Series(dtype=column.real_dtype) for column in self.columns.values()})

    def join(self, parts: list[pd.DataFrame]) -> pd.DataFrame:
        """Restored parts as one frame."""
        frame = parts[0] if len(parts) == 1 else pd.concat(parts)
        generated = [each.label for each in self.columns.values() if each.has_open_categories]
        return frame.astype(dict.fromkeys(generated, "category")) if generated else frame

    def fill_in(
        self, frame: pd.DataFrame, plain: pd.DataFrame, generate: Callable[[str, int], pd.Series]
    ) -> pd.DataFrame:
        """`frame` with its nulls taken from finished rows; every other cell is left as it is."""
        result = frame.copy()
        for position, (label, values) in enumerate(frame.items()):
            column, is_null = self.columns[str(label)], values.isna().to_numpy()
            if not is_null.any():
                continue
            if column.kind == "generated":
                fresh = _fresh_values(column, values, generate)
            else:
                fresh = column.restore(plain[column.name][is_null])
            result.isetitem(position, _filled(values, is_null, fresh))  # type: ignore[arg-type]
        return result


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


def _fresh_values(column: Column, values: pd.Series, generate: Callable[[str, int], pd.Series]) -> pd.Series:
    """Generated values for a column's nulls. A key among them must not repeat one that is there."""
    needed, pool = int(values.isna().sum()), []
    for attempt in range(20):
        fresh = column.restore(generate(column.name, needed << attempt // 2).dropna())
        pool.append(fresh[~fresh.isin(values.dropna())] if column.is_key else fresh)
        if sum(map(len, pool)) >= needed:
            return pd.concat(pool).iloc[:needed]
    raise ValueError(f"Column {column.label!r} cannot be filled: its generator gives too few new values.")


def _filled(values: pd.Series, is_null: Flags, fresh: pd.Series) -> pd.Series:
    if is_null.all():
        return fresh.set_axis(values.index)
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.cat.add_categories(
            pd.Index(fresh.dropna().astype(object).unique()).difference(values.cat.categories)
        )
    merged = values.to_numpy(dtype=object, copy=True)
    merged[is_null] = fresh.to_numpy(dtype=object)
    filled = pd.Series(merged, index=values.index, dtype=object)
    try:
        return filled.astype(values.dtype)
    except (ValueError, TypeError):
        return filled
