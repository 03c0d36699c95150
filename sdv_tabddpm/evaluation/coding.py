"""Any table as floats, the one form that every measure reads: categories as codes, dates as seconds, nulls as NaN."""

from __future__ import annotations

import hashlib
import re
import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.column import without
from tabddpm_onnx.core.columns.dates import unboxed
from tabddpm_onnx.core.columns.durations import seconds_of
from tabddpm_onnx.core.columns.layout import Positions
from tabddpm_onnx.core.columns.numbers import NumberForm

from ..adapter.errors import as_invalid_data
from ..adapter.versions import only_frame
from ..schema.dataset import LEARNED
from ..table.crowd import COMMON
from ..table.dates import find_date_form
from ..table.guards import with_text_names
from ..table.numbers import declared_number_form
from ..table.words import is_no_date, kept_words

CATEGORY_SDTYPES = ("categorical", "boolean", "ordinal")
MIN_ROWS = 10


def _loosely(label: str) -> str:
    """What is left of a label after a trip through CSV or a spreadsheet: `TRUE`, `1.0`, `'=x`."""
    return re.sub(r"(?<=\d)\.0$", "", label.removeprefix("'").strip()).casefold()


def _labels(values: pd.Series) -> pd.Series:
    return values.astype(object).dropna().astype(str)


def as_frame(rows: Any) -> pd.DataFrame:
    with as_invalid_data():
        return with_text_names(only_frame(rows)).reset_index(drop=True)


def only_table(metadata: Any) -> Any:
    if len(metadata.tables) != 1:
        raise ValueError(f"The metadata must describe one table, not {len(metadata.tables)}.")
    return next(iter(metadata.tables.values()))


