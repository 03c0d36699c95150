"""A column as its user holds it, and the plain form in which the pipeline works on it.

Plain means: numbers are float64 or int64, dates are naive datetime64[ns], categories have a numpy dtype.
"""

from __future__ import annotations

import base64
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arguments import option
from .dates import DateForm, durations_of, unboxed, zone_from
from .durations import DurationForm, seconds_of
from .numbers import NumberForm, Spelling

Kind = Literal["number", "date", "category", "generated"]
SEPARATE_COLUMNS = 50  # more are copied into blocks: pandas warns whoever adds a column to a hundred separate ones
NO_WORD = ""  # among a column's words, a real null


def dtype_from(description: dict[str, Any]) -> Any:
    """Dtypes are stated in full because pandas 2 and 3 read short names differently."""
    if "categories" in description:
        categories = pd.Index(description["categories"], dtype=dtype_from(description["categories_dtype"]))
        return pd.CategoricalDtype(categories, description["ordered"])
    if "storage" in description:
        if description["null"] == "nan":
            return pd.StringDtype(description["storage"], na_value=np.nan)
        return pd.StringDtype(description["storage"])
    if "zone" in description:
        return pd.DatetimeTZDtype(description["unit"], zone_from(description["zone"]))
    if "arrow" in description:
        import pyarrow

        if "schema" in description:  # for types with parameters, which have no alias
            schema = pyarrow.ipc.read_schema(pyarrow.py_buffer(base64.b64decode(description["schema"])))
            return pd.ArrowDtype(schema.types[0])
        return pd.ArrowDtype(pyarrow.type_for_alias(description["arrow"]))
    return pd.api.types.pandas_dtype(description["name"])


def positions_in(categories: list[Any], values: pd.Series) -> NDArray[np.intp]:
    """Where each value stands in `categories`, or -1. Every kind of null matches None."""
    lookup = {category: position for position, category in enumerate(categories)}
    codes, distinct = pd.factorize(values.to_numpy() if values.dtype == object else values)  # an array starts sooner
    return np.array([*(lookup.get(value, -1) for value in distinct), lookup.get(None, -1)])[codes]


def distinct_categories(values: pd.Series) -> list[Any]:
    """In order of first appearance, with None for every kind of null."""
    return [*pd.factorize(values)[1].tolist(), *([None] if values.isna().any() else [])]


def object_array(categories: list[Any]) -> NDArray[np.object_]:
    """Categories as they are, with NaN for None: numpy would turn a mix of 1 and "1" into text."""
    return np.fromiter((np.nan if category is None else category for category in categories), object, len(categories))


def as_series(values: NDArray[Any]) -> pd.Series:
    """The dtype is stated because pandas 3 would turn an array of str objects into its own type."""
    return pd.Series(values, dtype=values.dtype, copy=False)


def as_frame(columns: Mapping[Any, Any], index: pd.Index) -> pd.DataFrame:
    """Of arrays, and of series with that index, which it may share. Objects stay objects, as in `as_series`."""
    stated = {
        name: pd.Series(values, index, object, copy=False)
        for name, values in columns.items()
        if isinstance(values, np.ndarray) and values.dtype == object
    }
    return pd.DataFrame({**columns, **stated}, index, copy=len(columns) > SEPARATE_COLUMNS)


