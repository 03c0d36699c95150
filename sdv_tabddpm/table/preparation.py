"""From the user's frame to plain columns, and from those to the columns that the model learns."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.drawing.pipeline import null_flag, word_flag
from tabddpm_onnx.core.formats.entries import Entry
from tabddpm_onnx.core.rules.expressions import decimals_of

from .columns import Declared, find_forms, to_plain, to_words, with_contents, with_words
from .context import Context
from .crowd import Crowd, crowd_of
from .fields import FieldSource
from .guards import TableError, check_contents, with_text_names
from .min_count import Hider, Ties

DUSTY_DIGITS, NEARLY_ALL = (2, 3, 4), 0.9
COMMON_ROWS, COMMON_SHARE, FLOAT_ERROR = 5, 0.005, 2e-7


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
    crowd: Crowd | None = None  # by default each row is a person


@dataclass(frozen=True)
class Prepared:
    plain: pd.DataFrame
    columns: dict[str, Column]
    words: pd.DataFrame  # see `to_words`
    crowd: Crowd
    emptied: Sequence[str] = ()  # columns in which too few people have a value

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
        frame = self.plain[list(learned)].join(self.word_flags())
        return Processed(ColumnSet(learned, decoders=decoders), frame, crowd=self.crowd)


def read_plain(frame: pd.DataFrame, declared: Mapping[str, Declared]) -> Prepared:
    """Every row as it is. The columns know their forms, and nothing yet of their contents."""
    named = with_text_names(frame)
    try:
        columns = find_forms(named, list(frame.columns), declared)
        plain = to_plain(named, columns)
        return Prepared(plain, columns, to_words(named, plain, columns), Crowd.of(len(plain)))
    except ValueError as error:
        raise TableError(str(error)) from error


def hide_rare(read: Prepared, declared: Mapping[str, Declared], ties: Ties) -> Prepared:
    """What `read_plain` gave, without the labels, words and lone values that too few people have."""
    hider = Hider(read.plain.join(read.words), read.columns, declared, read.crowd)
    if read.crowd.min_count > 1:
        hider.hide(ties)
    return Prepared(
        hider.rows[read.plain.columns], hider.columns, hider.rows[read.words.columns], hider.crowd, hider.emptied
    )


def _cents(values: pd.Series) -> int | None:
    """The decimals of a column in which a few numbers have more. A common one of those is meant, as a cap may be."""
    counts = values.value_counts()
    distinct, is_common = counts.index.to_numpy(), counts.to_numpy() >= max(COMMON_ROWS, COMMON_SHARE * len(values))
    for digits in DUSTY_DIGITS:
        rounded = np.round(distinct, digits)
        is_stray, is_meant = rounded != distinct, is_common & ~np.isclose(rounded, distinct, rtol=FLOAT_ERROR, atol=0)
        is_slight = (np.abs(distinct[is_stray]) >= 10.0 ** (2 - digits)).all()
        if is_stray.any() and (~is_stray).mean() >= NEARLY_ALL and is_slight and not is_meant.any():
            return digits
    return None


def without_dust(read: Prepared, apart_from: Collection[str]) -> Prepared:
    """Where a few amounts have digits beyond the cents of all others, those are what a float has left."""
    numbers = [name for name, each in read.columns.items() if each.kind == "number" and name not in apart_from]
    digits = {name: _cents(read.plain[name]) for name in numbers if read.plain[name].dtype.kind == "f"}
    rounded = {name: read.plain[name].round(each) for name, each in digits.items() if each}
    return replace(read, plain=read.plain.assign(**rounded)) if rounded else read


def prepare(table: pd.DataFrame | Prepared, declared: Mapping[str, Declared], crowd: Crowd | None = None) -> Prepared:
    """Its columns learn their contents. `crowd` is that of a frame."""
    read = table if isinstance(table, Prepared) else replace(read_plain(table, declared), crowd=crowd_of(table, crowd))
    columns = {
        name: with_contents(
            with_words(column, read.words.get(word_flag(name))), read.plain[name], declared[name], read.crowd
        )
        for name, column in read.columns.items()
    }
    check_contents(read.plain, columns)
    return replace(read, columns=columns)