class Coding:
    """Learned from the real rows. Keys and PII are `made_up` by design, so they are left out.

    `people` numbers the real rows, unless each is a person.
    """

    def __init__(
        self, real: Any, metadata: Any, people: Positions | None = None, made_up: Collection[str] = ()
    ) -> None:
        table = only_table(metadata)
        keys = [table.primary_key, *table.alternate_keys, *made_up]
        self.sdtypes = {name: entry["sdtype"] for name, entry in table.columns.items()}
        self.entries: dict[str, dict[str, Any]] = {
            name: entry for name, entry in table.columns.items() if entry["sdtype"] in LEARNED and name not in keys
        }
        if not self.entries:
            raise ValueError("There is nothing to compare: the metadata has no numbers, dates or categories.")
        self.left_out = [name for name in table.columns if name not in self.entries]
        self.words: dict[str, tuple[str, list[str]]] = {}  # categories of their own, each with its column and words
        frame = self._checked(real, "real")
        for name in [name for name, entry in self.entries.items() if entry["sdtype"] not in CATEGORY_SDTYPES]:
            if words := kept_words(frame[name][is_no_date(frame[name])]):
                self.words[f"{name} (words)"] = name, words
        self.entries |= {name: {"sdtype": "categorical"} for name in self.words}
        frame = self._checked(real, "real")
        self.categorical = [name for name, entry in self.entries.items() if entry["sdtype"] in CATEGORY_SDTYPES]
        self.dates = [name for name, entry in self.entries.items() if entry["sdtype"] == "datetime"]
        self.people = pd.Series(np.arange(len(frame)) if people is None else people)
        self.levels: dict[str, pd.Index] = {}  # by their rows, but with the common ones first
        self.holders: dict[str, pd.Series] = {}  # the people who have each
        for name in self.categorical:
            labels = _labels(frame[name])
            holders = self.people.groupby(labels).nunique()[labels.value_counts().index]
            self.holders[name] = holders.sort_values(key=lambda counts: counts < COMMON, kind="stable")
            self.levels[name] = self.holders[name].index
        self.forms: dict[str, Any] = {}  # of the real rows, to settle what other rows leave open
        self.real = self(frame, "real")

    def _checked(self, rows: Any, role: str) -> pd.DataFrame:
        frame = as_frame(rows)
        if missing := [name for name in self.entries if name not in frame and name not in self.words]:
            raise ValueError(f"The {role} rows have no column {', '.join(map(repr, missing))}.")
        if len(frame) < MIN_ROWS:
            raise ValueError(f"There are {len(frame)} {role} rows, and a comparison needs at least {MIN_ROWS}.")
        return frame.assign(
            **{each: frame[name].where(frame[name].isin(words)) for each, (name, words) in self.words.items()}
        )

    def __call__(self, rows: Any, role: str = "synthetic") -> pd.DataFrame:
        frame, columns = self._checked(rows, role), {}
        for name in self.entries:
            try:
                columns[name] = self._codes(frame[name], role) if name in self.levels else self._numbers(frame[name])
            except (ValueError, TypeError) as error:
                raise ValueError(f"Column {name!r} of the {role} rows: {error}") from error
        return pd.DataFrame(columns, index=frame.index, dtype=float)

    def _codes(self, values: pd.Series, role: str) -> pd.Series:
        """The rank by frequency among the real rows. Labels that those lack share the code after the last."""
        levels, labels = self.levels[name := str(values.name)], _labels(values)
        exact = {label: code for code, label in enumerate(levels)}
        loose = {_loosely(label): code for label, code in reversed(exact.items())}
        codes = labels.map({each: exact.get(each, loose.get(_loosely(each), len(levels))) for each in labels.unique()})
        may_be_made_up = len(self.common_labels(name)) < len(levels)  # in place of rare ones
        if role == "synthetic" and not may_be_made_up and len(unseen := labels[codes == len(levels)]):
            message = f"Column {values.name!r} has synthetic values that no real row has, such as {unseen.iloc[0]!r}."
            warnings.warn(message, stacklevel=2)
        return codes

    def _numbers(self, values: pd.Series) -> pd.Series:
        name = str(values.name)
        entry = self.entries[name]
        if entry["sdtype"] == "datetime":
            values = without(values, is_no_date(values))
            try:
                form = find_date_form(values, entry.get("datetime_format"))
            except ValueError:
                form = find_date_form(values, None)  # another tool may have spelled the dates its own way
            if (real := self.forms.setdefault(name, form)).first_year and form.first_year:
                form = replace(form, first_year=real.first_year)
            return (form.parse(values) - pd.Timestamp(0)).dt.total_seconds()
        values, mark = unboxed(values), getattr(self.forms.get(name), "decimal", None)
        values = values.map(seconds_of, na_action="ignore") if values.dtype == object else values
        numbers = values.dt.total_seconds() if values.dtype.kind == "m" else pd.to_numeric(values, errors="coerce")
        is_plain = numbers.count() == values.count() and mark != ","
        if not is_plain and (spelling := declared_number_form(values, mark)):
            real = self.forms.setdefault(name, spelling)
            if isinstance(spelling, NumberForm) and isinstance(real, NumberForm):
                spelling = replace(spelling, zero=real.zero)  # whatever these rows would suggest of a dash
            numbers = spelling.parse(values)
        numbers = numbers.astype(float)
        if np.isinf(numbers).any():
            raise ValueError("it holds infinite values.")
        return numbers

    def common_labels(self, name: str) -> list[str]:
        """Those that a report may show. They have the first codes."""
        return list(self.levels[name][self.holders[name] >= COMMON])

    def is_rare(self, coded: pd.DataFrame, name: str) -> pd.Series:
        """Rows whose label few real people have, or none."""
        return coded[name] >= len(self.common_labels(name))

    def without_rare_labels(self, coded: pd.DataFrame) -> pd.DataFrame:
        """With common labels in their place, at random. So a copy may keep them, lack them or make some up.

        As many rows are treated so as have a rare label among the real ones. Any more share a code.
        """
        coded, random = coded.copy(), np.random.default_rng(0)
        for name in self.categorical:
            is_rare, rows = self.is_rare(self.real, name), coded.index[self.is_rare(coded, name)]
            coded.loc[rows, name] = len(self.levels[name])
            if is_rare.any() and len(common := self.real[name][~is_rare].dropna()):
                excused = random.permutation(rows)[: round(is_rare.mean() * len(coded))]
                coded.loc[excused, name] = random.choice(common, len(excused))
        return coded

    def with_new_labels_apart(self, fake: pd.DataFrame) -> pd.DataFrame:
        """A made-up label must not pass for a held-out row's, though the real rows lack both."""
        return fake.assign(**{name: fake[name] + fake[name].eq(len(each)) for name, each in self.levels.items()})

    def column(self, target: Any) -> str:
        if str(target) not in self.entries:
            raise ValueError(f"The target {target!r} is not among the table's numbers, dates and categories.")
        if len(self.entries) == 1:
            raise ValueError(f"There is no other column to predict {target!r} from.")
        return str(target)


def hold_out(rows: pd.DataFrame, groups: Positions | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Four fifths and one fifth, of the rows or of their `groups`, at random but the same every time."""
    codes, distinct = pd.factorize(np.arange(len(rows)) if groups is None else groups)
    is_held = np.random.default_rng(0).permutation(len(distinct))[codes] < len(distinct) // 5
    return rows[~is_held].reset_index(drop=True), rows[is_held].reset_index(drop=True)


def at_most(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    return rows if len(rows) <= count else rows.sample(count, random_state=0)


def row_hashes(coded: pd.DataFrame) -> pd.Series:
    return pd.util.hash_pandas_object(coded + 0.0, index=False)  # the sum turns -0.0 into 0.0


def fingerprint(coding: Coding, *others: pd.DataFrame) -> str:
    """Tells whether stored work was done on these rows."""
    digest = hashlib.sha256(repr((list(coding.entries), coding.categorical)).encode())
    for coded in (coding.real, *(coding(rows, "held-out") for rows in others)):
        digest.update(row_hashes(coded).to_numpy().tobytes())
    return digest.hexdigest()[:16]