@dataclass(frozen=True)
class Column:
    name: str  # as SDV's metadata has it
    header: Hashable  # as the user's frame has it
    kind: Kind
    dtype: dict[str, Any]
    nullable: bool
    is_key: bool = False
    # What a condition may ask: around a number, the ordinary dates in nanoseconds, or ordered numeric categories.
    bounds: list[Any] | None = None
    categories: list[Any] | None = None
    dates: dict[str, Any] | None = None
    numbers: dict[str, Any] | None = None  # if they are text
    booleans: list[Any] | None = None  # what stands for false and for true, if not themselves
    person: dict[str, Any] | None = None  # whose names its made-up values are spelled from, and how
    ends: list[float] | None = None  # how far a drawn value reaches, if that is less far than `bounds`
    digits: int | None = None  # of a number that has `ends`
    words: list[str] | None = None  # what stands where a plain cell is null: `unlimited`, or a common label
    min_count: int | None = None  # if labels or far outliers are hidden, because fewer people have them
    maker: dict[str, Any] | None = None  # of a made-up column whose cells are like the real ones

    @cached_property
    def real_dtype(self) -> Any:
        return dtype_from(self.dtype)

    @cached_property
    def date_form(self) -> DateForm | None:
        return DateForm(**self.dates) if self.dates else None

    @cached_property
    def number_form(self) -> Spelling | None:
        return (DurationForm if "units" in self.numbers else NumberForm)(**self.numbers) if self.numbers else None

    @property
    def has_open_categories(self) -> bool:
        """A generated column of `category` dtype has other categories in each frame."""
        return self.kind == "generated" and "categories" in self.dtype

    def is_marker(self, plain: pd.Series) -> pd.Series:
        """Which plain values stand in for dates such as 9999-12-31. Distances to them mean nothing."""
        if self.date_form and self.date_form.has_markers:
            return self.date_form.is_marker(plain)
        return pd.Series(False, plain.index)

    def within_ends(self, plain: pd.Series) -> pd.Series:
        """For values that were worked out from other columns, and so may lie beyond any that the model draws."""
        if not self.ends:
            return plain
        if self.date_form:
            low, high = self.snap(pd.Series(np.array(self.ends, "int64").view("datetime64[ns]")))
        else:
            low, high = self.ends if self.digits is None else np.round(self.ends, self.digits)
        is_outside = ((plain < low) | (plain > high)) & ~self.is_marker(plain)
        return plain.mask(is_outside, plain.clip(low, high)) if is_outside.any() else plain

    def fit_within(self, frame: pd.DataFrame, given: Mapping[str, pd.Series]) -> NDArray[np.bool_]:
        """Clip this column of the rows that have no given cell, and say which rows will do.

        They may gather only on a common extreme: any other end, once rounded, could be one row's value.
        """
        is_asked = np.any([frame.index.isin(cells.index) for cells in given.values()], axis=0)
        clipped = self.within_ends(drawn := frame[self.name])
        if not self.ends or not (is_moved := clipped.ne(drawn) & drawn.notna() & ~is_asked).any():
            return np.ones(len(frame), dtype=bool)
        frame[self.name] = drawn.mask(is_moved, clipped)
        low, high = self.ends
        is_common = np.equal(self.ends, np.array(self.bounds, dtype=float)) | (low == high)
        return np.asarray(~is_moved | np.where(drawn < clipped, *is_common))

    def words_of(self, values: pd.Series, plain: pd.Series) -> pd.Series:
        """For the cells whose `plain` value is null."""
        cells = values[plain.isna().to_numpy()].astype(object)
        return cells.where(cells.isin(self.words or ()), NO_WORD)

    def to_plain(self, values: pd.Series) -> pd.Series:
        if self.words and values.dtype.kind in "OU":
            values = without(values, values.astype(object).isin(self.words))
        try:
            if self.date_form:
                return self.date_form.parse(values)
            if self.number_form:
                if len(strays := self.number_form.strays(values)):
                    raise ValueError(repr(strays.iloc[0]))
                return self.number_form.parse(values)
            if self.kind == "number":
                return _plain_numbers(unboxed(values))
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(
                f"Column {self.header!r} holds a value that is not a usable {self.kind}: {cause_of(error)}"
            ) from error
        if self.booleans:
            truths = {loosely(word): bool(truth) for truth in (0, 1) for word in (bool(truth), self.booleans[truth])}
            return (
                values.astype(object)
                .map(lambda cell: truths.get(loosely(cell), cell), na_action="ignore")
                .where(values.notna(), np.nan)
            )
        is_opaque = self.dtype.get("arrow", "").startswith("extension")  # such as a UUID
        if (self.kind == "category" or is_opaque) and not isinstance(values.dtype, np.dtype):
            return values.astype(object).where(values.notna(), np.nan)
        if self.has_open_categories:  # SDV would store the dtype, which lists the real values
            values = unboxed(values)
        if self.is_key and pd.api.types.infer_dtype(values) == "integer":
            return values.infer_objects()  # so that new keys are integers too
        return values

    def snap(self, plain: pd.Series) -> pd.Series:
        return self.date_form.snap(plain.astype("datetime64[ns]")) if self.date_form else plain

    def _written(self, plain: pd.Series) -> pd.Series:
        if form := self.date_form or self.number_form:
            return form.render(plain)
        if self.booleans:
            return plain.map(dict(zip((False, True), self.booleans, strict=True))).astype(object)
        if self.kind == "number" and self.real_dtype.kind == "m":
            return pd.Series(durations_of(plain), plain.index, name=plain.name)
        return plain

    def restore(self, plain: pd.Series, words: Any = None) -> pd.Series:
        """Give plain values the form and dtype that the real column had. Each row has one of `words`, for its null."""
        values, dtype = self._written(plain), self.real_dtype
        if "holds" in self.dtype:
            values = _as_objects(values, self.dtype)
        if self.words:
            words = np.asarray(self.words[0] if words is None else words, dtype=object)
            cells = np.where(plain.isna() & (words != NO_WORD), words, values.to_numpy(dtype=object))
            values = pd.Series(cells, values.index, object, values.name)
        if isinstance(dtype, np.dtype) and dtype.kind in "iub" and values.isna().any():
            return values.astype(object if dtype.kind == "b" else float)
        if self.kind == "number" and dtype.kind in "iu" and values.dtype.kind == "f":
            whole = pd.Series(self._whole(values.fillna(0).to_numpy()), values.index, name=values.name)
            return whole.astype(dtype).mask(values.isna())
        if self.has_open_categories:
            return cast_if_it_fits(values, dtype.categories.dtype).astype("category")
        return cast_if_it_fits(values, dtype) if self.kind == "generated" else cast(values, dtype)

    def restore_cells(self, plain: pd.Series, words: Any = None) -> Any:
        """`restore`, for `as_frame`. Common dtypes skip pandas, which costs most of one row's time."""
        cells = self._by_numpy(plain.to_numpy()) if isinstance(plain.dtype, np.dtype) else None
        return self.restore(plain, words) if cells is None else cells

    def finish(self, decoded: NDArray[Any], words: Any = None) -> Any:
        """`snap` and `restore` of an array, which skips pandas likewise."""
        if (cells := self._by_numpy(decoded)) is None:
            return self.restore(self.snap(as_series(decoded)), words)
        return as_series(cells) if cells.dtype == object else cells

    def _by_numpy(self, plain: NDArray[Any]) -> NDArray[Any] | None:
        """The restored values, if a cast is all that they need. They are a copy, which the user may write to."""
        dtype = self.real_dtype
        is_as_written = self.kind in ("number", "category") and not (
            self.numbers or self.booleans or self.words or "holds" in self.dtype
        )
        if not is_as_written or not isinstance(dtype, np.dtype) or not {dtype.kind, plain.dtype.kind} <= set("fiubO"):
            return None
        if dtype.kind in "iub" and pd.isna(plain).any():
            return None
        return self._whole(plain) if plain.dtype.kind == "f" and dtype.kind in "iu" else plain.astype(dtype)

    def _whole(self, values: NDArray[Any]) -> NDArray[Any]:
        limits = np.iinfo(_storage(self.real_dtype))
        # Above 2**53 a float bound may round to just outside the dtype, or the real range.
        whole = values.round().clip(limits.min, np.nextafter(float(limits.max) + 1, 0)).astype(limits.dtype)
        is_huge = self.bounds and max(map(abs, self.bounds)) > 2**53
        return whole.clip(*self.bounds or ()) if is_huge else whole

    def nearest_seen(self, plain: pd.Series) -> pd.Series:
        """What the model can be told of these values: it has no code for a category it never saw."""
        if self.categories is None:
            return plain
        is_seen = positions_in(self.categories, plain) >= 0
        if is_seen.all() or self.bounds is None:
            return plain[is_seen]
        numbers = pd.to_numeric(plain, errors="coerce")
        levels = pd.Index(sorted(category for category in self.categories if category is not None))
        nearest = levels[levels.get_indexer(pd.Index(numbers.fillna(0)), method="nearest")]
        return plain.where(is_seen, pd.Series(nearest, index=plain.index))[is_seen | numbers.notna()]

    def never_null(self) -> ValueError:
        remedy = "To fill in unknown cells, use `impute`"
        return ValueError(f"Column {self.header!r} cannot be null: it never was in the real data. {remedy}.")

    def _hidden(self, what: str) -> str:
        remedy = f"a fit with {option('min_count', 1)} keeps them"
        return f" {what} that under {self.min_count} people have are hidden: {remedy}." if self.min_count else ""

    def check_condition(self, plain: pd.Series, *, enforce_bounds: bool) -> None:
        """Refuse values that no sampled row could have."""
        if self.kind == "generated":
            return
        if not self.nullable and plain.isna().any():
            raise self.never_null()
        present = plain[~self.is_marker(plain)].dropna()
        if self.categories is not None:
            present = present[positions_in(self.categories, present) < 0]
            unseen = present if self.bounds is None else present[pd.to_numeric(present, errors="coerce").isna()]
            if len(unseen):
                where = "the model" if self.min_count else "the real data"
                problem = f"Column {self.header!r} has no category {unseen.tolist()[0]!r} in {where}."
                raise ValueError(problem + self._hidden("Labels"))
            present = pd.to_numeric(present)
        if self.kind == "number" and not np.isfinite(present).all():
            raise ValueError(f"Column {self.header!r} cannot be infinite.")
        is_whole = self.real_dtype.kind in "iu" or self.dtype.get("holds") == "integer"
        if self.number_form and (finer := present[present.round(self.number_form.decimals[-1]) != present]).size:
            raise ValueError(f"Column {self.header!r} cannot be {finer.iloc[0]}: it is written with fewer decimals.")
        if self.bounds and is_whole and not self.date_form and (present % 1 != 0).any():
            fraction = present[present % 1 != 0].iloc[0]
            raise ValueError(f"Column {self.header!r} holds whole numbers, so it cannot be {fraction}.")
        if self.bounds and enforce_bounds:
            low, high = pd.to_datetime(self.bounds).tolist() if self.date_form else self.bounds
            outside = present[~present.between(low, high)]
            if len(outside):
                raise ValueError(
                    f"Column {self.header!r} cannot be {outside.iloc[0]}: the real data runs from {low} to {high}, "
                    f"in round figures.{self._hidden('Outliers')}"
                )


