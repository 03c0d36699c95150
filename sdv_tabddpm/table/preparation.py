"""From the user's frame to plain columns, and from those to the columns that the model learns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.drawing.pipeline import null_flag, word_flag
from tabddpm_onnx.core.formats.entries import Entry
from tabddpm_onnx.core.rules.expressions import decimals_of

from .columns import Declared, find_forms, to_plain, to_words, with_contents, with_words
from .context import Context
from .fields import FieldSource
from .guards import TableError, check_contents, with_text_names
from .min_count import hide_rare, lone_columns


@dataclass(frozen=True)
class ColumnSet:
    """All that is kept of a table's columns."""

    columns: dict[str, Column]
    rewritten: list[str] = field(default_factory=list)  # columns that constraints turn into others
    decoders: dict[str, Entry] = field(default_factory=dict)  # of the columns that no transformer made numeric


@dataclass(frozen=True)
class Processed:
    """A table that is ready to be learned."""

    column_set: ColumnSet
    frame: pd.DataFrame
    sources: list[FieldSource] = field(default_factory=list)  # the columns of `frame` that transformers made
    plain: Callable[[], pd.DataFrame] | None = None  # the same rows before those, if they differ
    is_rounded: bool = True  # drawn numbers get the decimals of real ones
    context: Context | None = None  # of a table that has parents


@dataclass(frozen=True)
class Prepared:
    plain: pd.DataFrame
    columns: dict[str, Column]
    words: pd.DataFrame  # see `to_words`
    emptied: Sequence[str] = ()  # columns whose lone value is hidden

    def without_lone_values(self) -> Prepared:
        names = lone_columns(self.plain, self.columns)
        plain = self.plain.assign(**{name: self.plain[name].mask(self.plain[name].notna()) for name in names})
        return replace(self, plain=plain, emptied=names)

    def word_flags(self) -> pd.DataFrame:
        """Beside a value, another row's word stands in and is never used. So a value and a word cannot be at odds."""
        flags, random = self.words.loc[:, self.words.nunique() > 1].copy(), np.random.default_rng(0)
        for name, words in flags.items():
            flags.loc[words.isna(), str(name)] = random.choice(words.dropna().to_numpy(), words.isna().sum())
        return flags

    def null_flags(self, apart_from: Sequence[str] = ()) -> pd.DataFrame:
        """Of a generated column, the model learns only where it is null."""
        names = [name for name, each in self.columns.items() if each.kind == "generated" and name not in apart_from]
        is_null = self.plain[names].isna()
        return is_null.loc[:, is_null.any() & ~is_null.all()].rename(columns=null_flag)

    def without_transformers(self) -> Processed:
        """Generated columns are left out, since nothing here makes them up."""
        learned = {name: column for name, column in self.columns.items() if column.kind != "generated"}
        decoders = {
            name: {"kind": "number", "parameters": {"source": name, "digits": decimals_of(self.plain[name].to_numpy())}}
            for name, column in learned.items()
            if column.kind == "number"
        }
        return Processed(ColumnSet(learned, decoders=decoders), self.plain[list(learned)].join(self.word_flags()))


def read_plain(frame: pd.DataFrame, declared: Mapping[str, Declared]) -> Prepared:
    """Every row as it is. The columns know their forms, and nothing yet of their contents."""
    named = with_text_names(frame)
    try:
        columns = find_forms(named, list(frame.columns), declared)
        plain = to_plain(named, columns)
        return Prepared(plain, columns, to_words(named, plain, columns))
    except ValueError as error:
        raise TableError(str(error)) from error


def prepare(
    table: pd.DataFrame | Prepared,
    declared: Mapping[str, Declared],
    min_count: int | None = None,
    constrained: Sequence[list[str]] = (),
) -> Prepared:
    """From a frame, or what `read_plain` made of it. `constrained` are the groups of columns that constraints tie."""
    read = table if isinstance(table, Prepared) else read_plain(table, declared)
    plain, columns, words = read.plain, read.columns, read.words
    try:
        if min_count:
            rows = hide_rare(plain.join(words), columns, min_count, list(constrained))
            plain, words = rows[plain.columns], rows[words.columns]
    except ValueError as error:
        raise TableError(str(error)) from error
    columns = {
        name: with_contents(
            with_words(column, words.get(word_flag(name))),
            plain[name],
            declared[name].sdtype,
            hide_unused=bool(min_count),
        )
        for name, column in columns.items()
    }
    check_contents(plain, columns)
    return Prepared(plain, columns, words, read.emptied)