def without(values: pd.Series, is_text: pd.Series) -> pd.Series:
    """With nulls for those cells. The others keep their types, since a float would round a long integer."""
    return unboxed(values).astype(object).mask(is_text.to_numpy(bool)) if is_text.any() else values


def cause_of(error: Exception) -> str:
    """Without pandas' advice, which is about arguments that our users never pass."""
    return str(error).split(". You might want")[0].splitlines()[0]


def loosely(cell: Any) -> str:
    return str(cell).strip().lower().removesuffix(".0")


def _as_objects(values: pd.Series, dtype: dict[str, Any]) -> pd.Series:
    """As Python's ints, timedeltas or Decimals."""
    codes, distinct = pd.factorize(values)
    if dtype["holds"] == "integer":
        cells: list[Any] = [round(number) for number in distinct.tolist()]
    elif dtype["holds"] == "duration":
        cells = [timedelta(seconds=number) for number in distinct.tolist()]
    else:
        cells = [Decimal(f"{Decimal(str(number + 0)):.{dtype['scale']}f}") for number in distinct.tolist()]
    return pd.Series(np.array([*cells, None], dtype=object)[codes], values.index, object)


def cast(values: pd.Series, dtype: Any) -> pd.Series:
    if not isinstance(dtype, pd.ArrowDtype):
        return values.astype(dtype)
    import pyarrow

    # Unlike `astype`, this reaches every type, and dates beyond nanosecond timestamps.
    kind = dtype.pyarrow_dtype
    if values.isna().all():
        cells = pyarrow.nulls(len(values), kind)
    else:
        inner = kind.value_type if pyarrow.types.is_dictionary(kind) else kind
        cells = pyarrow.array(values, inner if values.dtype == object else None, from_pandas=True).cast(inner)
        cells = cells if inner is kind else cells.dictionary_encode().cast(kind)
    return pd.Series(pd.arrays.ArrowExtensionArray(cells), values.index, name=values.name)


def cast_if_it_fits(values: pd.Series, dtype: Any) -> pd.Series:
    """A fake need not fit the real dtype: a postcode may have a hyphen, and ids may outgrow it."""
    try:
        fitted = cast(values, dtype)
    except (ValueError, TypeError, OverflowError, NotImplementedError):
        return values
    has_wrapped = values.dtype.kind in "iu" and dtype.kind in "iu" and (fitted != values).any()
    return values if has_wrapped else fitted


def _storage(dtype: Any) -> np.dtype[Any]:
    return np.dtype(getattr(dtype, "numpy_dtype", dtype))


def _plain_numbers(values: pd.Series) -> pd.Series:
    values = values.map(seconds_of, na_action="ignore") if values.dtype == object else values
    numbers = values.dt.total_seconds() if values.dtype.kind == "m" else pd.to_numeric(values)
    if numbers.dtype.kind in "iub" and not numbers.isna().any():
        return numbers.astype("uint64" if len(numbers) and int(numbers.max()) >= 2**63 else "int64")
    wide = numbers.astype("float64")
    narrow = _storage(numbers.dtype)
    if narrow.kind == "f" and narrow.itemsize < 8:
        # Widening 0.1 gives 0.10000000149, which would hide the column's decimals.
        for digits in range(8):
            if np.array_equal(wide.round(digits).astype(narrow), wide.astype(narrow), equal_nan=True):
                return wide.round(digits)
    return wide
